"""Row plug-ins: how a word's point is got from a table, and how a step gets back to the table.

`fetch(table, word, store, slot)` gives the point, and `again` with the same arguments gives it once
more. A plain row is used where it lies. A point that is pooled from pieces lies in row `slot` of
`store`. `step` is as in `optimizers.py`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from riemb.engines.numba_engine.manifolds import capped, manifold_kernels
from riemb.engines.numba_engine.optimizers import OPTIMIZERS, Table
from riemb.engines.numba_engine.simd.lanes import inlined
from riemb.engines.numba_engine.simd.matrices import Matrix, local_floats, prefetch, row_of
from riemb.engines.numba_engine.simd.products import blend, clear, squared_norm


class RowKernels(NamedTuple):
    prefetch: Any
    fetch: Any
    again: Any
    step: Any


def row_kernels(step: str, height: int, rank: int, optimizer: str, from_pieces: bool) -> RowKernels:
    manifold = manifold_kernels(step, rank)
    if from_pieces:
        return _from_pieces(manifold.project, manifold.descend, height, rank)

    @inlined
    def ahead(table: Table, word: int) -> None:
        prefetch(row_of(table.points, word, height, rank, height))

    @inlined
    def fetch(table: Table, word: int, store: np.ndarray, slot: int) -> Matrix:
        return row_of(table.points, word, height, rank, height)

    return RowKernels(ahead, fetch, fetch, OPTIMIZERS[optimizer](manifold))


def _from_pieces(project: Any, descend: Any, height: int, rank: int) -> RowKernels:
    """The pieces lie in a flat space and take plain SGD steps, whose order does not matter."""

    @inlined
    def ahead(table: Table, word: int) -> None:
        for piece in table.pieces[word]:
            if piece < 0:
                break
            prefetch(row_of(table.points, piece, height, rank, height))

    @inlined
    def again(table: Table, word: int, store: np.ndarray, slot: int) -> Matrix:
        return row_of(store, slot, height, rank, height)

    @inlined
    def fetch(table: Table, word: int, store: np.ndarray, slot: int) -> Matrix:
        point, count = again(table, word, store, slot), 0
        clear(point)
        for piece in table.pieces[word]:
            if piece < 0:
                break
            blend(point, 1, point, 1, row_of(table.points, piece, height, rank, height))
            count += 1
        blend(point, 1 / count, point, 0, point)
        # A step of length 0 projects onto the manifold.
        descend(point, local_floats(height, rank), 0.0, math.inf)
        return point

    @inlined
    def step(table: Table, word: int, x: Matrix, gradient: Matrix, rate: float, cap: float) -> None:
        project(x, gradient)
        length = capped(rate, cap, squared_norm(gradient))
        for piece in table.pieces[word]:
            if piece < 0:
                break
            row = row_of(table.points, piece, height, rank, height)
            blend(row, 1, row, -length, gradient)

    return RowKernels(ahead, fetch, again, step)


@inlined
def no_step(table: Table, word: int, x: Matrix, gradient: Matrix, rate: float, cap: float) -> None:
    """For the mean of a window, whose gradient the kernel hands on to its rows."""
