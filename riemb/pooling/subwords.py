"""A word's character n-grams, hashed into buckets, and the point that they give a new word."""

import zlib
from collections.abc import Sequence

import numpy as np
from torch import Tensor

from riemb.geometry import MatrixManifold

SHORTEST, LONGEST = 3, 6
# A word of more than 17 letters has more n-grams, and keeps those at its two ends.
MOST_NGRAMS = 62
_BUCKETS_PER_WORD, _MOST_BUCKETS = 8, 2_000_000


def default_buckets(words: int) -> int:
    return min(_MOST_BUCKETS, _BUCKETS_PER_WORD * words)


def ngrams_of(word: str) -> list[str]:
    marked = f"<{word}>"
    ngrams = [
        marked[start : start + size]
        for start in range(len(marked))
        for size in range(SHORTEST, min(LONGEST, len(marked) - start) + 1)
    ]
    if len(ngrams) > MOST_NGRAMS:
        ngrams = ngrams[: MOST_NGRAMS // 2] + ngrams[-MOST_NGRAMS // 2 :]
    return ngrams


def buckets_of(ngrams: Sequence[str], buckets: int) -> list[int]:
    """The CRC-32 of each n-gram in UTF-8, modulo the number of buckets."""
    return [zlib.crc32(ngram.encode("utf-8", "replace")) % buckets for ngram in ngrams]


def piece_table(words: Sequence[str], buckets: int) -> np.ndarray:
    """For each word: its own row, its buckets' rows after those of all words, and then −1s."""
    table = np.full((len(words), MOST_NGRAMS + 2), -1, np.int32)
    for row, word in enumerate(words):
        own = [row, *(len(words) + bucket for bucket in buckets_of(ngrams_of(word), buckets))]
        table[row, : len(own)] = own
    return table


def marked(words: Sequence[str]) -> str:
    """All the words as one text, each between < and >."""
    return "".join(f"<{word}>" for word in words)


def spelt_point(word: str, known: str, buckets: Tensor, manifold: MatrixManifold) -> Tensor | None:
    """The `(d, r)` point, or None if no n-gram of the word occurs in the `marked` words."""
    # An n-gram that no word has would bring in whatever shares its bucket.
    ngrams = [ngram for ngram in ngrams_of(word) if ngram in known]
    rows = buckets[buckets_of(ngrams, len(buckets))]
    if not rows.any():
        return None
    # A long n-gram says more about which word was meant.
    lengths = rows.new_tensor([len(ngram) for ngram in ngrams])
    mean = (lengths[:, None, None] * rows).sum(0) / lengths.sum()
    return manifold.unflatten(manifold.projx(manifold.flatten(mean)))
