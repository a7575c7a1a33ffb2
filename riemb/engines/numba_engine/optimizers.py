"""Optimizer plug-ins: each makes `step(table, index, x, gradient, rate, cap)` for a manifold.

`x` is row `index` of the table. The formulas are those of `engines/row_optimizers.py`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from riemb.engines.numba_engine.manifolds import ManifoldKernels, capped
from riemb.engines.numba_engine.simd.lanes import inlined
from riemb.engines.numba_engine.simd.matrices import Matrix, row_of
from riemb.engines.numba_engine.simd.products import blend, copy, squared_norm
from riemb.engines.row_optimizers import ADAM_BETAS, ADAM_EPSILON


class Table(NamedTuple):
    """A table's memory, with the optimizers' state, which is empty where it is not used."""

    points: np.ndarray  # (rows, width) float32
    momentum: np.ndarray  # (rows, width) float32
    square: np.ndarray  # (rows,) float32
    steps: np.ndarray  # (rows,) int64
    pieces: np.ndarray  # (words, ·) int32, with subwords: each word's rows, and then −1


def _sgd(manifold: ManifoldKernels) -> Any:
    descend = manifold.descend

    @inlined
    def step(
        table: Table, index: int, x: Matrix, gradient: Matrix, rate: float, cap: float
    ) -> None:
        descend(x, gradient, rate, cap)

    return step


def _adam(manifold: ManifoldKernels) -> Any:
    project, descend = manifold.project, manifold.descend
    first, second = ADAM_BETAS
    # 1 − βⁿ, up to the n where it is 1 in float32.
    counts = np.arange(17_000)
    first_bias, second_bias = ((1 - beta**counts).astype(np.float32) for beta in ADAM_BETAS)

    @inlined
    def step(
        table: Table, index: int, x: Matrix, gradient: Matrix, rate: float, cap: float
    ) -> None:
        project(x, gradient)
        norm_square = squared_norm(gradient)
        if norm_square == 0:
            return
        cut = capped(1.0, cap, norm_square)
        momentum = row_of(table.momentum, index, x.rows, x.columns, x.rows)
        blend(momentum, first, momentum, (1 - first) * cut, gradient)
        square = second * table.square[index] + (1 - second) * cut * cut * norm_square
        steps = table.steps[index] + 1
        table.square[index] = square
        table.steps[index] = steps

        steps = min(steps, len(first_bias) - 1)
        spread = math.sqrt(square / second_bias[steps]) + ADAM_EPSILON
        copy(gradient, momentum)
        descend(x, gradient, rate / (first_bias[steps] * spread), math.inf)
        project(x, momentum)

    return step


def _adagrad(manifold: ManifoldKernels) -> Any:
    measure, advance = manifold.measure, manifold.advance

    @inlined
    def step(
        table: Table, index: int, x: Matrix, gradient: Matrix, rate: float, cap: float
    ) -> None:
        norm_square, products = measure(x, gradient)
        cut = capped(1.0, cap, norm_square)
        square = np.float32(table.square[np.uint64(index)] + cut * cut * norm_square)
        table.square[np.uint64(index)] = square
        advance(x, gradient, products, np.float32(rate * cut) / np.sqrt(np.float32(1) + square))

    return step


OPTIMIZERS = {"sgd": _sgd, "adam": _adam, "adagrad": _adagrad}
