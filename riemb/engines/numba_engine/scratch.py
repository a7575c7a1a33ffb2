"""One thread's working memory for the kernel."""

import math
from typing import NamedTuple

import numpy as np

from riemb.engines.numba_engine.listing import HASH_ENTRIES
from riemb.engines.numba_engine.plug_ins import plug_ins
from riemb.engines.numba_engine.simd.lanes import WIDTH
from riemb.engines.numba_engine.simd.matrices import CACHE_LINE_FLOATS
from riemb.engines.numba_engine.specialization import Specialization


class Rows(NamedTuple):
    """A centre word's candidates, or a span's contexts, by their places."""

    words: np.ndarray
    firsts: np.ndarray  # the first place that has the same word; it collects the word's gradient
    repeats: np.ndarray  # how many places have this one as their first
    has_gradient: np.ndarray
    listed: np.ndarray  # the places that are being scored, or stepped
    place_by_hash: np.ndarray
    gradients: np.ndarray
    points: np.ndarray  # of words that are pooled from pieces

    @classmethod
    def allocate(cls, shape: Specialization, places: int) -> "Rows":
        return cls(
            words=np.zeros(places, np.int64),
            firsts=np.zeros(places, np.int64),
            repeats=np.zeros(places, np.int64),
            has_gradient=np.zeros(places, np.int64),
            listed=np.zeros(places, np.int64),
            place_by_hash=np.zeros(HASH_ENTRIES, np.int32),
            gradients=_aligned(places, shape.rank * shape.stride),
            points=np.zeros((places, shape.height * shape.rank), np.float32),
        )


class Scratch(NamedTuple):
    candidates: Rows
    contexts: Rows  # the last is the document
    copies: np.ndarray  # the candidates, side by side
    window_grams: np.ndarray  # the `grams` and the `weights` of `contexts.py`
    document_grams: np.ndarray
    shared: np.ndarray  # the document's gradient or, in a pooled recipe, the mean's
    mean: np.ndarray
    reach: int

    @classmethod
    def allocate(cls, shape: Specialization, reach: int) -> "Scratch":
        parts = plug_ins(shape)
        return cls(
            candidates=Rows.allocate(shape, shape.candidates),
            contexts=Rows.allocate(shape, shape.span + 2 * reach + WIDTH),
            copies=_aligned(shape.candidates, shape.rank * shape.stride),
            window_grams=_aligned(2, math.prod(parts.window.gram_shape) * WIDTH),
            document_grams=_aligned(2, math.prod(parts.document.gram_shape) * WIDTH),
            shared=_aligned(shape.document_rank, shape.stride),
            mean=_aligned(shape.rank, shape.height),
            reach=reach,
        )


def _aligned(rows: int, floats: int) -> np.ndarray:
    memory = np.zeros(rows * floats + CACHE_LINE_FLOATS, np.float32)
    first = -memory.ctypes.data // 4 % CACHE_LINE_FLOATS
    return memory[first : first + rows * floats].reshape(rows, floats)
