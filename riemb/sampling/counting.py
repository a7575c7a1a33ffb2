"""Counts co-occurrences in bounded memory.

Each block of the corpus is counted alone and set aside, on disk if there are many. The words are
then taken a range at a time, and each range's counts are added up, cut into groups and shuffled.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np
from scipy import sparse

from riemb.sampling.batches import Cooccurrences
from riemb.text.bags import Bags

# A word, some words that occur near it, and the logarithms of their counts. −1 is no word.
GROUP = np.dtype(
    [("word", "<i4"), ("near", "<i4", Cooccurrences.reach), ("log", "<f4", Cooccurrences.reach)]
)
_ENTRY = np.dtype([("row", "<i4"), ("column", "<i4"), ("count", "<f4")])
# How many pairs are held at once.
_PAIRS = 1 << 22


def count_pairs(texts: Bags, counts: np.ndarray, window: int, path: Path) -> None:
    """Write the groups. Two words k places apart in a text count 1 / k, for each of the two."""
    words = len(counts)
    # No word has more distinct neighbours than this.
    most = np.minimum(2 * window * counts, words).cumsum()
    marks = np.searchsorted(most, np.arange(0, most[-1], 2 * _PAIRS), side="right")
    bounds = np.unique([0, *marks, words])
    with tempfile.SpooledTemporaryFile(16 * _PAIRS, dir=str(path.parent)) as aside:
        places, written = [], 0
        for block in _counted_blocks(texts, words, window):
            places.append(written + block.indptr[bounds].astype(np.int64))
            found = block.tocoo()
            aside.write(np.rec.fromarrays([found.row, found.col, found.data], _ENTRY).data)
            written += block.nnz
        draw = np.random.default_rng(0)
        with path.open("wb") as file:
            for spans in (np.array(places)[:, [at, at + 1]] for at in range(len(bounds) - 1)):
                file.write(draw.permutation(_groups(_added(aside, spans, words))).data)


def _counted_blocks(texts: Bags, words: int, window: int) -> Iterator[sparse.csr_array]:
    total, size, bits = len(texts.tokens), max(1, _PAIRS // window), window.bit_length()
    for start in range(0, total, size):
        tokens = texts.tokens[start : start + size + window].astype(np.int64)
        own = np.arange(start, min(start + size, total))
        room = texts.offsets[np.searchsorted(texts.offsets, own, side="right")] - own
        parts = []
        for distance in range(1, window + 1):
            first = np.flatnonzero(room > distance)
            a, b = tokens[first], tokens[first + distance]
            parts.append((np.minimum(a, b) * words + np.maximum(a, b)) << bits | distance)
        # Sorting plain numbers is several times faster than any way to sort them with their counts.
        keys = np.sort(np.concatenate(parts))
        pairs = keys >> bits
        starts = np.flatnonzero(np.diff(pairs, prepend=-1))
        sums = np.add.reduceat(1 / (keys & (1 << bits) - 1), starts).astype(np.float32)
        rows, columns = (part.astype(np.int32) for part in np.divmod(pairs[starts], words))
        upper = sparse.csr_array((sums, (rows, columns)), (words, words))
        yield upper + upper.T


def _added(aside: IO[bytes], spans: np.ndarray, words: int) -> sparse.csr_array:
    """The sum of the entries in these `(first, last)` spans of the file."""
    total, held = sparse.csr_array((words, words), dtype=np.float32), []
    for number, (first, last) in enumerate(spans.tolist(), 1):
        aside.seek(first * _ENTRY.itemsize)
        held.append(np.frombuffer(aside.read((last - first) * _ENTRY.itemsize), _ENTRY))
        if number == len(spans) or sum(map(len, held)) >= _PAIRS:
            entries, held = np.concatenate(held), []
            places = entries["row"], entries["column"]
            total += sparse.csr_array((entries["count"], places), total.shape)
    return total


def _groups(counts: sparse.csr_array) -> np.ndarray:
    """Each row is dealt out among its groups, so that a group has common and rare words."""
    lengths = np.diff(counts.indptr)
    shares = -(-lengths // Cooccurrences.reach)
    groups = np.zeros(shares.sum(), GROUP)
    groups["word"], groups["near"] = np.repeat(np.arange(len(lengths)), shares), -1
    places = np.arange(counts.nnz) - np.repeat(counts.indptr[:-1], lengths)
    slot, group = np.divmod(places, np.repeat(shares, lengths))
    group += np.repeat(shares.cumsum() - shares, lengths)
    groups["near"][group, slot], groups["log"][group, slot] = counts.indices, np.log(counts.data)
    return groups
