"""The plug-ins of `contexts.py` for a similarity of aᵀb, aᵀa, bᵀb and two extra numbers.

The gradient for a is b ∂φ/∂(aᵀb) + 2a ∂φ/∂(aᵀa). A lane of `grams` holds each aᵀb, then bᵀb and b's
extra number. A lane of `weights` holds the five slopes, each for all the candidates in turn.
"""

from typing import Any

from riemb.engines.numba_engine.simd.lanes import inlined, weighted
from riemb.engines.numba_engine.simd.matrices import Matrix, block, local_lanes
from riemb.engines.numba_engine.simd.products import (
    add_product,
    blend,
    bordered_gram,
    set_product,
    squared_norm,
)
from riemb.engines.numba_engine.specialization import Specialization


def by_grams(shape: Specialization, similarity: Any) -> tuple[Any, ...]:
    dim, height, count = shape.dim, shape.height, shape.negatives + 1
    has_extra = height > dim

    @inlined
    def prepare(overlaps: Matrix, candidates: Matrix) -> None:
        for k in range(count):
            overlaps[k, 0] = squared_norm(block(candidates, 0, k, dim, 1))
            overlaps[k, 1] = candidates[dim, k] if has_extra else 0.0

    @inlined
    def multiply(grams: Matrix, candidates: Matrix, context: Matrix) -> None:
        bordered_gram(grams, block(candidates, 0, 0, dim, count), context)
        grams[count + 1] = context[dim] if has_extra else 0.0

    @inlined
    def score(scores: Matrix, weights: Matrix, grams: Matrix, overlaps: Matrix, _: float) -> None:
        given, found = local_lanes(5, 1), local_lanes(5, 1)
        given[2], given[4] = grams[count], grams[count + 1]
        for k in range(count):
            given[0], given[1], given[3] = grams[k], overlaps[k, 0], overlaps[k, 1]
            scores[k] = similarity(found, given, 0)
            for part in range(5):
                weights[part * count + k] = found[part]

    @inlined
    def plan(
        weights: Matrix,
        grams: Matrix,
        slopes: Matrix,
        overlaps: Matrix,
        scale: float,
        lr: float,
        clip: float,
    ) -> None:
        for part in range(5):
            for k in range(count):
                weights[part * count + k] = weighted(weights[part * count + k], slopes[k])

    @inlined
    def meet(
        context: Matrix, blocks: tuple[Matrix, Matrix, Matrix], weights: Matrix, slopes: Matrix
    ) -> None:
        candidates, gradients, spare = blocks
        own, seen = block(spare, 0, 0, height, 1), block(context, 0, 0, dim, 1)
        shares, own_share, extra_slope = block(weights, 0, 0, count, 1), 0.0, 0.0
        for k in range(count):
            # The place below a candidate's gradient collects the slopes of its aᵀa.
            gradients[height, k] += weights[count + k]
            own_share += weights[2 * count + k]
            extra_slope += weights[4 * count + k]
            if has_extra:
                gradients[dim, k] += weights[3 * count + k]
        set_product(own, block(candidates, 0, 0, dim, count), shares)
        if own_share != 0:
            blend(block(own, 0, 0, dim, 1), 1, own, 2 * own_share, seen)
        if has_extra:
            own[dim] = extra_slope
        add_product(block(gradients, 0, 0, dim, count), seen, shares.T)

    @inlined
    def settle(gradient: Matrix, candidate: Matrix) -> None:
        blend(block(gradient, 0, 0, dim, 1), 1, gradient, 2 * gradient[height], candidate)
        gradient[height] = 0

    return 5 * count, multiply, score, plan, meet, prepare, settle
