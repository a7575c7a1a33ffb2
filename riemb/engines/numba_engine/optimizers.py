"""Optimizer plug-ins, with the formulas of `engines/optimizer_state.py`.

Each makes the three parts of a step, as `manifolds.py` describes them:
`begin(table, index, x, gradient, notes, lr, clip)`, `solve(notes, lr, clip)` and
`finish(table, index, x, gradient, notes)`. `x` is row `index` of the table. An optimizer may use
the two rows of `notes` below the manifold's.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from riemb.engines.numba_engine.manifolds import ManifoldKernels, clipped, clipped_lanes
from riemb.engines.numba_engine.simd.lanes import inlined, maximum, skip, sqrt
from riemb.engines.numba_engine.simd.matrices import Matrix, row_of
from riemb.engines.numba_engine.simd.products import blend, squared_norm
from riemb.engines.optimizer_state import ADAM_BETAS, ADAM_EPSILON


class Buffers(NamedTuple):
    """A table's memory, with the optimizers' state, which is empty where it is not used."""

    points: np.ndarray  # (rows, width) float32
    momentum: np.ndarray  # (rows, width) float32
    square: np.ndarray  # (rows,) float32
    steps: np.ndarray  # (rows,) int64
    pieces: np.ndarray  # (words, ·) int32, with subwords: each word's rows, and then −1
    gradients: np.ndarray  # (rows, width) float32, where the kernel only sums them
    marks: np.ndarray  # (rows,) int8: the rows that it has added to


def _sgd(manifold: ManifoldKernels) -> tuple[Any, Any, Any]:
    _, survey, square, retract, move, *_ = manifold

    @inlined
    def begin(
        table: Buffers,
        index: int,
        x: Matrix,
        gradient: Matrix,
        notes: Matrix,
        lr: float,
        clip: float,
    ) -> None:
        survey(notes, x, gradient)

    @inlined
    def solve(notes: Matrix, lr: float, clip: float) -> None:
        retract(notes, clipped_lanes(lr, clip, square(notes)))

    @inlined
    def finish(table: Buffers, index: int, x: Matrix, gradient: Matrix, notes: Matrix) -> None:
        move(notes, x, gradient)

    return begin, solve, finish


def _adagrad(manifold: ManifoldKernels) -> tuple[Any, Any, Any]:
    before, survey, square, retract, move, *_ = manifold
    after = before + 1

    @inlined
    def begin(
        table: Buffers,
        index: int,
        x: Matrix,
        gradient: Matrix,
        notes: Matrix,
        lr: float,
        clip: float,
    ) -> None:
        notes[before] = table.square[np.uint64(index)]
        survey(notes, x, gradient)

    @inlined
    def solve(notes: Matrix, lr: float, clip: float) -> None:
        norm_square = maximum(square(notes), 0)
        cut = clipped_lanes(1.0, clip, norm_square)
        notes[after] = notes[before] + cut * cut * norm_square
        retract(notes, lr * cut / sqrt(1 + notes[after]))

    @inlined
    def finish(table: Buffers, index: int, x: Matrix, gradient: Matrix, notes: Matrix) -> None:
        table.square[np.uint64(index)] = notes[after]
        move(notes, x, gradient)

    return begin, solve, finish


def _adam(manifold: ManifoldKernels) -> tuple[Any, Any, Any]:
    length, survey, _, retract, move, project, _ = manifold
    first, second = ADAM_BETAS
    # 1 − βⁿ, up to the n where it is 1 in float32.
    counts = np.arange(17_000)
    first_bias, second_bias = ((1 - beta**counts).astype(np.float32) for beta in ADAM_BETAS)

    @inlined
    def begin(
        table: Buffers,
        index: int,
        x: Matrix,
        gradient: Matrix,
        notes: Matrix,
        lr: float,
        clip: float,
    ) -> None:
        project(x, gradient)
        norm_square, notes[length] = squared_norm(gradient), 0
        if norm_square == 0:
            return
        cut = clipped(1.0, clip, norm_square)
        momentum = row_of(table.momentum, index, x.rows, x.columns, x.rows)
        blend(momentum, first, momentum, (1 - first) * cut, gradient)
        square = second * table.square[index] + (1 - second) * cut * cut * norm_square
        steps = table.steps[index] + 1
        table.square[index] = square
        table.steps[index] = steps

        steps = min(steps, len(first_bias) - 1)
        spread = math.sqrt(square / second_bias[steps]) + ADAM_EPSILON
        notes[length] = lr / (first_bias[steps] * spread)
        # Another thread may change the momentum between the survey and the move.
        blend(gradient, 1, momentum, 0, momentum)
        survey(notes, x, gradient)

    @inlined
    def solve(notes: Matrix, lr: float, clip: float) -> None:
        retract(notes, notes[length])

    @inlined
    def finish(table: Buffers, index: int, x: Matrix, gradient: Matrix, notes: Matrix) -> None:
        if notes[length] != 0:
            move(notes, x, gradient)
            project(x, row_of(table.momentum, index, x.rows, x.columns, x.rows))

    return begin, solve, finish


def _sum(manifold: ManifoldKernels) -> tuple[Any, Any, Any]:
    """In place of a step, the gradient is added to the row's sum."""

    @inlined
    def begin(
        table: Buffers,
        index: int,
        x: Matrix,
        gradient: Matrix,
        notes: Matrix,
        lr: float,
        clip: float,
    ) -> None:
        total = row_of(table.gradients, index, x.rows, x.columns, x.rows)
        blend(total, 1, total, 1, gradient)
        # A needless write would take the cache line from the other threads.
        if table.marks[np.uint64(index)] == 0:
            table.marks[np.uint64(index)] = 1

    return begin, skip, skip


OPTIMIZERS = {"sum": _sum, "sgd": _sgd, "adam": _adam, "adagrad": _adagrad}
