"""A pair's score, and its gradients for the candidate A and the context B.

`shape[5]` is 0 for a similarity of M = AᵀB, whose weights are W = ∂score/∂M. It is 1 for one of
aᵀb, aᵀa and bᵀb, and 2 if each vector ends in an extra number too; its weights are one row of five.
"""

import triton
import triton.language as tl

from riemb.engines.triton_engine.columns import (
    Columns,
    Scalar,
    Small,
    Tile,
    add_times_transposed,
    dot,
    is_last,
    scale,
    transpose,
)
from riemb.engines.triton_engine.grams import gram


@triton.jit
def _is_extra(shape: tl.constexpr) -> Tile:
    return is_last(shape) & (shape[5] == 2)


@triton.jit
def score_pair(a: Columns, b: Columns, shape: tl.constexpr, similarity: tl.constexpr) -> tl.tuple:
    """The score and its weights."""
    if shape[5] == 0:
        arguments = gram(a, b, shape)
    else:
        x, y = tl.where(_is_extra(shape), 0.0, a[0]), tl.where(_is_extra(shape), 0.0, b[0])
        arguments = ((dot(x, y), dot(x, x), dot(y, y), tl.sum(a[0] - x), tl.sum(b[0] - y)),)
    return similarity(arguments)


@triton.jit
def add_pair_gradients(
    a: Columns,
    b: Columns,
    a_total: Columns,
    b_total: Columns,
    slope: Scalar,
    weights: Small,
    shape: tl.constexpr,
) -> tl.tuple:
    """Add slope · ∂score/∂A to the first total, and slope · ∂score/∂B to the second."""
    # Threads could round a slope differently, so this branch holds no shuffle and no barrier.
    if slope != 0:
        scaled = [scale(row, slope) for row in weights]
        if shape[5] == 0:
            a_total = add_times_transposed(a_total, b, scaled, len(a))
            b_total = add_times_transposed(b_total, a, transpose(scaled, len(b)), len(b))
        else:
            of_both, of_a, of_b, of_extra_a, of_extra_b = scaled[0]
            for_a = tl.where(_is_extra(shape), of_extra_a, of_both * b[0] + 2 * of_a * a[0])
            for_b = tl.where(_is_extra(shape), of_extra_b, of_both * a[0] + 2 * of_b * b[0])
            a_total, b_total = (a_total[0] + for_a,), (b_total[0] + for_b,)
    return a_total, b_total
