"""Row plug-ins: how a word's point is got from a table, and how a step gets back to the table.

`find(table, word)` has the processor look up a row's pages, which takes long but can be done for
many rows at once, and `prefetch` has it load the row.

`fetch(table, word, store, slot)` gives the point, and `again` with the same arguments gives it once
more. A plain row is used where it lies. A point that is pooled from pieces lies in row `slot` of
`store`. The three parts of a step are as in `optimizers.py`.
"""

from typing import Any, NamedTuple

import numpy as np

from riemb.engines.numba_engine.manifolds import ManifoldKernels, clipped, manifold_kernels
from riemb.engines.numba_engine.optimizers import OPTIMIZERS, Buffers
from riemb.engines.numba_engine.simd.lanes import inlined, skip, spread
from riemb.engines.numba_engine.simd.matrices import (
    Matrix,
    block,
    lane_of,
    local_floats,
    local_lanes,
    prefetch,
    row_of,
)
from riemb.engines.numba_engine.simd.products import blend, clear, squared_norm


class RowKernels(NamedTuple):
    find: Any
    prefetch: Any
    fetch: Any
    again: Any
    note_rows: int
    begin: Any
    solve: Any
    finish: Any


def row_kernels(step: str, height: int, rank: int, optimizer: str, from_pieces: bool) -> RowKernels:
    manifold, sums = manifold_kernels(step, rank), optimizer == "sum"
    if from_pieces:
        return _from_pieces(manifold, height, rank)

    @inlined
    def find(table: Buffers, word: int) -> None:
        row = row_of(table.points, word, height, rank, height)
        prefetch(block(row, 0, 0, 1, 1))
        prefetch(block(row, height - 1, rank - 1, 1, 1))

    @inlined
    def ahead(table: Buffers, word: int) -> None:
        prefetch(row_of(table.points, word, height, rank, height))
        if sums:
            prefetch(row_of(table.gradients, word, height, rank, height))

    @inlined
    def fetch(table: Buffers, word: int, store: np.ndarray, slot: int) -> Matrix:
        return row_of(table.points, word, height, rank, height)

    return RowKernels(
        find, ahead, fetch, fetch, manifold.note_rows + 2, *OPTIMIZERS[optimizer](manifold)
    )


def _from_pieces(manifold: ManifoldKernels, height: int, rank: int) -> RowKernels:
    """The pieces lie in a flat space and take plain SGD steps, whose order does not matter."""
    note_rows, survey, _, retract, move, project, _ = manifold

    @inlined
    def ahead(table: Buffers, word: int) -> None:
        for piece in table.pieces[word]:
            if piece < 0:
                break
            prefetch(row_of(table.points, piece, height, rank, height))

    @inlined
    def again(table: Buffers, word: int, store: np.ndarray, slot: int) -> Matrix:
        return row_of(store, slot, height, rank, height)

    @inlined
    def fetch(table: Buffers, word: int, store: np.ndarray, slot: int) -> Matrix:
        point, count = again(table, word, store, slot), 0
        clear(point)
        for piece in table.pieces[word]:
            if piece < 0:
                break
            blend(point, 1, point, 1, row_of(table.points, piece, height, rank, height))
            count += 1
        blend(point, 1 / count, point, 0, point)
        # A step of length 0 projects onto the manifold.
        notes, nothing = local_lanes(note_rows, rank), local_floats(height, rank)
        survey(lane_of(notes, 0), point, nothing)
        retract(notes, spread(0))
        move(lane_of(notes, 0), point, nothing)
        return point

    @inlined
    def begin(
        table: Buffers,
        word: int,
        x: Matrix,
        gradient: Matrix,
        notes: Matrix,
        lr: float,
        clip: float,
    ) -> None:
        project(x, gradient)
        length = clipped(lr, clip, squared_norm(gradient))
        for piece in table.pieces[word]:
            if piece < 0:
                break
            row = row_of(table.points, piece, height, rank, height)
            blend(row, 1, row, -length, gradient)

    return RowKernels(skip, ahead, fetch, again, 1, begin, skip, skip)
