"""Adds, replaces and removes the documents of an index, within one transaction."""

import hashlib
import itertools
import json
from array import array
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from riemb.encoders.base import TextEncoder
from riemb.errors import InputError, UnknownNameError
from riemb.io.bars import bar
from riemb.search import postings
from riemb.search.encoding import Work, encode_new
from riemb.search.fields import notes_of
from riemb.search.passages import tokenized_passages
from riemb.search.storage import BLOCK_SLOTS, Storage
from riemb.text.bags import Bags
from riemb.text.rows import whole_text
from riemb.text.source import Document

_TOKENS_AT_ONCE = 1 << 22
_ADVICE = ". Name another column with data.id_column, or read no ids with data.id_column=none"


class Change:
    """Call any of `add`, `insert`, `update` and `remove`, and then `finish`."""

    def __init__(self, storage: Storage, encoder: TextEncoder, work: Work) -> None:
        self._storage, self._encoder, self._work = storage, encoder, work
        self._slots = array("q")  # of the new passages
        self._lost_terms: set[int] = set()

    def add(self, documents: Iterable[Document], source: int, *, whole: bool = False) -> int:
        """With `whole`, each document is one passage, and its text is not kept."""
        return self.insert(((None, source, document) for document in documents), whole)

    def update(self, documents: Iterable[Document]) -> int:
        """Each keeps its row and its source, and the fields, label and split that it lacks."""
        given = list(documents)
        keys, rows = self.keys_of(document.id for document in given), []
        stored = {key: (notes, source) for key, _, notes, source in self._storage.described(keys)}
        for key, new in zip(keys, given, strict=True):
            notes, source = stored[key]
            old = zip(("fields", "label", "split"), json.loads(notes), strict=True)
            unset = {name: value for name, value in old if getattr(new, name) is None}
            rows.append((key, source, new._replace(**unset)))
        self.remove(keys)
        return self.insert(rows)

    def remove(self, keys: list[int]) -> None:
        self._storage.delete_documents(keys)
        self._lost_terms |= postings.delete_passages(self._storage, keys, self._encoder.vector_dim)

    def keys_of(self, ids: Iterable[str | None]) -> list[int]:
        names = list(ids)
        stored = self._storage.keys_of(name for name in names if name is not None)
        keys: dict[str, int] = {}
        for name in names:
            if name is None:
                raise InputError("give the id of each document")
            if name not in stored:
                raise UnknownNameError(f"no document has the id {name!r}")
            if name in keys:
                raise InputError(f"the id {name!r} is given twice")
            keys[name] = stored[name]
        return list(keys.values())

    def finish(self) -> None:
        """Drop the terms that are gone, and encode the new passages."""
        # A word that only removed documents had goes with them, unless a checkpoint gave it.
        self._storage.drop_unused_terms(self._lost_terms, self._storage.header().own_words)
        encode_new(self._storage, self._encoder, np.sort(self._slots), self._work)

    def insert(self, rows: Iterable[tuple[int | None, int, Document]], whole: bool = False) -> int:
        """Each row has a free key or None, the number of its source, and a document."""
        storage, encoder, free = self._storage, self._encoder, postings.free_slots(self._storage)
        keeps_text = storage.header().store_text and not whole
        places: list[tuple[int, int, int, int]] = []
        tokens: list[array] = []
        numbers: dict[str, int] = defaultdict(itertools.count().__next__)
        count = size = 0

        def flush() -> None:
            nonlocal numbers
            if places:
                bags, dim = Bags.of_rows(tokens), encoder.vector_dim
                postings.insert_passages(storage, np.array(places), bags, list(numbers), dim)
            self._slots.extend(place[0] for place in places)
            del places[:], tokens[:]
            numbers = defaultdict(itertools.count().__next__)

        for free_key, source, document in bar(
            "indexing", "documents", self._work.progress, iterable=rows
        ):
            text, digest = digest_of(document)
            kept_text, notes = text if keeps_text else None, notes_of(document)
            key = storage.insert_document(free_key, document.id, digest, notes, kept_text, source)
            if key is None:
                raise repeated_id(document.id)
            passages = (
                [(0, 0, list(document.text))]
                if whole
                else tokenized_passages(document.text, encoder.tokenizer, encoder)
            )
            waiting = None if encoder.pools_counts else whole_text(document.text)
            for start, end, words in passages:
                slot = next(free)
                places.append((slot, key, start, end))
                if waiting is not None:
                    storage.wait(slot, waiting[start:end])
                tokens.append(array("i", list(map(numbers.__getitem__, words))))
                size += len(words)
                # A block's postings are rewritten by each flush that adds to it.
                ends_block = (slot + 1) % BLOCK_SLOTS == 0
                if size >= _TOKENS_AT_ONCE or ends_block or len(places) == BLOCK_SLOTS:
                    flush()
                    size = 0
            count += 1
        flush()
        return count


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
