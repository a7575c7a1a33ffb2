"""The draws of `windows.py`, bit for bit, in one compiled pass. The numba engine uses it."""

from typing import Any

import numpy as np
from numba import njit

from riemb.runtime.compiling import compiled
from riemb.sampling.keyed import GOLDEN, MULTIPLIERS, UNIT

_FIRST, _SECOND = MULTIPLIERS
_inlined = njit(inline="always")


@_inlined
def _mix(bits: Any) -> Any:
    # Signed numbers must not overflow, so the products are unsigned.
    bits = np.int64(np.uint64(bits ^ bits >> 30) * np.uint64(_FIRST))
    bits = np.int64(np.uint64(bits ^ bits >> 30) * np.uint64(_SECOND))
    return bits ^ bits >> 31


@_inlined
def _stream(key: int, number: int) -> int:
    return _mix(np.int64(np.uint64(key) + np.uint64(number) * np.uint64(GOLDEN)))


@compiled
def keep(corpus: Any, segments: Any, keys: Any, survival: Any, reach: int, out: Any) -> Any:
    """Fill in the tokens that survive, and return how many.

    `segments` is `Sampler._describe`'s. The rows of `out` are the batch's first four, and the bits.
    """
    count = np.uint64(0)
    for segment in range(len(keys)):
        start, first, position = count, segments[1, segment], segments[2, segment]
        for at in range(segments[3, segment]):
            token, bits = corpus[np.uint64(first + at)], _stream(keys[segment], position + at)
            out[0, count], out[4, count] = token, bits
            count += np.uint64(bits & UNIT - 1 < survival[np.uint64(token)])
        length = np.int64(count - start)
        for at in range(length):
            place = start + np.uint64(at)
            own = ((out[4, place] >> 31) * reach >> 32) + 1
            out[1, place], out[2, place] = segments[0, segment], min(at, own)
            out[3, place] = min(length - 1 - at, own)
    return np.int64(count)


@compiled
def draw_negatives(bits: Any, noise: Any, out: Any) -> None:
    for stream in range(out.shape[0]):
        for at in range(len(bits)):
            out[stream, at] = _stream(bits[at], stream + 1)
        for at in range(len(bits)):
            own = out[stream, at]
            column = (own >> 31) * len(noise) >> 32
            entry = noise[np.uint64(column)]
            alias = entry & UNIT - 1
            out[stream, at] = alias + (column - alias & (own & UNIT - 1) - (entry >> 31) >> 63)
