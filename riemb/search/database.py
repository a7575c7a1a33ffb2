"""The SQLite file of an index: its tables, its transactions, and copies of it.

Changes to a stored index wait in memory, in an open transaction, until they are saved. Other
processes go on reading the old index meanwhile.
"""

import json
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from riemb.errors import FileError, InputError, UserError
from riemb.store.migration import FORMAT
from riemb.store.run_files import check_version

# Passages are numbered by slot, and a row of `blocks` or `postings` covers so many slots. So a
# change rewrites rows of a bounded size, however large the index is.
BLOCK_SLOTS = 1 << 14

_TABLES = {
    "facts": "name TEXT PRIMARY KEY, value TEXT",
    "words": "word TEXT UNIQUE, count INTEGER, vector BLOB",
    "other_tables": "name TEXT, points BLOB",
    "documents": "key INTEGER PRIMARY KEY, id TEXT UNIQUE, digest BLOB, notes TEXT, text BLOB",
    "field_values": "hash INTEGER, document INTEGER, PRIMARY KEY (hash, document)",
    "passages": "slot INTEGER PRIMARY KEY, document INTEGER, start INTEGER, end INTEGER, bag BLOB",
    "terms": "number INTEGER PRIMARY KEY, term TEXT UNIQUE, passages INTEGER",
    "postings": "key INTEGER PRIMARY KEY, entries BLOB",
    "bases": "slot INTEGER PRIMARY KEY, codes BLOB",
    "blocks": "block INTEGER PRIMARY KEY, owners BLOB, lengths BLOB, vectors BLOB",
}
_WAIT_SECONDS = 60
_MAPPED_BYTES = 1 << 28


class Database:
    """Without a path, it is a new index in a temporary file."""

    def __init__(self, path: Path | None = None) -> None:
        self.path, self._lock = path, threading.RLock()
        # These count other connections' commits, and its own changes.
        self._version = self._changes = 0
        with self._explained():
            # mode=rw never creates a file, and opens a read-only one for reading.
            name = f"{path.resolve().as_uri()}?mode=rw" if path else ""
            self._connection = sqlite3.connect(
                name, _WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
            )
            self.execute = self._connection.execute
            self.execute_many = self._connection.executemany
            self._connection.executescript(
                f"PRAGMA trusted_schema = OFF; PRAGMA secure_delete = ON; "
                f"PRAGMA mmap_size = {_MAPPED_BYTES}; PRAGMA cache_size = -65536; "
                f"PRAGMA cache_spill = {'OFF' if path else 'ON'}"
            )
            if path:
                check_version(self.execute("PRAGMA user_version").fetchone()[0], path)
            else:
                self._create_tables()
            self.execute("CREATE TEMP TABLE waiting (slot INTEGER PRIMARY KEY, text BLOB)")

    def _create_tables(self) -> None:
        self.execute("PRAGMA page_size = 16384")
        self.execute(f"PRAGMA user_version = {FORMAT}")
        for name, columns in _TABLES.items():
            without = "WITHOUT ROWID" * (name == "field_values")
            self.execute(f"CREATE TABLE {name} ({columns}) {without}")
        self.execute("CREATE INDEX passages_of ON passages (document)")

    def where_in(self, statement: str, values: Iterable[Any]) -> sqlite3.Cursor:
        """Run a statement that ends in a column's name, for the rows that have these values."""
        listed = json.dumps(list(values))
        return self.execute(f"{statement} IN (SELECT value FROM json_each(?))", [listed])

    def fact(self, name: str) -> Any:
        row = self.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
        return row and json.loads(row[0])

    def set_facts(self, **facts: Any) -> None:
        rows = [(name, json.dumps(value)) for name, value in facts.items()]
        self.execute_many("REPLACE INTO facts VALUES (?, ?)", rows)

    @contextmanager
    def reading(self) -> Iterator[tuple[int, int]]:
        """Holds one state of the index, and gives numbers that differ for any other state."""
        with self._lock, self._explained():
            begins = not self._connection.in_transaction
            try:
                if begins:
                    self.execute("BEGIN")
                    (self._version,) = self.execute("PRAGMA data_version").fetchone()
                yield self._version, self._changes
            finally:
                if begins:
                    self._connection.rollback()

    @contextmanager
    def changing(self) -> Iterator[None]:
        """One change, which happens whole or not at all."""
        with self._lock, self._explained():
            begins = not self._connection.in_transaction
            if begins:
                self.execute("PRAGMA busy_timeout = 1000")  # another writer may hold on for long
                try:
                    self.execute("BEGIN IMMEDIATE")
                finally:
                    self.execute(f"PRAGMA busy_timeout = {1000 * _WAIT_SECONDS}")
            else:
                self.execute("SAVEPOINT change")
            try:
                yield
            except BaseException:
                if begins or not self._connection.in_transaction:
                    self._connection.rollback()
                else:
                    self.execute("ROLLBACK TO change")
                raise
            finally:
                self._changes += 1
                if not begins and self._connection.in_transaction:
                    self.execute("RELEASE change")
            if self.path is None:
                self._connection.commit()

    def commit(self) -> None:
        with self._lock, self._explained():
            self._changes += 1  # a commit that fails takes the changes with it
            self._connection.commit()

    def copy(self) -> "Database":
        """A temporary index with the same rows, those of unsaved changes among them."""
        twin = Database()
        with self.reading(), twin.changing():
            for name, columns in _TABLES.items():
                marks = ", ".join("?" * len(columns.split(", PRIMARY")[0].split(",")))
                rows = self.execute(f"SELECT * FROM {name}")
                twin.execute_many(f"INSERT INTO {name} VALUES ({marks})", rows)
        return twin

    def write_to(self, path: Path) -> None:
        """Make the file a copy of this index. What it held is replaced in one transaction."""
        source = self.copy() if self._connection.in_transaction else self

        def refuse_waiting(status: int, *_: int) -> None:
            if status == sqlite3.SQLITE_BUSY:
                raise InputError(f"another job is changing {path.parent}; try again when it ends")

        with self._lock, self._explained(path), closing(sqlite3.connect(path)) as target:
            source._connection.backup(target, progress=refuse_waiting)

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def _explained(self, path: Path | None = None) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            name, code = path or self.path, getattr(error, "sqlite_errorname", None)
            if code is None:
                raise
            if code.startswith("SQLITE_BUSY"):
                raise InputError(
                    f"{name} has changes that another job or Index has not saved yet"
                ) from None
            if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
                raise InputError(f"{name} is damaged or not riemb's: {error}") from None
            raise FileError(
                f"cannot use {name or 'a temporary file in TMPDIR'}: {error}. The index is as it "
                "was last saved"
            ) from None


def can_open(path: Path) -> bool:
    try:
        with closing(Database(path)) as database, database.reading():
            return bool(database.fact("words") or database.fact("encoder"))
    except UserError:
        return False
