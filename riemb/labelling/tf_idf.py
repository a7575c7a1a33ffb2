"""TF-IDF of a text's words, of its pairs of adjacent words, and of its words' character n-grams.

Each of the three has a length of about 1. It is shorter where the text is very short, or where
many of its words are new, so that little evidence gives a score near the prior.
"""

import hashlib
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, count
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_matrix, diags

from riemb.text.bags import Bags
from riemb.text.character_grams import BUCKETS, character_grams

_MOST_FEATURES = 200_000  # of each kind
# A pair is known by a hash. Rare ones teach little, and would give away a single text's phrases.
_MULTIPLIER, _LEAST_PAIR_TEXTS = 1_000_003, 3
# The n-grams stay within a word for the same reason. Each symbol or emoji counts as a word.
_GRAM_SIZES, _SYMBOL = range(2, 6), re.compile(r"[^\w\s\u0300-\u0eff]")
# A text is taken to have this share of a typical text's length more than it has.
_SMOOTHING = 0.35


class Tokenized(NamedTuple):
    words: list[str]
    symbols: list[str]

    @classmethod
    def of(cls, text: Any, words: list[str]) -> "Tokenized":
        return cls(words, _SYMBOL.findall(text) if isinstance(text, str) else [])


@dataclass(frozen=True)
class TfIdf:
    """`pairs` and `grams` are sorted hashes. `idf` has the words, the pairs and the n-grams."""

    words: list[str]
    pairs: np.ndarray
    grams: np.ndarray
    idf: np.ndarray
    new_idf: float = 0.0  # of a word or n-gram that no text had; it only adds to the length
    smoothing: list[float] = field(default_factory=lambda: [0.0] * 3)

    @classmethod
    def fit(cls, blocks: Iterable[list[Tokenized]], with_grams: bool) -> "TfIdf":
        words: Counter[str] = Counter()
        pair_texts, gram_texts = np.zeros((2, BUCKETS), np.int32)
        seen: set[int] = set()
        sample: list[Tokenized] = []
        for block in blocks:
            # Copies of a text count once, or three of them would give all its pairs away.
            by_key = {text_key(text.words): text for text in block}
            block = [text for key, text in by_key.items() if key not in seen]
            seen |= by_key.keys()
            if not block:
                continue
            sample += block[:: 1 + len(seen) // 1000]
            words.update(chain.from_iterable(dict.fromkeys(text.words) for text in block))
            buckets, counts = _pair_counts(block)
            pair_texts[buckets] += counts.getnnz(0)
            if with_grams:
                buckets, counts = _gram_counts(block)
                gram_texts[buckets] += counts.getnnz(0)
        pairs, grams = _commonest(pair_texts, _LEAST_PAIR_TEXTS), _commonest(gram_texts, 1)
        # The words are sorted, because the order in which they came would spell out the texts.
        kept = sorted(sorted(words, key=lambda word: (-words[word], word))[:_MOST_FEATURES])
        texts = np.concatenate(
            [[words[word] for word in kept], pair_texts[pairs], gram_texts[grams]]
        )
        new_idf = 1 + float(np.log(1 + len(seen)))
        fitted = cls(kept, pairs, grams, (new_idf - np.log1p(texts)).astype(np.float32), new_idf)
        lengths = [np.median(length) for _, length in fitted._weighted(sample)]
        return replace(fitted, smoothing=[_SMOOTHING * float(length) for length in lengths])

    def __call__(self, block: list[Tokenized]) -> list[Any]:
        """A CSR matrix for each of the three kinds."""
        return [
            (diags(1 / np.hypot(lengths, smoothing).clip(1e-9)) @ matrix).astype(np.float32)
            for (matrix, lengths), smoothing in zip(
                self._weighted(block), self.smoothing, strict=True
            )
        ]

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words)}

    def _weighted(self, block: list[Tokenized]) -> list[tuple[Any, np.ndarray]]:
        """For each kind, the matrix of its known features, and each text's whole length."""
        words, word_counts = _counted(text.words for text in block)
        buckets, pair_counts = _pair_counts(block)
        grams, gram_counts = _gram_counts(
            block if len(self.grams) else [Tokenized([], [])] * len(block)
        )
        columns = np.array([self._numbers.get(word, -1) for word in words], np.int64)
        idf = np.split(self.idf, np.cumsum([len(self.words), len(self.pairs)]))
        return [
            _weighted(word_counts, columns, idf[0], self.new_idf),
            _weighted(pair_counts, _places(buckets, self.pairs), idf[1], 0.0),
            _weighted(gram_counts, _places(grams, self.grams), idf[2], self.new_idf),
        ]


def text_key(tokens: list[str]) -> int:
    """The same number for texts that differ only in case, blanks or punctuation."""
    digest = hashlib.blake2b("\0".join(tokens).encode(errors="surrogatepass"), digest_size=8)
    return int.from_bytes(digest.digest(), signed=True)


def _weighted(counts: Any, columns: np.ndarray, idf: np.ndarray, new_idf: float) -> tuple[Any, Any]:
    """`columns` has the feature of each column of the counts, or −1."""
    own = columns[counts.indices]
    values = (1 + np.log(counts.data)) * np.append(idf, np.float32(new_idf))[own]
    rows = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
    lengths, known = np.bincount(rows, values**2, counts.shape[0]) ** 0.5, own >= 0
    starts = np.append(0, known.cumsum())[counts.indptr]
    return csr_matrix((values[known], own[known], starts), (counts.shape[0], len(idf))), lengths


def _commonest(texts: np.ndarray, least: int) -> np.ndarray:
    buckets = np.flatnonzero(texts >= least)
    return np.sort(buckets[np.argsort(-texts[buckets], kind="stable")[:_MOST_FEATURES]])


def _places(buckets: np.ndarray, known: np.ndarray) -> np.ndarray:
    places = np.searchsorted(known, buckets)
    return np.where(np.append(known, -1)[places] == buckets, places, -1)


def _count_matrix(rows: np.ndarray, buckets: np.ndarray, size: int) -> tuple[np.ndarray, Any]:
    """The distinct buckets, and how often each row has each."""
    distinct, columns = np.unique(buckets, return_inverse=True)
    ones = np.ones(len(rows), np.float32)
    return distinct, csr_matrix((ones, (rows, columns)), (size, len(distinct)))


def _counted(texts: Iterable[Iterable[str]]) -> tuple[list[str], Any]:
    numbers: dict[str, int] = defaultdict(count().__next__)
    bags = Bags.of_rows(map(numbers.__getitem__, text) for text in texts)
    ones = np.ones(len(bags.tokens), np.float32)
    counts = csr_matrix((ones, bags.tokens, bags.offsets), (len(bags.lengths), len(numbers)))
    counts.sum_duplicates()
    return list(numbers), counts


def _pair_counts(block: list[Tokenized]) -> tuple[np.ndarray, Any]:
    tokens = (word.encode(errors="replace") for text in block for word in text.words)
    codes = np.fromiter(map(zlib.crc32, tokens), np.int64)
    owners = np.repeat(np.arange(len(block)), [len(text.words) for text in block])
    inside = owners[:-1] == owners[1:]
    hashes = (codes[:-1] * _MULTIPLIER + codes[1:])[inside] % BUCKETS
    return _count_matrix(owners[1:][inside], hashes, len(block))


def _gram_counts(block: list[Tokenized]) -> tuple[np.ndarray, Any]:
    words, counts = _counted(chain(*text) for text in block)
    buckets, grams = _count_matrix(*character_grams(words, _GRAM_SIZES), len(words))
    return buckets, counts @ grams
