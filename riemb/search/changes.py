"""Adds, replaces and removes the documents of an index, within one transaction."""

import hashlib
import json
import sqlite3
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from riemb.errors import InputError, UnknownNameError
from riemb.io.bars import bar
from riemb.search import postings
from riemb.search.database import BLOCK_SLOTS, Database
from riemb.search.encoder_store import EncoderStore
from riemb.search.fields import notes_of, searchable, value_hashes
from riemb.search.passages import tokenized_passages
from riemb.search.word_store import WordStore
from riemb.text.rows import whole_text
from riemb.text.source import Document

_TOKENS_AT_ONCE = 1 << 21
_ADVICE = ". Name another column with data.id_column, or read no ids with data.id_column=none"


class Counts(NamedTuple):
    added: int = 0
    updated: int = 0
    removed: int = 0


class Change:
    """Call any of `add`, `update`, `remove` and `sync`, and then `finish`."""

    def __init__(
        self, database: Database, words: WordStore | EncoderStore, progress: bool = False
    ) -> None:
        self._database, self._words, self._progress = database, words, progress
        self._slots = array("q")  # of the new passages
        self._lost_terms: set[int] = set()

    def add(self, documents: Iterable[Document], *, whole: bool = False) -> int:
        """With `whole`, each document is one passage, and its text is not kept."""
        return self._insert(((None, document) for document in documents), whole)

    def update(self, documents: Iterable[Document]) -> int:
        """Each keeps its row, and also the fields, label and split that are not given anew."""
        given = list(documents)
        keys, rows = self.keys_of(document.id for document in given), []
        for key, new in zip(keys, given, strict=True):
            (notes,) = self._one("SELECT notes FROM documents WHERE key = ?", key)
            old = zip(("fields", "label", "split"), json.loads(notes), strict=True)
            unset = {name: value for name, value in old if getattr(new, name) is None}
            rows.append((key, new._replace(**unset)))
        self.remove(keys)
        return self._insert(rows)

    def remove(self, keys: list[int]) -> int:
        database = self._database
        notes = database.where_in("SELECT key, notes FROM documents WHERE key", keys).fetchall()
        values = ((one, key) for key, own in notes for one in value_hashes(searchable(own)))
        database.execute_many("DELETE FROM field_values WHERE hash = ? AND document = ?", values)
        database.where_in("DELETE FROM documents WHERE key", keys)
        self._lost_terms |= postings.delete_passages(database, keys, self._words.vector_dim)
        return len(keys)

    def sync(self, documents: Iterable[Document], origin: str) -> Counts:
        """A document is known by its id or, if it has none, by its content."""
        stored = defaultdict(list)
        for key, name, digest in self._database.execute("SELECT key, id, digest FROM documents"):
            stored[digest if name is None else name].append((key, digest))
        changed: list[tuple[int | None, Document]] = []
        seen, has_text = set(), False
        for document in documents:
            if document.id is not None and document.id in seen:
                raise _repeated(document.id)
            seen.add(document.id)
            text, digest = _encoded(document)
            has_text = has_text or bool(text.strip())
            same = stored.get(digest if document.id is None else document.id)
            key, earlier = same.pop(0) if same else (None, None)
            if digest != earlier:
                changed.append((key, document))
        if not has_text:
            raise InputError(f"{origin} is empty, and a sync would remove every document")
        gone = [key for own in stored.values() for key, _ in own]
        updated = [key for key, _ in changed if key is not None]
        self.remove(gone + updated)
        # The updated documents go first, so that no new one takes one of their keys.
        self._insert(sorted(changed, key=lambda pair: pair[0] is None))
        return Counts(len(changed) - len(updated), len(updated), len(gone))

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

    def _insert(self, rows: Iterable[tuple[int | None, Document]], whole: bool = False) -> int:
        database, free = self._database, postings.free_slots(self._database)
        keeps_text = database.fact("store_text") and not whole
        names = dict.fromkeys(database.fact("fields") or ())
        places: list[tuple[int, int, int, int]] = []
        tokens: list[list[str]] = []
        count = size = 0

        def flush() -> None:
            if places:
                postings.insert_passages(database, np.array(places), tokens, self._words.vector_dim)
            self._slots.extend(place[0] for place in places)
            del places[:], tokens[:]

        for key, document in bar("indexing", "documents", self._progress, iterable=rows):
            (text, digest), notes = _encoded(document), notes_of(document)
            row = key, document.id, digest, notes, text if keeps_text else None
            try:
                key = database.execute(
                    "INSERT INTO documents VALUES (?, ?, ?, ?, ?)", row
                ).lastrowid
            except sqlite3.IntegrityError:
                raise _repeated(document.id) from None
            assert key is not None
            if fields := searchable(notes):
                names |= dict.fromkeys(fields)
                values = ((one, key) for one in value_hashes(fields))
                database.execute_many("INSERT OR IGNORE INTO field_values VALUES (?, ?)", values)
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
        database.set_facts(fields=list(names))
        return count

    def _passages(self, document: Document) -> Iterator[tuple[int, int, list[str]]]:
        return tokenized_passages(document.text, self._words.tokenizer, self._words)

    def _one(self, statement: str, value: object) -> Any:
        return self._database.execute(statement, [value]).fetchone()


def _encoded(document: Document) -> tuple[bytes, bytes]:
    """Its text, and a hash of all that the index keeps of it."""
    text = whole_text(document.text).encode(errors="surrogatepass")
    return text, hashlib.blake2b(
        text.rstrip() + notes_of(document).encode(), digest_size=16
    ).digest()


def _repeated(name: str | None) -> InputError:
    return InputError(
        f"the id {name!r} belongs to more than one document. To replace a document, update it"
        + _ADVICE
    )
