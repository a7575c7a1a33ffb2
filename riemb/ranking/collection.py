"""What a query needs of a collection of passages, and its score for exact words.

½ BM25(passage) + ½ BM25(its document) + ¼ Σ idf(q) over the query's words q in the passage

A passage that lacks a query's word gets a share of that for its nearest spelling of the word.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from riemb.text.bm25 import SATURATION, damping, inverse_frequency

# A term's count in a passage.
ENTRY = np.dtype([("slot", "<u4"), ("count", "<u2")])

_PRESENCE = 0.25
# A term in more than this share of the passages has a score worked out for each of them.
_COMMON_SHARE = 1 / 8
_MOST_KEPT_BYTES = 1 << 28


class Term(NamedTuple):
    number: int
    passages: int  # how many hold it


class Passages(ABC):
    """Its arrays have an entry for each slot."""

    def __init__(self, owners: np.ndarray, lengths: np.ndarray, vectors: np.ndarray) -> None:
        """`owners` are the documents' rows, or −1 for a free slot. `vectors` are int8."""
        self.owners, self.vectors, self.has_vector = owners, vectors, np.asarray(vectors.any(1))
        used = owners >= 0
        self.count, tokens = int(used.sum()), max(1, int(lengths.sum()))
        self.document_lengths = np.bincount(owners[used], lengths[used])
        self._damping, self._document_damping = (
            damping(own, tokens / max(count, 1)).astype(np.float32)
            for own, count in ((lengths, self.count), (self.document_lengths, len(self)))
        )
        self._kept: dict[Term, np.ndarray] = {}  # common terms' scores, and others' entries
        self._kept_bytes = 0

    def __len__(self) -> int:
        return len(self.document_lengths)

    @abstractmethod
    def terms(self, tokens: Sequence[str]) -> list[Term]:
        """With no passages for a token that none holds."""

    @abstractmethod
    def entries(self, term: Term) -> np.ndarray: ...

    @abstractmethod
    def bases(self, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The `(columns, d)` directions that span these passages, and how many each has."""

    def idf(self, terms: Sequence[Term]) -> np.ndarray:
        return inverse_frequency(np.array([term.passages for term in terms]), self.count)

    def exact_scores(self, terms: Sequence[Term], repeats: Iterable[int]) -> np.ndarray:
        """For a query that has each term so many times."""
        pairs = [pair for pair in zip(terms, repeats, strict=True) if pair[0].passages]
        least = _COMMON_SHARE * self.count
        rare = [(t, self._keep(t, self.entries), n) for t, n in pairs if t.passages <= least]
        scores = self._scores(rare)
        for term, count in (pair for pair in pairs if pair[0].passages > least):
            own = self._keep(term, lambda term: self._scores([(term, self.entries(term), 1)]))
            scores += own if count == 1 else count * own
        return scores

    def emphasis(self, word: str) -> int:
        """How many times an exact match of this word counts."""
        return 1

    def near_spellings(self, word: str, term: Term) -> list[tuple[Term, float]]:
        """Other terms that stand for this word, each with its share of a match."""
        return []

    def add_near_spellings(self, scores: np.ndarray, word: str, term: Term, repeats: int) -> None:
        """A spelling has the idf of the commoner of the two words."""
        if not (near := self.near_spellings(word, term)):
            return
        commoner = np.array([max(term.passages, other.passages) for other, _ in near])
        weights = repeats * inverse_frequency(commoner, self.count) * [share for _, share in near]
        lists = [self._entries_of(other) for other, _ in near]
        slots, counts = (np.concatenate([own[name] for own in lists]) for name in ("slot", "count"))
        matches = counts * (SATURATION + 1) / (counts + self._damping[slots]) + _PRESENCE
        best = np.zeros_like(scores)
        np.maximum.at(
            best, slots, (matches * weights.repeat(list(map(len, lists)))).astype(np.float32)
        )
        if term.passages:
            best[self._entries_of(term)["slot"]] = 0
        scores += best

    def _entries_of(self, term: Term) -> np.ndarray:
        is_rare = term.passages <= _COMMON_SHARE * self.count
        return self._keep(term, self.entries) if is_rare else self.entries(term)

    def _keep(self, term: Term, make: Callable[[Term], np.ndarray]) -> np.ndarray:
        if term not in self._kept:
            if self._kept_bytes > _MOST_KEPT_BYTES:
                self._kept, self._kept_bytes = {}, 0
            self._kept[term] = make(term)
            self._kept_bytes += self._kept[term].nbytes
        return self._kept[term]

    def _scores(self, terms: list[tuple[Term, np.ndarray, int]]) -> np.ndarray:
        from riemb.ranking.kernels import add_documents, add_passages  # numba is slow to import

        # Where each document is one passage, the two halves of the score are the same.
        is_split = self.count > len(self)
        scores, size = np.zeros(len(self.owners), np.float32), len(self) * is_split
        whole, counts = np.zeros((2, size + 1), np.float32)
        met, scale = np.empty(size + 1, np.uint64), (SATURATION + 1) / (1 + is_split)
        for (_, entries, count), idf in zip(terms, self.idf([t[0] for t in terms]), strict=True):
            weights = np.float32(count * idf * scale), np.float32(count * idf * _PRESENCE)
            add_passages(entries, *weights, self._damping, scores)
            if is_split:
                spare = self._document_damping, whole, counts[:-1], met
                add_documents(entries, np.float32(count * scale), self.owners, *spare)
        return scores + whole.take(self.owners) if is_split else scores
