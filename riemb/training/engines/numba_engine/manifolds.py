"""Manifold plug-ins.

`descend(x, gradient, rate, cap)` is the whole SGD step on one row: project the gradient, cap
its norm, and retract x along −rate times it. It may overwrite the gradient.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from riemb.geometry.groups import ROTATION_RADIUS
from riemb.training.engines.numba_engine.lanes import inlined
from riemb.training.engines.numba_engine.matrices import Matrix, local_floats
from riemb.training.engines.numba_engine.products import (
    add_product,
    blend,
    gram,
    inner_products,
    set_product,
    squared_norm,
)


class ManifoldKernels(NamedTuple):
    project: Any
    descend: Any


@inlined
def capped(rate: float, cap: float, square: float) -> float:
    """The rate, lowered as if a gradient of squared norm `square` were cut to norm `cap`."""
    return rate * cap / math.sqrt(square) if square > cap * cap else rate


@inlined
def _project_on_sphere(x: Matrix, vector: Matrix) -> None:
    """v ← v − ⟨x,v⟩x."""
    blend(vector, 1, vector, -inner_products(x, vector)[1], x)


@inlined
def _descend_on_sphere(x: Matrix, gradient: Matrix, rate: float, cap: float) -> None:
    """x ← y / ‖y‖ with y = (1 + t⟨x,g⟩)x − tg, in two passes over the row."""
    # ⟨x,x⟩ is measured, not assumed, so that rounding and races never build up.
    xx, xg, gg = inner_products(x, gradient)
    step = np.float32(capped(rate, cap, gg - xg * xg))
    keep = np.float32(1) + step * xg
    length = math.sqrt(keep * (keep * xx - step * (xg + xg)) + step * step * gg)
    blend(x, keep / length, x, -step / length, gradient)


@inlined
def _project_on_grassmannian(x: Matrix, vector: Matrix) -> None:
    """V ← V − X XᵀV."""
    overlap = local_floats(x.columns, x.columns)
    gram(overlap, x, vector)
    for j in range(x.columns):
        for i in range(x.columns):
            overlap[i, j] = -overlap[i, j]
    add_product(vector, x, overlap)


@inlined
def _descend_on_grassmannian(x: Matrix, gradient: Matrix, rate: float, cap: float) -> None:
    """X ← Y R⁻¹ with Y = X − t(I − XXᵀ)G and RᵀR = YᵀY: Cholesky QR, which is Gram-Schmidt."""
    _project_on_grassmannian(x, gradient)
    moved = gradient
    blend(moved, 1, x, -capped(rate, cap, squared_norm(gradient)), gradient)

    products = local_floats(x.columns, x.columns)
    inverse = local_floats(x.columns, x.columns)
    gram(products, moved, moved)
    # Gram-Schmidt on the coefficients: column j of `inverse` gives basis vector j in terms of Y.
    for j in range(x.columns):
        inverse[j, j] = 1
        square = products[j, j]
        for earlier in range(j):
            overlap = inverse[0, earlier] * products[0, j]
            for i in range(1, earlier + 1):
                overlap += inverse[i, earlier] * products[i, j]
            square -= overlap * overlap
            for i in range(earlier + 1):
                inverse[i, j] -= overlap * inverse[i, earlier]
        length = math.sqrt(square)
        for i in range(j + 1):
            inverse[i, j] /= length
    set_product(x, moved, inverse)


@inlined
def _project_in_algebra(x: Matrix, vector: Matrix) -> None:
    """Every vector is tangent."""


@inlined
def _descend_in_algebra(x: Matrix, gradient: Matrix, rate: float, cap: float) -> None:
    blend(x, 1, x, -capped(rate, cap, squared_norm(gradient)), gradient)


@inlined
def _descend_in_ball(x: Matrix, gradient: Matrix, rate: float, cap: float) -> None:
    """x ← x − tg, then back into the ball where the logarithm is principal."""
    xx, xg, gg = inner_products(x, gradient)
    step = capped(rate, cap, gg)
    scale = capped(1.0, ROTATION_RADIUS, xx + step * (step * gg - 2 * xg))
    blend(x, scale, x, -step * scale, gradient)


_SPHERE = ManifoldKernels(_project_on_sphere, _descend_on_sphere)
_GRASSMANNIAN = ManifoldKernels(_project_on_grassmannian, _descend_on_grassmannian)
MANIFOLDS = {
    "unit_norm": _SPHERE,
    "orthonormal": _GRASSMANNIAN,
    "flat": ManifoldKernels(_project_in_algebra, _descend_in_algebra),
    "ball": ManifoldKernels(_project_in_algebra, _descend_in_ball),
}


def manifold_kernels(step: str, rank: int) -> ManifoldKernels:
    kernels = MANIFOLDS[step]
    # A line takes the same step as a unit vector, and that form is faster.
    return _SPHERE if kernels is _GRASSMANNIAN and rank == 1 else kernels
