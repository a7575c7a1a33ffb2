"""The SQLite file of an index: its transactions, its locks, and copies of it.

Changes to a stored index wait in memory, in an open transaction, until they are saved. Other
processes go on reading the old index meanwhile. SQLite drops that transaction when a write fails,
so its statements are kept too, and are run again.
"""

import ctypes
import os
import sqlite3
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path, PurePath
from typing import Any, ClassVar, Self

from filelock import FileLock, Timeout

from riemb.errors import FileError, InputError
from riemb.store.migration import FORMAT
from riemb.store.run_files import check_version

_WAIT_SECONDS = 60
_MAPPED_BYTES = 1 << 28
_OPEN: "weakref.WeakSet[Database]" = weakref.WeakSet()


class WriterLock:
    """Keeps other writers out of an index.

    SQLite's own locks do not suffice: a process loses them as soon as it closes any descriptor of
    the file, as it does when it copies the folder.
    """

    def __init__(self, index: Path) -> None:
        self._index, self._file = index, index.with_name(".riemb-writer")
        self._lock = FileLock(self._file, timeout=1, thread_local=False)

    def acquire(self) -> None:
        try:
            if not self._lock.is_locked:
                self._lock.acquire()
        except Timeout:
            raise InputError(
                f"{self._index} has changes that another job or Index has not saved yet"
            ) from None
        except OSError as error:
            raise FileError(f"cannot change {self._index}: {error.strerror}") from None

    def release(self) -> None:
        if self._lock.is_locked:
            with suppress(OSError):
                self._file.unlink()
            self._lock.release()


