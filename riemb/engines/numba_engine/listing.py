"""Finds the words that a step touches more than once."""

from typing import Any

import numpy as np

from riemb.engines.numba_engine.simd.lanes import inlined
from riemb.engines.numba_engine.simd.matrices import Matrix

HASH_ENTRIES = 1024


@inlined
def list_candidates(words: Any, draws: Matrix, centre: int, negatives: Any, at: int) -> float:
    """Fill in the candidates and their `draws` (see `pair_losses.py`); return how many count."""
    words[0] = centre
    counted = 0
    for k in range(1, draws.rows):
        word = words[k] = negatives[k - 1, np.uint64(at)]
        first = k
        for earlier in range(k - 1, -1, -1):
            first = earlier if words[earlier] == word else first
        draws[k, 0], draws[k, 1] = 0, first
        draws[first, 0] += 1
        counted += first > 0
    return counted


@inlined
def find_repeats(rows: Any, count: int) -> None:
    """For the first `count` of some `scratch.Rows`, fill in `firsts` and `repeats`."""
    for place in range(count):
        word = rows.words[np.uint64(place)]
        # The table has the first place of each hash. It is never cleared, so it may be stale.
        key = word & HASH_ENTRIES - 1
        first = min(place, rows.place_by_hash[np.uint64(key)])
        first = first if rows.words[np.uint64(first)] & HASH_ENTRIES - 1 == key else place
        rows.place_by_hash[np.uint64(key)] = first
        while rows.words[np.uint64(first)] != word:
            first += 1
        rows.firsts[np.uint64(place)], rows.repeats[np.uint64(place)] = first, 0
        rows.repeats[np.uint64(first)] += 1
