"""Adds, replaces and removes the documents of an index, within one transaction."""

import hashlib
import json
import sqlite3
from array import array
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from riemb.errors import InputError, UnknownNameError
from riemb.io.bars import bar
from riemb.search import postings
from riemb.search.database import BLOCK_SLOTS, Database
from riemb.search.encoder_store import EncoderStore
from riemb.search.fields import listed_values, notes_of, write_fields
from riemb.search.passages import tokenized_passages
from riemb.search.word_store import WordStore
from riemb.text.rows import whole_text
from riemb.text.source import Document

_TOKENS_AT_ONCE = 1 << 21
_ADVICE = ". Name another column with data.id_column, or read no ids with data.id_column=none"


class Change:
    """Call any of `add`, `insert`, `update` and `remove`, and then `finish`."""

    def __init__(
        self, database: Database, words: WordStore | EncoderStore, progress: bool = False
    ) -> None:
        self._database, self._words, self._progress = database, words, progress
        self._slots = array("q")  # of the new passages
        self._lost_terms: set[int] = set()

    def add(self, documents: Iterable[Document], source: int, *, whole: bool = False) -> int:
        """With `whole`, each document is one passage, and its text is not kept."""
        return self.insert(((None, source, document) for document in documents), whole)

    def update(self, documents: Iterable[Document]) -> int:
        """Each keeps its row and its source, and the fields, label and split that it lacks."""
        given = list(documents)
        keys, rows = self.keys_of(document.id for document in given), []
        for key, new in zip(keys, given, strict=True):
            notes, source = self._one("SELECT notes, source FROM documents WHERE key = ?", key)
            old = zip(("fields", "label", "split"), json.loads(notes), strict=True)
            unset = {name: value for name, value in old if getattr(new, name) is None}
            rows.append((key, source, new._replace(**unset)))
        self.remove(keys)
        return self.insert(rows)

    def remove(self, keys: list[int]) -> int:
        database = self._database
        notes = database.where_in("SELECT key, notes FROM documents WHERE key", keys).fetchall()
        values = ((*pair, key) for key, own in notes for pair in listed_values(own))
        database.execute_many(
            "DELETE FROM fields WHERE name = ? AND value = ? AND document = ?", values
        )
        database.where_in("DELETE FROM documents WHERE key", keys)
        self._lost_terms |= postings.delete_passages(database, keys, self._words.vector_dim)
        return len(keys)

    def keys_of(self, ids: Iterable[str | None]) -> list[int]:
        keys: dict[int, None] = {}
        for name in ids:
            if name is None:
                raise InputError("give the id of each document")
            if (row := self._one("SELECT key FROM documents WHERE id = ?", name)) is None:
                raise UnknownNameError(f"no document has the id {name!r}")
            if row[0] in keys:
                raise InputError(f"the id {name!r} is given twice")
            keys[row[0]] = None
        return list(keys)

    def finish(self) -> np.ndarray:
        """Drop the terms that are gone. The slots that it returns still lack their densities."""
        database = self._database
        unused = "terms WHERE passages <= 0 AND number"
        if database.fact("own_words"):  # a word that only removed documents had goes with them
            terms = database.where_in(f"SELECT term FROM {unused}", self._lost_terms).fetchall()
            database.execute_many("DELETE FROM words WHERE word = ?", terms)
        database.where_in(f"DELETE FROM {unused}", self._lost_terms)
        return np.sort(self._slots)

    def insert(self, rows: Iterable[tuple[int | None, int, Document]], whole: bool = False) -> int:
        """Each row has a free key or None, the number of its source, and a document."""
        database, free = self._database, postings.free_slots(self._database)
        keeps_text = database.fact("store_text") and not whole
        places: list[tuple[int, int, int, int]] = []
        tokens: list[list[str]] = []
        count = size = 0

        def flush() -> None:
            if places:
                postings.insert_passages(database, np.array(places), tokens, self._words.vector_dim)
            self._slots.extend(place[0] for place in places)
            del places[:], tokens[:]

        for key, source, document in bar("indexing", "documents", self._progress, iterable=rows):
            (text, digest), notes = digest_of(document), notes_of(document)
            row = key, document.id, digest, notes, text if keeps_text else None, source
            try:
                key = database.execute(
                    "INSERT INTO documents VALUES (?, ?, ?, ?, ?, ?)", row
                ).lastrowid
            except sqlite3.IntegrityError:
                raise repeated_id(document.id) from None
            assert key is not None
            write_fields(database, key, notes)
            split = [(0, 0, list(document.text))] if whole else self._passages(document)
            waiting = whole_text(document.text) if isinstance(self._words, EncoderStore) else None
            for start, end, own in split:
                places.append((slot := next(free), key, start, end))
                if waiting is not None:
                    postings.wait(database, slot, waiting[start:end])
                tokens.append(own)
                size += len(own)
                if size >= _TOKENS_AT_ONCE or len(places) == BLOCK_SLOTS:
                    flush()
                    size = 0
            count += 1
        flush()
        return count

    def _passages(self, document: Document) -> Iterator[tuple[int, int, list[str]]]:
        return tokenized_passages(document.text, self._words.tokenizer, self._words)

    def _one(self, statement: str, value: object) -> Any:
        return self._database.execute(statement, [value]).fetchone()


def digest_of(document: Document) -> tuple[bytes, bytes]:
    """Its text, and a hash of all that the index keeps of it."""
    text = whole_text(document.text).encode(errors="surrogatepass")
    return text, hashlib.blake2b(
        text.rstrip() + notes_of(document).encode(), digest_size=16
    ).digest()


def repeated_id(name: str | None) -> InputError:
    return InputError(
        f"the id {name!r} belongs to more than one document. To replace a document, update it"
        + _ADVICE
    )