class Database:
    """Without a path, it is a new index in a temporary file. `Storage` defines the tables."""

    tables: ClassVar[dict[str, str]]
    after_creating: ClassVar[str]
    after_opening: ClassVar[str]

    def __init__(self, path: Path | None = None) -> None:
        self.path = path and path.resolve()
        self._lock = threading.RLock()
        self._writer = self.path and WriterLock(self.path)
        self._unsaved: list[tuple[str, Sequence[Any]]] = []  # statements, each with its rows
        # These count other connections' commits, and its own changes.
        self._version = self._changes = 0
        self._belongs_to_parent = False
        with self._explained():
            name = file_uri(self.path) if self.path else ""
            self._connection = sqlite3.connect(
                name, _WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
            )
            self._connection.executescript(
                f"PRAGMA trusted_schema = OFF; PRAGMA secure_delete = ON; "
                f"PRAGMA mmap_size = {_MAPPED_BYTES}; PRAGMA cache_size = -65536; "
                f"PRAGMA cache_spill = {'OFF' if path else 'ON'}"
            )
            if self.path:
                self._file = self.path.stat()
                check_version(self.format, self.path)
            else:
                self._create_tables()
            self._connection.execute(self.after_opening)
        _OPEN.add(self)

    def _create_tables(self) -> None:
        self._connection.execute("PRAGMA page_size = 16384")
        self._connection.execute(f"PRAGMA user_version = {FORMAT}")
        for name, columns in self.tables.items():
            self._connection.execute(f"CREATE TABLE {name} {columns}")
        self._connection.execute(self.after_creating)

    @property
    def format(self) -> int:
        return self._connection.execute("PRAGMA user_version").fetchone()[0]

    def is_file(self, path: Path) -> bool:
        """Whether the path leads to the very file that is open."""
        return bool(self.path) and path.exists() and os.path.samestat(path.stat(), self._file)

    def _execute(self, statement: str, values: Sequence[Any] = ()) -> sqlite3.Cursor:
        cursor = self._connection.execute(statement, values)
        if self.path and not statement.startswith("SELECT"):
            self._unsaved.append((statement, [values]))
        return cursor

    def _execute_many(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        if self.path:
            rows = list(rows)
            self._unsaved.append((statement, rows))
        self._connection.executemany(statement, rows)

    @contextmanager
    def reading(self) -> Iterator[tuple[int, int]]:
        """Holds one state of the index, and gives numbers that differ for any other state."""
        with self._lock, self._explained():
            self._recover()
            begins = not self._connection.in_transaction
            try:
                if begins:
                    self._begin("BEGIN")
                yield self._version, self._changes
            finally:
                if begins:
                    self._connection.rollback()

    @contextmanager
    def changing(self) -> Iterator[None]:
        """One change, which happens whole or not at all."""
        with self._lock, self._explained():
            self.keep_writers_out()
            self._recover()
            begins, done = not self._connection.in_transaction, len(self._unsaved)
            try:
                if begins:
                    self._begin("BEGIN IMMEDIATE")
                self._connection.execute("SAVEPOINT change")
                yield
                self._connection.execute("RELEASE change")
                if self.path is None:
                    self._connection.commit()
            except BaseException:
                del self._unsaved[done:]
                if begins or not self._connection.in_transaction:
                    self._connection.rollback()
                else:
                    self._connection.execute("ROLLBACK TO change")
                if self._writer and not self._unsaved:
                    self._writer.release()
                raise
            finally:
                self._changes += 1

    def keep_writers_out(self) -> None:
        """Until the next save."""
        if self._belongs_to_parent:
            raise InputError(
                "this index has unsaved changes of the process that forked this one; save it "
                "there, and open it here with riemb.load"
            )
        if self._writer:
            self._writer.acquire()

    def commit(self) -> None:
        with self._lock, self._explained(saving=True):
            if self._unsaved:
                self.keep_writers_out()
            self._recover()
            self._connection.commit()
            self._unsaved.clear()
            if self._writer:
                self._writer.release()

    def _begin(self, statement: str) -> None:
        self._connection.execute(statement)
        (self._version,) = self._connection.execute("PRAGMA data_version").fetchone()

    def _recover(self) -> None:
        """Run the unsaved changes again, if a failed write has taken their transaction."""
        if self._unsaved and not self._connection.in_transaction:
            self._connection.execute("BEGIN IMMEDIATE")
            try:
                self._repeat_unsaved(self._connection)
            except BaseException:
                self._connection.rollback()
                raise

    def _repeat_unsaved(self, connection: sqlite3.Connection) -> None:
        for statement, rows in self._unsaved:
            for row in rows:
                connection.execute(statement, row)

    def copy(self) -> Self:
        """A temporary index with the same rows, those of unsaved changes among them."""
        twin = type(self)()
        with self._lock, self._explained():
            if self._unsaved and self._connection.in_transaction:
                with twin.changing():
                    for name in self.tables:
                        rows = self._execute(f"SELECT * FROM {name}")
                        marks = ", ".join("?" * len(rows.description))
                        twin._execute_many(f"INSERT INTO {name} VALUES ({marks})", rows)
            else:
                self._connection.backup(twin._connection)
                with twin.changing():
                    self._repeat_unsaved(twin._connection)
        return twin

    def write_to(self, path: Path) -> None:
        """Make the file a copy of this index. What it held is replaced in one transaction."""

        def refuse_waiting(status: int, *_: int) -> None:
            if status == sqlite3.SQLITE_BUSY:
                raise InputError(f"another job is using {path.parent}; try again when it ends")

        with self._lock, self._explained(path, saving=True):
            source = self.copy() if self._unsaved else self
            with closing(sqlite3.connect(path, _WAIT_SECONDS)) as target:
                source._connection.backup(target, progress=refuse_waiting)

    def close(self) -> None:
        """It drops any unsaved changes."""
        with self._lock:
            if not self._belongs_to_parent:
                self._connection.close()
                if self._writer:
                    self._writer.release()

    def leave_to_parent(self) -> None:
        """In a forked child, which may still read. Closing would undo the parent's changes."""
        self._lock = threading.RLock()
        if self._unsaved or self.path is None:
            self._belongs_to_parent = True
            # With a reference that nothing holds, not even Python's exit closes or unlocks it.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))

    @contextmanager
    def _explained(self, path: Path | None = None, saving: bool = False) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            name, code = path or self.path, getattr(error, "sqlite_errorname", None)
            if code is None:
                raise
            kept = ". The unsaved changes are still in this Index" if self._unsaved else ""
            if code.startswith("SQLITE_BUSY"):
                work = "reading" if saving else "saving"
                raise InputError(
                    f"another job has been {work} {name} for {_WAIT_SECONDS} seconds; try again "
                    f"when it ends{kept}"
                ) from None
            if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
                raise InputError(f"{name} is damaged or not riemb's: {error}") from None
            raise FileError(
                f"cannot use {name or 'a temporary file in TMPDIR'}: {error}. The folder is as it "
                f"was last saved{kept}"
            ) from None


def file_uri(path: PurePath) -> str:
    """SQLite takes a Windows server's name as part of the path, and not as the URI's authority."""
    rest = path.as_uri().removeprefix("file://")
    # mode=rw never creates a file, and opens a read-only one for reading.
    return f"file://{rest if rest.startswith('/') else '//' + rest}?mode=rw"


def _after_fork() -> None:
    for database in _OPEN:
        database.leave_to_parent()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
