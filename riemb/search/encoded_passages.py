"""Keeps passages as they are encoded, so that an interrupted command goes on where it stopped."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from riemb.errors import FileError

_TABLES = """
CREATE TABLE IF NOT EXISTS fitted (settings TEXT PRIMARY KEY, statistics BLOB, sample TEXT);
CREATE TABLE IF NOT EXISTS passages (key TEXT PRIMARY KEY, basis BLOB, vector BLOB);
"""
Codes = tuple[bytes, bytes]  # a basis and a vector, as the index stores them


def digest(content: str | bytes) -> str:
    given = content.encode(errors="surrogatepass") if isinstance(content, str) else content
    return hashlib.blake2b(given, digest_size=16).hexdigest()


class EncodedPassages:
    """It holds no text. `settings` stands for the encoder and the shape of the densities."""

    def __init__(self, connection: sqlite3.Connection, settings: str) -> None:
        self._connection, self._settings = connection, settings

    def statistics(self, texts: Iterable[str]) -> bytes | None:
        """The earlier ones, if at least half of the sample that gave them is among these texts."""
        statement = "SELECT statistics, sample FROM fitted WHERE settings = ?"
        if (row := self._connection.execute(statement, [self._settings]).fetchone()) is None:
            return None
        sample = set(json.loads(row[1]))
        return row[0] if 2 * len(sample.intersection(map(digest, texts))) >= len(sample) else None

    def keep_statistics(self, statistics: bytes, sample: list[str]) -> None:
        row = self._settings, statistics, json.dumps(list(map(digest, sample)))
        with self._connection:
            self._connection.execute("REPLACE INTO fitted VALUES (?, ?, ?)", row)

    def find(self, statistics: bytes, texts: list[str]) -> dict[str, Codes]:
        statement = "SELECT basis, vector FROM passages WHERE key = ?"
        keys = self._keys(statistics, texts)
        rows = (self._connection.execute(statement, [key]).fetchone() for key in keys)
        return {text: row for text, row in zip(texts, rows, strict=True) if row}

    def keep(self, statistics: bytes, codes: dict[str, Codes]) -> None:
        pairs = zip(self._keys(statistics, codes), codes.values(), strict=True)
        with self._connection:
            rows = ((key, *own) for key, own in pairs)
            self._connection.executemany("REPLACE INTO passages VALUES (?, ?, ?)", rows)

    def _keys(self, statistics: bytes, texts: Iterable[str]) -> list[str]:
        prefix = self._settings + digest(statistics)
        return [digest(prefix + text) for text in texts]


@contextmanager
def encoded_passages(path: Path | None, settings: object) -> Iterator[EncodedPassages]:
    """Without a path, they are kept in a temporary file."""
    with closing(sqlite3.connect(path or "")) as connection:
        try:
            connection.executescript(_TABLES)
        except sqlite3.DatabaseError as error:
            raise FileError(f"cannot use {path}: {error}. Delete it to encode again") from None
        yield EncodedPassages(connection, digest(json.dumps(settings)))
