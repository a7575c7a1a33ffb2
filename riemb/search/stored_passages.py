"""One state of an index, as a query reads it."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import compress, groupby
from typing import Any

import numpy as np

from riemb.encoders.base import TextEncoder
from riemb.ranking.collection import ENTRY, Passages, Term
from riemb.ranking.quantizing import decode_bases
from riemb.ranking.scores import Ranked
from riemb.ranking.spellings import LEAST_LENGTH, Spellings
from riemb.runtime.public import public
from riemb.search.filters import Where, matching_keys
from riemb.search.storage import BAG, BLOCK_SLOTS, Storage
from riemb.text.annotations import Annotations, Annotator
from riemb.text.labels import DECIMAL_COMMA, SingleClass
from riemb.text.source import Document
from riemb.text.terms import is_code

_MOST_KEPT_TERMS = 1 << 16
_RARE, _BESIDE_A_KNOWN_WORD = 3, 0.6


@public
@dataclass(frozen=True)
class Passage:
    """A hit. `text` is the document's `[start:end]`, or None if the index keeps no text of it."""

    id: str | None
    score: float
    text: str | None
    start: int
    end: int
    fields: dict[str, Any]
    row: int


class StoredPassages(Passages):
    def __init__(self, storage: Storage, encoder: TextEncoder) -> None:
        self.storage, self.encoder, self.header = storage, encoder, storage.header()
        size = storage.count_slots()
        keys, lengths = np.empty(size, np.int32), np.empty(size, np.int32)
        vectors = np.empty((size, encoder.vector_dim), np.int8)
        arrays: list[np.ndarray] = [keys, lengths, vectors]
        self._blocks: list[int] = []
        self._near: dict[str, list[tuple[Term, float]]] = {}
        self._term = lru_cache(_MOST_KEPT_TERMS)(storage.term)
        for block, *blobs in storage.blocks():
            self._blocks.append(block)
            for array, blob in zip(arrays, blobs, strict=True):
                target = array[block * BLOCK_SLOTS :][:BLOCK_SLOTS]
                target[:] = np.frombuffer(blob, array.dtype).reshape(target.shape)
        # A document's row is its place among the keys that are in use. Key 0 marks a free slot.
        in_use = np.bincount(keys, minlength=1) > 0
        in_use[0] = False
        self.keys = np.flatnonzero(in_use)
        super().__init__((in_use.cumsum(dtype=np.int32) - 1)[keys], lengths, vectors)

    def terms(self, tokens: Sequence[str]) -> list[Term]:
        return [Term(*self._term(token)) for token in tokens]

    def unknown(self, tokens: Sequence[str]) -> list[str]:
        """Those that no passage holds, even nearly, and that have no vector either."""
        absent = [token for token in tokens if not self._term(token)[1]]
        absent = [token for token in absent if not self.near_spellings(token, Term(0, 0))]
        return list(compress(absent, ~self.encoder.have_vectors(absent))) if absent else []

    def emphasis(self, word: str) -> int:
        """A code names one thing, so its match must outweigh those of several common words."""
        return 2 if self.encoder.tokenizer.kind == "terms" and is_code(word) else 1

    def near_spellings(self, word: str, term: Term) -> list[tuple[Term, float]]:
        """For a word that few passages hold, or none. A common one is taken as it is spelt."""
        is_doubtful = term.passages <= _RARE and len(word) >= LEAST_LENGTH
        if not (is_doubtful and self.encoder.tokenizer.kind == "terms" and self.count):
            return []
        if word not in self._near:
            if len(self._near) > _MOST_KEPT_TERMS:
                self._near.clear()
            terms, spellings = self._dictionary
            share = _BESIDE_A_KNOWN_WORD if term.passages else 1
            near = [(Term(*terms[at].tolist()), share * s * s) for at, s in spellings.near(word)]
            self._near[word] = [pair for pair in near if pair[0] != term]
        return self._near[word]

    @cached_property
    def _dictionary(self) -> tuple[np.ndarray, Spellings]:
        numbers, words, passages = zip(*self.storage.terms() or [(0, "", 0)], strict=True)
        return np.stack([numbers, passages], 1), Spellings(words)

    def entries(self, term: Term) -> np.ndarray:
        blobs = self.storage.postings([block << 32 | term.number for block in self._blocks])
        return np.frombuffer(b"".join(blobs.values()), ENTRY)

    def bases(self, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return decode_bases(self.storage.bases(slots.tolist()), self.encoder.dim)

    def shown(self, ranked: Ranked, k: int) -> list[Passage]:
        hits, text_of = [], cache(self.text_of)  # many hits may lie in one long document
        for slot, row, score in zip(*(part[:k].tolist() for part in ranked), strict=True):
            name, notes, start, end = self.storage.place_of(slot)
            whole = text_of(row)
            text = None if whole is None else whole[start:end]
            hits.append(Passage(name, score, text, start, end, json.loads(notes)[0], row))
        return hits

    def text_of(self, row: int) -> str | None:
        return self.storage.text_of(int(self.keys[row]))

    def allowed_slots(self, where: Where | None) -> np.ndarray | None:
        """A mask of the passages whose documents fit the filter."""
        if where is None:
            return None
        return np.append(matching_keys(self.storage, self.keys, where), False).take(self.owners)

    def documents(self) -> Iterator[Document]:
        """In the order of their rows. One whose text is not kept has None for it."""
        for name, notes, text in self.storage.documents():
            fields, label, split = json.loads(notes)
            yield Document(text, label, split, name, fields)  # type: ignore[arg-type]

    def bags(self) -> Iterator[np.ndarray]:
        """For each document, the bags of its passages, end to end."""
        for _, rows in groupby(self.storage.bags_by_document(), lambda row: row[0]):
            yield np.frombuffer(b"".join(bag for _, bag in rows), BAG)

    @cached_property
    def ids(self) -> list[str | None] | None:
        ids = list(self.storage.ids().values())
        return None if ids and all(name is None for name in ids) else ids

    @cached_property
    def annotations(self) -> Annotations:
        annotator = Annotator(self.header.sources[0].exact_labels)
        for _, name, notes in self.storage.notes():
            _, label, split = json.loads(notes)
            if isinstance(label, str) and DECIMAL_COMMA.fullmatch(label):
                label = SingleClass(label)
            annotator.add(Document("", label, split, name))
        return annotator.annotations()
