"""Lists the distinct rows that one step touches."""

from typing import Any

import numpy as np

from riemb.engines.numba_engine.simd.lanes import WIDTH, inlined
from riemb.engines.numba_engine.simd.matrices import Matrix


@inlined
def list_candidates(words: Any, draws: Matrix, centre: int, negatives: Any, at: int) -> float:
    """Fill in the candidates and their `draws` (see `pair_losses.py`); return how many count."""
    words[0] = centre
    counted = 0
    for k in range(1, draws.rows):
        words[k] = negatives[k - 1, at]
        first = k
        for earlier in range(k - 1, -1, -1):
            first = earlier if words[earlier] == words[k] else first
        draws[k, 0], draws[k, 1] = 0, first
        draws[first, 0] += 1
        counted += first > 0
    return counted


@inlined
def list_window(
    words: Any, offset: int, repeats: Matrix, tokens: Any, first: int, centre: int, last: int
) -> int:
    """Put the window's distinct words after `offset`, with their counts; return how many."""
    count = 0
    seen = 0  # a one-word Bloom filter that spares most words the search
    for place in range(first, last):
        word = tokens[np.uint64(place + (place >= centre))]
        bit = 1 << (word & 63)
        slot = count
        if seen & bit:
            slot = 0
            while slot < count and words[np.uint64(offset + slot)] != word:
                slot += 1
        seen |= bit
        if slot == count:
            words[np.uint64(offset + count)] = word
            repeats[count] = 1
            count += 1
        else:
            repeats[slot] += 1
    for lane in range(WIDTH + 1):
        repeats[count + lane] = 0
    return count
