"""Manifold plug-ins.

`descend(x, gradient, rate, cap)` is the whole SGD step on one row: project the gradient, cap
its norm, and retract x along −rate times it. It may overwrite the gradient.

`measure(x, gradient)` gives the squared norm of the Riemannian gradient, and three dot products.
With those, `advance(x, gradient, products, length)` takes the same step at a rate of any length.

Where that step is x ← αx + βg, `mixture(xx, xg, gg, rate, cap)` gives α and β from the three inner
products of x and g, for eight rows at once.
"""

import math
from typing import Any, NamedTuple

from riemb.engines.numba_engine.simd.lanes import (
    Lanes,
    inlined,
    maximum,
    nonzero_bits,
    spread,
    sqrt,
)
from riemb.engines.numba_engine.simd.matrices import Matrix, local_floats
from riemb.engines.numba_engine.simd.products import (
    add_product,
    blend,
    gram,
    inner_products,
    set_product,
    squared_norm,
)
from riemb.geometry.gaussian import MEAN_RADIUS, SPREAD_BOUND
from riemb.geometry.groups import ROTATION_RADIUS
from riemb.geometry.poincare import POINCARE_RADIUS


class ManifoldKernels(NamedTuple):
    project: Any
    descend: Any
    measure: Any
    advance: Any
    mixture: Any = None


@inlined
def capped(rate: float, cap: float, square: float) -> float:
    """The rate, lowered as if a gradient of squared norm `square` were cut to norm `cap`."""
    return rate * cap / math.sqrt(square) if square > cap * cap else rate


@inlined
def _capped_lanes(rate: float, cap: float, square: Lanes) -> Lanes:
    if nonzero_bits(square > cap * cap):  # seldom, which spares a root and a division
        return rate * cap / sqrt(maximum(square, cap * cap))
    return spread(rate)


def _descending(project: Any, descend: Any, mixture: Any = None) -> ManifoldKernels:
    @inlined
    def measure(x: Matrix, gradient: Matrix) -> tuple[float, float]:
        project(x, gradient)
        return squared_norm(gradient), 0.0

    @inlined
    def advance(x: Matrix, gradient: Matrix, _: float, length: float) -> None:
        descend(x, gradient, length, math.inf)

    return ManifoldKernels(project, descend, measure, advance, mixture)


def _mixing(project: Any, mixture: Any) -> ManifoldKernels:
    @inlined
    def descend(x: Matrix, gradient: Matrix, rate: float, cap: float) -> None:
        # ⟨x,x⟩ is measured, not assumed, so that rounding and races never build up.
        xx, xg, gg = inner_products(x, gradient)
        alpha, beta = mixture(spread(xx), spread(xg), spread(gg), rate, cap)
        blend(x, alpha, x, beta, gradient)

    return _descending(project, descend, mixture)


@inlined
def _project_on_sphere(x: Matrix, vector: Matrix) -> None:
    """v ← v − ⟨x,v⟩x."""
    blend(vector, 1, vector, -inner_products(x, vector)[1], x)


@inlined
def _mix_on_sphere(xx: Lanes, xg: Lanes, gg: Lanes, rate: float, cap: float) -> tuple[Lanes, Lanes]:
    """x ← y / ‖y‖ with y = (1 + t⟨x,g⟩)x − tg."""
    step = _capped_lanes(rate, cap, gg - xg * xg)
    keep = 1 + step * xg
    length = sqrt(keep * (keep * xx - step * (xg + xg)) + step * step * gg)
    return keep / length, (0 - step) / length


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
def _mix_in_algebra(
    xx: Lanes, xg: Lanes, gg: Lanes, rate: float, cap: float
) -> tuple[Lanes, Lanes]:
    return spread(1), 0 - _capped_lanes(rate, cap, gg)


@inlined
def _mix_in_ball(xx: Lanes, xg: Lanes, gg: Lanes, rate: float, cap: float) -> tuple[Lanes, Lanes]:
    """x ← x − tg, then back into the ball where the logarithm is principal."""
    step = _capped_lanes(rate, cap, gg)
    scale = _capped_lanes(1.0, ROTATION_RADIUS, xx + step * (step * gg - 2 * xg))
    return scale, 0 - step * scale


@inlined
def _add(x: Matrix, gradient: Matrix, _: float, length: float) -> None:
    blend(x, 1, x, -length, gradient)


def _ball_and_free_number(radius: float, bound: float, hyperbolic: bool) -> ManifoldKernels:
    """A vector that stays in a ball, with a last entry that is no part of it."""

    @inlined
    def measure(x: Matrix, gradient: Matrix) -> tuple[float, Any]:
        own, slope = x[x.rows - 1], gradient[x.rows - 1]
        xx, xg, gg = inner_products(x, gradient)
        xx, xg, gg = xx - own * own, xg - own * slope, max(gg - slope * slope, 0)
        metric = (1 - xx) * (1 - xx) / 4 if hyperbolic else 1.0
        return metric * gg + slope * slope, (xx, xg, gg, metric)

    @inlined
    def advance(x: Matrix, gradient: Matrix, products: Any, length: float) -> None:
        xx, xg, gg, metric = products
        own, step = x[x.rows - 1] - length * gradient[x.rows - 1], length * metric
        scale = capped(1.0, radius, xx + step * (step * gg - 2 * xg))
        blend(x, scale, x, -step * scale, gradient)
        x[x.rows - 1] = min(max(own, -bound), bound)

    @inlined
    def descend(x: Matrix, gradient: Matrix, rate: float, cap: float) -> None:
        square, products = measure(x, gradient)
        advance(x, gradient, products, capped(rate, cap, square))

    return ManifoldKernels(_project_in_algebra, descend, measure, advance)


_SPHERE = _mixing(_project_on_sphere, _mix_on_sphere)
_GRASSMANNIAN = _descending(_project_on_grassmannian, _descend_on_grassmannian)
MANIFOLDS = {
    "unit_norm": _SPHERE,
    "orthonormal": _GRASSMANNIAN,
    "flat": _mixing(_project_in_algebra, _mix_in_algebra)._replace(advance=_add),
    "bounded_mean": _ball_and_free_number(MEAN_RADIUS, SPREAD_BOUND, hyperbolic=False),
    "poincare": _ball_and_free_number(POINCARE_RADIUS, math.inf, hyperbolic=True),
    "ball": _mixing(_project_in_algebra, _mix_in_ball),
}


def manifold_kernels(step: str, rank: int) -> ManifoldKernels:
    kernels = MANIFOLDS[step]
    # A line takes the same step as a unit vector, and that form is faster.
    return _SPHERE if kernels is _GRASSMANNIAN and rank == 1 else kernels
