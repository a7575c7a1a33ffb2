"""A pair's score, and its gradients for the candidate A and the context B.

`shape[5]` is 0 for a similarity of M = AᵀB, whose slopes are W = ∂score/∂M. It is 1 for one of
aᵀb, aᵀa and bᵀb, and 2 if each vector ends in a extra number too; its slopes are one row of five.
"""

import triton
import triton.language as tl

from riemb.engines.triton_engine.columns import (
    Columns,
    Small,
    Tile,
    dot,
    gram,
    is_last,
    times,
    times_transposed,
)


@triton.jit
def _is_extra(shape: tl.constexpr) -> Tile:
    return is_last(shape) & (shape[5] == 2)


@triton.jit
def score_pair(
    a: Columns, b: Columns, wanted: Tile, shape: tl.constexpr, similarity: tl.constexpr
) -> tl.tuple:
    """The score and its slopes. Where no pair is wanted the points are zeros, and may give NaN."""
    if shape[5] == 0:
        score, slopes = similarity(gram(a, b))
    else:
        x, y = tl.where(_is_extra(shape), 0.0, a[0]), tl.where(_is_extra(shape), 0.0, b[0])
        extra_a, extra_b = tl.sum(a[0] - x, 1, keep_dims=True), tl.sum(b[0] - y, 1, keep_dims=True)
        score, slopes = similarity(((dot(x, y), dot(x, x), dot(y, y), extra_a, extra_b),))
    return score, [[tl.where(wanted, entry, 0.0) for entry in row] for row in slopes]


@triton.jit
def for_candidate(a: Columns, b: Columns, slopes: Small, shape: tl.constexpr) -> Columns:
    if shape[5] == 0:
        gradient = times_transposed(b, slopes)
    else:
        own = slopes[0][0] * b[0] + 2 * slopes[0][1] * a[0]
        gradient = (tl.where(_is_extra(shape), slopes[0][3], own),)
    return gradient


@triton.jit
def for_context(a: Columns, b: Columns, slopes: Small, shape: tl.constexpr) -> Columns:
    if shape[5] == 0:
        gradient = times(a, slopes)
    else:
        own = slopes[0][0] * a[0] + 2 * slopes[0][2] * b[0]
        gradient = (tl.where(_is_extra(shape), slopes[0][4], own),)
    return gradient
