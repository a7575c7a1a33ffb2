"""Manifold plug-ins. A step has three parts, so that eight rows share its roots and divisions.

`survey(notes, x, gradient)` writes one row's dot products to its lane of `notes`. For all lanes at
once, `square(notes)` gives the Riemannian gradients' squared norms, and `solve(notes, lengths)`
finds the coefficients that retract each x along −length times its gradient. `move(notes, x,
gradient)` applies one lane's. ⟨x,x⟩ is measured, not assumed, so rounding and races never build up.

Where the step is x ← αx + βg, `mixture(xx, xg, gg, lr, clip)` gives α and β for SGD directly.
"""

import math
from functools import cache
from typing import Any, NamedTuple

from riemb.engines.numba_engine.simd.lanes import (
    Lanes,
    inlined,
    maximum,
    nonzero_bits,
    spread,
    sqrt,
)
from riemb.engines.numba_engine.simd.matrices import Matrix, block, local_floats, local_lanes
from riemb.engines.numba_engine.simd.products import (
    add_product,
    blend,
    gram,
    inner_products,
    recombine,
    squared_norm,
    three_grams,
)
from riemb.geometry.gaussian import MEAN_RADIUS, SPREAD_BOUND
from riemb.geometry.groups import ROTATION_RADIUS
from riemb.geometry.poincare import POINCARE_RADIUS


class ManifoldKernels(NamedTuple):
    note_rows: int  # `notes` has so many rows, and as many columns as a point
    survey: Any
    square: Any
    solve: Any
    move: Any
    project: Any  # (x, v): takes v onto the tangent space at x
    mixture: Any = None


@inlined
def clipped(lr: float, clip: float, square: float) -> float:
    """The learning rate, lowered as if a gradient of squared norm `square` were clipped."""
    return lr * clip / math.sqrt(square) if square > clip * clip else lr


@inlined
def clipped_lanes(lr: float, clip: float, square: Lanes) -> Lanes:
    if nonzero_bits(square > clip * clip):  # seldom, which spares a root and a division
        return lr * clip / sqrt(maximum(square, clip * clip))
    return spread(lr)


@inlined
def _survey(notes: Matrix, x: Matrix, gradient: Matrix) -> None:
    notes[0], notes[1], notes[2] = inner_products(x, gradient)


@inlined
def _move(notes: Matrix, x: Matrix, gradient: Matrix) -> None:
    blend(x, notes[3], x, notes[4], gradient)


@inlined
def _all_tangent(x: Matrix, vector: Matrix) -> None:
    pass


def _blending(
    tangent: Any, coefficients: Any, project: Any = _all_tangent, survey: Any = _survey
) -> ManifoldKernels:
    """For x ← αx + βg, from functions of ⟨x,x⟩, ⟨x,g⟩ and ⟨g,g⟩."""

    @inlined
    def square(notes: Matrix) -> Lanes:
        return tangent(notes[1], notes[2])

    @inlined
    def solve(notes: Matrix, lengths: Lanes) -> None:
        notes[3], notes[4] = coefficients(notes[0], notes[1], notes[2], lengths)

    @inlined
    def mixture(xx: Lanes, xg: Lanes, gg: Lanes, lr: float, clip: float) -> tuple[Lanes, Lanes]:
        return coefficients(xx, xg, gg, clipped_lanes(lr, clip, tangent(xg, gg)))

    return ManifoldKernels(5, survey, square, solve, _move, project, mixture)


def _sphere() -> ManifoldKernels:
    @inlined
    def tangent(xg: Lanes, gg: Lanes) -> Lanes:
        return gg - xg * xg

    @inlined
    def coefficients(xx: Lanes, xg: Lanes, gg: Lanes, step: Lanes) -> tuple[Lanes, Lanes]:
        """x ← y / ‖y‖ with y = (1 + t⟨x,g⟩)x − tg."""
        keep = 1 + step * xg
        scale = 1 / sqrt(keep * (keep * xx - step * (xg + xg)) + step * step * gg)
        return keep * scale, (0 - step) * scale

    @inlined
    def project(x: Matrix, vector: Matrix) -> None:
        blend(vector, 1, vector, -inner_products(x, vector)[1], x)

    return _blending(tangent, coefficients, project)


@inlined
def _whole(xg: Lanes, gg: Lanes) -> Lanes:
    return gg


def _flat() -> ManifoldKernels:
    @inlined
    def survey(notes: Matrix, x: Matrix, gradient: Matrix) -> None:
        notes[2] = squared_norm(gradient)

    @inlined
    def coefficients(xx: Lanes, xg: Lanes, gg: Lanes, step: Lanes) -> tuple[Lanes, Lanes]:
        return spread(1), 0 - step

    return _blending(_whole, coefficients, survey=survey)


def _into_ball(radius: float) -> Any:
    @inlined
    def coefficients(xx: Lanes, xg: Lanes, gg: Lanes, step: Lanes) -> tuple[Lanes, Lanes]:
        scale = clipped_lanes(1.0, radius, xx + step * (step * gg - 2 * xg))
        return scale, 0 - step * scale

    return coefficients


