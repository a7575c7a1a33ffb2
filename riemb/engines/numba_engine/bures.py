"""The Bures similarity in lanes, by the polar iteration of `engines/polar.py`."""

from typing import Any

from riemb.engines.numba_engine.simd.lanes import Lanes, inlined, maximum, spread, sqrt
from riemb.engines.numba_engine.simd.matrices import Matrix, block, local_lanes
from riemb.engines.polar import POLAR_STEPS

_TINY = 1e-30


@inlined
def _inner(a: Matrix, b: Matrix) -> Lanes:
    total = spread(0)
    for j in range(a.columns):
        for i in range(a.rows):
            total += a[i, j] * b[i, j]
    return total


@inlined
def _polar(polar: Matrix, original: Matrix) -> Lanes:
    """`bures` for an M with at least as many rows as columns."""
    rows, columns = original.rows, original.columns
    factor, row = local_lanes(columns, columns), local_lanes(columns, 1)
    inverse = 1 / maximum(sqrt(_inner(original, original)), _TINY)
    for j in range(columns):
        for i in range(rows):
            polar[i, j] = original[i, j] * inverse
    for linear, cubic in POLAR_STEPS:
        for j in range(columns):
            for k in range(j + 1):
                product = polar[0, k] * polar[0, j]
                for i in range(1, rows):
                    product += polar[i, k] * polar[i, j]
                factor[k, j] = factor[j, k] = product * cubic + (linear if k == j else 0.0)
        for i in range(rows):
            for j in range(columns):
                row[j] = polar[i, 0] * factor[0, j]
                for k in range(1, columns):
                    row[j] += polar[i, k] * factor[k, j]
            for j in range(columns):
                polar[i, j] = row[j]
    return _inner(polar, original)


@inlined
def bures(weights: Matrix, gram: Matrix, _: int) -> Lanes:
    """Write W, the polar factor of M, and return ⟨W, M⟩, the sum of M's singular values."""
    return _polar(weights, gram) if gram.rows >= gram.columns else _polar(weights.T, gram.T)


def after_means(means: int, rows: int, columns: int) -> Any:
    """`bures` for an M whose first columns are compared by their dot products."""
    down, across = rows - means, columns - means

    @inlined
    def similarity(weights: Matrix, gram: Matrix, _: int) -> Lanes:
        score = bures(
            block(weights, means, means, down, across), block(gram, means, means, down, across), 0
        )
        for j in range(columns):
            for i in range(rows):
                if min(i, j) < means:
                    weights[i, j] = 1.0 if i == j else 0.0
        for i in range(means):
            score += gram[i, i]
        return score

    return similarity if means else bures
