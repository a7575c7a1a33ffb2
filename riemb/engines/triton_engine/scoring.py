"""A pair's score, and its gradients for the candidate A and the context B.

`shape[5]` is 0 for a similarity of M = AᵀB, whose weights are W = ∂score/∂M. Otherwise it counts
the parts of a similarity of AᵀB, AᵀA and BᵀB. Part p has the rows from `shape[7 + p]` up to the
next bound, and any extra numbers lie below the last. The arguments and the weights are then one
long row, in the order that `trace_of_grams` gives.
"""

import triton
import triton.language as tl

from riemb.engines.triton_engine.columns import (
    Columns,
    Scalar,
    Small,
    add_times_transposed,
    scale,
    transpose,
)
from riemb.engines.triton_engine.grams import gram


@triton.jit
def _part(point: Columns, part: tl.constexpr, shape: tl.constexpr) -> Columns:
    """With zeros in the other rows."""
    down = tl.arange(0, shape[2])
    inside = (down >= shape[7 + part]) & (down < shape[8 + part])
    return [tl.where(inside, column, 0.0) for column in point]


@triton.jit
def _products(a: Columns, b: Columns, shape: tl.constexpr, columns: tl.constexpr) -> tl.tuple:
    """The entries of AᵀB, row by row. `transpose` says why A's `columns` are an argument."""
    matrix = gram(a, b, shape)
    entries: tl.tuple = ()
    for i in tl.static_range(columns):
        for j in tl.static_range(len(b)):
            entries = entries + (matrix[i][j],)
    return entries


@triton.jit
def _extra_numbers(point: Columns, shape: tl.constexpr) -> tl.tuple:
    numbers: tl.tuple = ()
    for row in tl.static_range(tl.constexpr(shape[7 + shape[5]]), tl.constexpr(shape[0])):
        for j in tl.static_range(len(point)):
            numbers = numbers + (tl.sum(tl.where(tl.arange(0, shape[2]) == row, point[j], 0.0)),)
    return numbers


@triton.jit
def score_pair(a: Columns, b: Columns, shape: tl.constexpr, similarity: tl.constexpr) -> tl.tuple:
    """The score and its weights."""
    if shape[5] == 0:
        arguments = gram(a, b, shape)
    else:
        numbers: tl.tuple = ()
        for part in tl.static_range(tl.constexpr(shape[5])):
            x, y = _part(a, part, shape), _part(b, part, shape)
            numbers = numbers + _products(x, y, shape, len(a))
            numbers = numbers + _products(x, x, shape, len(a)) + _products(y, y, shape, len(b))
        if shape[7 + shape[5]] < shape[0]:
            numbers = numbers + _extra_numbers(a, shape) + _extra_numbers(b, shape)
        arguments = (numbers,)
    return similarity(arguments)


@triton.jit
def _add_combinations(
    total: Columns,
    point: Columns,
    slopes: tl.tuple,
    first: tl.constexpr,
    down: tl.constexpr,
    across: tl.constexpr,
    columns: tl.constexpr,
) -> Columns:
    """Adds `slopes[first + i * down + j * across]` times the point's column j to column i."""
    result: Columns = ()
    for i in tl.static_range(columns):
        column = total[i]
        for j in tl.static_range(len(point)):
            column = tl.fma(slopes[first + i * down + j * across], point[j], column)
        result = result + (column,)
    return result


@triton.jit
def _add_extra_slopes(
    total: Columns, slopes: tl.tuple, first: tl.constexpr, shape: tl.constexpr
) -> Columns:
    top: tl.constexpr = shape[7 + shape[5]]
    result: Columns = ()
    for j in tl.static_range(len(total)):
        column = total[j]
        for i in tl.static_range(tl.constexpr(shape[0]) - top):
            here = tl.arange(0, shape[2]) == top + i
            column += tl.where(here, slopes[first + i * len(total) + j], 0.0)
        result = result + (column,)
    return result


@triton.jit
def _add_by_grams(
    a: Columns,
    b: Columns,
    a_total: Columns,
    b_total: Columns,
    slopes: tl.tuple,
    shape: tl.constexpr,
) -> tl.tuple:
    ra: tl.constexpr = len(a)
    rb: tl.constexpr = len(b)
    size: tl.constexpr = ra * rb + ra * ra + rb * rb
    for part in tl.static_range(tl.constexpr(shape[5])):
        x, y = _part(a, part, shape), _part(b, part, shape)
        a_total = _add_combinations(a_total, y, slopes, part * size, rb, 1, ra)
        a_total = _add_combinations(a_total, x, slopes, part * size + ra * rb, ra, 1, ra)
        b_total = _add_combinations(b_total, x, slopes, part * size, 1, rb, rb)
        b_total = _add_combinations(b_total, y, slopes, (part + 1) * size - rb * rb, rb, 1, rb)
    extra: tl.constexpr = shape[0] - shape[7 + shape[5]]
    a_total = _add_extra_slopes(a_total, slopes, shape[5] * size, shape)
    return a_total, _add_extra_slopes(b_total, slopes, shape[5] * size + extra * ra, shape)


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
            a_total, b_total = _add_by_grams(a, b, a_total, b_total, scaled[0], shape)
    return a_total, b_total
