"""BM25's word weights, which densities share, and BM25 itself as a baseline."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count

import numpy as np

from riemb.text.bags import Bags

# The usual constants: how soon a word's count saturates, and how far length is allowed for.
SATURATION, _LENGTH_SHARE = 1.2, 0.75


def inverse_frequency(containing: np.ndarray, documents: int) -> np.ndarray:
    """ln(1 + (N − n + ½) / (n + ½)) for words that n of N documents contain."""
    return np.log1p((documents - containing + 0.5) / (containing + 0.5))


def damping(lengths: np.ndarray, mean_length: float) -> np.ndarray:
    """k (1 − b + b · length / mean length)."""
    return SATURATION * (1 - _LENGTH_SHARE + _LENGTH_SHARE * lengths / mean_length)


def saturated(counts: np.ndarray, lengths: np.ndarray, mean_length: float) -> np.ndarray:
    return counts * (SATURATION + 1) / (counts + damping(lengths, mean_length))


class Bm25:
    """Exact-match scores over the given token lists, whatever any model's vocabulary is."""

    def __init__(self, texts: Iterable[Sequence[str]]) -> None:
        from scipy.sparse import csr_matrix

        numbers: dict[str, int] = defaultdict(count().__next__)
        bags = Bags.of_rows(array("i", map(numbers.__getitem__, tokens)) for tokens in texts)
        self._numbers, lengths = dict(numbers), bags.lengths
        documents, words, counts = bags.distinct()
        idf = inverse_frequency(np.bincount(words, minlength=len(numbers)), len(lengths))
        weights = idf[words] * saturated(counts, lengths[documents], lengths.mean())
        shape = len(numbers), len(lengths)
        self._weights = csr_matrix((weights.astype(np.float32), (words, documents)), shape)

    def scores(self, query: Sequence[str]) -> np.ndarray:
        """One for each document. A word that the query repeats counts each time."""
        rows = [self._numbers[token] for token in query if token in self._numbers]
        return np.asarray(self._weights[rows].sum(0), np.float32).ravel()