def _ball_and_extra_row(radius: float, bound: float, hyperbolic: bool) -> ManifoldKernels:
    """A vector that stays in a ball, with a last entry that is no part of it."""
    coefficients = _into_ball(radius)

    @inlined
    def survey(notes: Matrix, x: Matrix, gradient: Matrix) -> None:
        own, slope = x[x.rows - 1], gradient[x.rows - 1]
        xx, xg, gg = inner_products(x, gradient)
        notes[0], notes[1], notes[2] = xx - own * own, xg - own * slope, gg - slope * slope
        notes[5], notes[6] = own, slope

    @inlined
    def metric(notes: Matrix) -> Lanes:
        return (1 - notes[0]) * (1 - notes[0]) / 4 if hyperbolic else spread(1)

    @inlined
    def square(notes: Matrix) -> Lanes:
        return metric(notes) * maximum(notes[2], 0) + notes[6] * notes[6]

    @inlined
    def solve(notes: Matrix, lengths: Lanes) -> None:
        notes[3], notes[4] = coefficients(notes[0], notes[1], notes[2], lengths * metric(notes))
        notes[7] = maximum(0 - maximum(lengths * notes[6] - notes[5], -bound), -bound)

    @inlined
    def move(notes: Matrix, x: Matrix, gradient: Matrix) -> None:
        _move(notes, x, gradient)
        x[x.rows - 1] = notes[7]

    return ManifoldKernels(8, survey, square, solve, move, _all_tangent)


def _grassmannian(rank: int) -> ManifoldKernels:
    """X ← Y R⁻¹ with Y = X − t(I − XXᵀ)G and RᵀR = YᵀY: Cholesky QR, which is Gram-Schmidt.

    With O = XᵀG, YᵀY = XᵀX + t²(GᵀG − OᵀO), and the new point is X (I + tO) R⁻¹ − t G R⁻¹. `notes`
    holds XᵀX, O, GᵀG and those two coefficients, one below the other.
    """

    @inlined
    def part(notes: Matrix, which: int) -> Matrix:
        return block(notes, which * rank, 0, rank, rank)

    @inlined
    def survey(notes: Matrix, x: Matrix, gradient: Matrix) -> None:
        three_grams(part(notes, 0), part(notes, 1), part(notes, 2), x, gradient)

    @inlined
    def tangent(notes: Matrix, i: int, j: int) -> Lanes:
        product = notes[2 * rank + i, j]
        for k in range(rank):
            product -= notes[rank + k, i] * notes[rank + k, j]
        return product

    @inlined
    def square(notes: Matrix) -> Lanes:
        total = spread(0)
        for j in range(rank):
            total += tangent(notes, j, j)
        return total

    @inlined
    def solve(notes: Matrix, step: Lanes) -> None:
        # Gram-Schmidt on the coefficients: column j of `inverse` is basis vector j in terms of Y.
        products, inverse = local_lanes(rank, 1), local_lanes(rank, rank)
        overlap, of_x, of_gradient = part(notes, 1), part(notes, 3), part(notes, 4)
        for j in range(rank):
            for i in range(j + 1):
                products[i] = notes[i, j] + step * step * tangent(notes, i, j)
            inverse[j, j], left = 1, products[j]
            for earlier in range(j):
                share = spread(0)
                for i in range(earlier + 1):
                    share += inverse[i, earlier] * products[i]
                left -= share * share
                for i in range(earlier + 1):
                    inverse[i, j] -= share * inverse[i, earlier]
            scale = 1 / sqrt(left)
            for i in range(j + 1):
                inverse[i, j] *= scale
                of_gradient[i, j] = (0 - step) * inverse[i, j]
            for i in range(rank):
                of_x[i, j] = inverse[i, j]
                for k in range(j + 1):
                    of_x[i, j] -= overlap[i, k] * of_gradient[k, j]

    @inlined
    def move(notes: Matrix, x: Matrix, gradient: Matrix) -> None:
        recombine(x, part(notes, 3), gradient, part(notes, 4))

    @inlined
    def project(x: Matrix, vector: Matrix) -> None:
        overlap = local_floats(rank, rank)
        gram(overlap, x, vector)
        for j in range(rank):
            for i in range(rank):
                overlap[i, j] = -overlap[i, j]
        add_product(vector, x, overlap)

    return ManifoldKernels(5 * rank, survey, square, solve, move, project)


_OF_ANY_RANK = {
    "unit_norm": _sphere(),
    "flat": _flat(),
    "ball": _blending(_whole, _into_ball(ROTATION_RADIUS)),
    "bounded_mean": _ball_and_extra_row(MEAN_RADIUS, SPREAD_BOUND, hyperbolic=False),
    "poincare": _ball_and_extra_row(POINCARE_RADIUS, math.inf, hyperbolic=True),
}


@cache
def manifold_kernels(step: str, rank: int) -> ManifoldKernels:
    if step != "orthonormal":
        return _OF_ANY_RANK[step]
    # A line takes the same step as a unit vector, and that form is faster.
    return _grassmannian(rank) if rank > 1 else _OF_ANY_RANK["unit_norm"]
