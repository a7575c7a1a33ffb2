"""Manifold plug-ins: `project(x, v)` onto the tangent space at x, and `retract(x + v)`."""

import triton
import triton.language as tl

from riemb.engines.triton_engine.columns import (
    Columns,
    add_scaled,
    dot,
    gram,
    inner,
    scale,
    times_transposed,
)
from riemb.geometry.groups import ROTATION_RADIUS

_RADIUS = tl.constexpr(ROTATION_RADIUS)


@triton.jit
def _project_on_sphere(x: Columns, vector: Columns) -> Columns:
    """v − ⟨x,v⟩x."""
    return add_scaled(vector, -inner(x, vector), x)


@triton.jit
def _normalize(moved: Columns) -> Columns:
    return scale(moved, 1 / tl.sqrt(inner(moved, moved)))


@triton.jit
def _project_on_grassmannian(x: Columns, vector: Columns) -> Columns:
    """V − X XᵀV."""
    return add_scaled(vector, -1.0, times_transposed(x, gram(vector, x)))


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
def _project_in_algebra(x: Columns, vector: Columns) -> Columns:
    return vector


@triton.jit
def _stay(moved: Columns) -> Columns:
    return moved


@triton.jit
def _return_to_ball(moved: Columns) -> Columns:
    """Back to where the logarithm of a rotation is principal."""
    return scale(moved, _RADIUS / tl.maximum(tl.sqrt(inner(moved, moved)), _RADIUS))


MANIFOLDS = {
    "unit_norm": (_project_on_sphere, _normalize),
    "orthonormal": (_project_on_grassmannian, _gram_schmidt),
    "flat": (_project_in_algebra, _stay),
    "ball": (_project_in_algebra, _return_to_ball),
}
