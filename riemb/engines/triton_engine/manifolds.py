"""Each manifold's `project` and `retract`, chosen at compile time by `shape[3]`.

In Poincaré's ball, a tangent vector is held at its length in the metric, not at the one that it has
in the coordinates.
"""

import triton
import triton.language as tl

from riemb.engines.triton_engine.columns import (
    Columns,
    Scalar,
    Tile,
    add_scaled,
    add_times_transposed,
    dot,
    inner,
    is_last,
    scale,
)
from riemb.engines.triton_engine.grams import gram
from riemb.geometry.gaussian import MEAN_RADIUS, SPREAD_BOUND
from riemb.geometry.groups import ROTATION_RADIUS
from riemb.geometry.poincare import POINCARE_RADIUS

STEPS = ("unit_norm", "orthonormal", "flat", "ball", "bounded_mean", "poincare")
_UNIT_NORM, _ORTHONORMAL, _FLAT, _BALL, _BOUNDED_MEAN, _POINCARE = map(tl.constexpr, range(6))
_ROTATION_RADIUS, _MEAN_RADIUS = tl.constexpr(ROTATION_RADIUS), tl.constexpr(MEAN_RADIUS)
_POINCARE_RADIUS, _SPREAD_BOUND = tl.constexpr(POINCARE_RADIUS), tl.constexpr(SPREAD_BOUND)


@triton.jit
def _gram_schmidt(moved: Columns) -> Columns:
    basis: Columns = ()
    for j in tl.static_range(len(moved)):
        column = moved[j]
        for earlier in tl.static_range(j):
            column = column - dot(basis[earlier], column) * basis[earlier]
        basis = basis + (column * (1 / tl.sqrt(dot(column, column))),)
    return basis


@triton.jit
def _square_above_last(vector: Tile, shape: tl.constexpr) -> Scalar:
    return tl.sum(tl.where(is_last(shape), 0.0, vector * vector))


@triton.jit
def _by_the_metric(x: Columns, vector: Columns, shape: tl.constexpr) -> Columns:
    """v / λ in Poincaré's ball; the bias stays as it is."""
    return scale(vector, tl.where(is_last(shape), 1.0, (1 - _square_above_last(x[0], shape)) / 2))


@triton.jit
def _within(radius: tl.constexpr, moved: Columns, shape: tl.constexpr) -> Columns:
    length = tl.sqrt(_square_above_last(moved[0], shape))
    return scale(moved, tl.where(is_last(shape), 1.0, radius / tl.maximum(length, radius)))


@triton.jit
def project(x: Columns, vector: Columns, shape: tl.constexpr) -> Columns:
    """From a gradient to the Riemannian one."""
    if shape[3] == _UNIT_NORM:
        vector = add_scaled(vector, -inner(x, vector), x)
    elif shape[3] == _ORTHONORMAL:
        overlaps = [scale(row, -1.0) for row in gram(vector, x, shape)]
        vector = add_times_transposed(vector, x, overlaps, len(x))
    elif shape[3] == _POINCARE:
        vector = _by_the_metric(x, vector, shape)
    return vector


@triton.jit
def retract(x: Columns, length: Scalar, vector: Columns, shape: tl.constexpr) -> Columns:
    """x + length · v, back on the manifold."""
    if shape[3] == _POINCARE:
        vector = _by_the_metric(x, vector, shape)
    moved = add_scaled(x, length, vector)
    if shape[3] == _UNIT_NORM:
        moved = scale(moved, 1 / tl.sqrt(inner(moved, moved)))
    elif shape[3] == _ORTHONORMAL:
        moved = _gram_schmidt(moved)
    elif shape[3] == _BALL:
        norm = tl.sqrt(inner(moved, moved))
        moved = scale(moved, _ROTATION_RADIUS / tl.maximum(norm, _ROTATION_RADIUS))
    elif shape[3] == _BOUNDED_MEAN:
        bounded = tl.minimum(tl.maximum(moved[0], -_SPREAD_BOUND), _SPREAD_BOUND)
        moved = (tl.where(is_last(shape), bounded, _within(_MEAN_RADIUS, moved, shape)[0]),)
    elif shape[3] == _POINCARE:
        moved = _within(_POINCARE_RADIUS, moved, shape)
    return moved
