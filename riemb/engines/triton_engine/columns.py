"""Matrices as tuples of columns.

A program works on a few centre words, or a few rows, side by side. One column of each is a
`(side, padded d)` tile, and a number for each is a `(side, 1)` tile. A d × r point is a tuple of
r columns, and a small matrix is a tuple of rows of numbers. All tiles thus share one layout, and
a rank need not be a power of two.

The compiler's own fusing of products into sums is off; see `launches.py`. `tl.fma` fuses by hand.

`shape` is (d, r, padded d), and then four numbers for `manifolds.py`, `rows.py` and `scoring.py`.
"""

from typing import TypeAlias

import triton
import triton.language as tl

# Triton evaluates annotations, and accepts only its own types.
Tile: TypeAlias = tl.tensor
Columns: TypeAlias = tl.tuple
Small: TypeAlias = tl.tuple


@triton.jit
def _entries(rows: Tile, column: tl.constexpr, shape: tl.constexpr) -> tuple[Tile, Tile]:
    """The offsets of one column of some rows, and which are real."""
    down = tl.arange(0, shape[2])[None, :]
    return rows.to(tl.int64) * (shape[0] * shape[1]) + (column * shape[0] + down), down < shape[0]


@triton.jit
def is_last(shape: tl.constexpr) -> Tile:
    """Marks the last entry of a column."""
    return tl.arange(0, shape[2])[None, :] == shape[0] - 1


@triton.jit
def load(table: tl.tensor, rows: Tile, wanted: Tile, shape: tl.constexpr) -> Columns:
    """The points at these rows; zeros where not `wanted`, and in the padding."""
    point: Columns = ()
    for column in tl.static_range(tl.constexpr(shape[1])):
        offsets, real = _entries(rows, column, shape)
        point = point + (tl.load(table + offsets, wanted & real, other=0.0),)
    return point


@triton.jit
def store(table: tl.tensor, rows: Tile, wanted: Tile, shape: tl.constexpr, point: Columns) -> None:
    for column in tl.static_range(tl.constexpr(shape[1])):
        offsets, real = _entries(rows, column, shape)
        tl.store(table + offsets, point[column], wanted & real)


@triton.jit
def accumulate(
    table: tl.tensor, rows: Tile, wanted: Tile, shape: tl.constexpr, point: Columns
) -> None:
    for column in tl.static_range(tl.constexpr(shape[1])):
        offsets, real = _entries(rows, column, shape)
        tl.atomic_add(table + offsets, point[column], wanted & real, sem="relaxed")


@triton.jit
def dot(a: Tile, b: Tile) -> Tile:
    return tl.sum(a * b, 1, keep_dims=True)


@triton.jit
def gram(a: Columns, b: Columns) -> Small:
    """AᵀB."""
    return [[dot(left, right) for right in b] for left in a]


@triton.jit
def sum_of_products(a: Columns, b: Columns) -> Tile:
    """Σ aᵢ bᵢ, for tuples of columns or of numbers."""
    total = a[0] * b[0]
    for i in tl.static_range(1, len(a)):
        total = tl.fma(a[i], b[i], total)
    return total


@triton.jit
def inner(a: Columns, b: Columns) -> Tile:
    """The Frobenius inner product."""
    return tl.sum(sum_of_products(a, b), 1, keep_dims=True)


@triton.jit
def scale(a: Columns, factor: Tile) -> Columns:
    return [column * factor for column in a]


@triton.jit
def add_scaled(a: Columns, factor: Tile, b: Columns) -> Columns:
    """A + factor · B."""
    total: Columns = ()
    for i in tl.static_range(len(a)):
        total = total + (tl.fma(factor, b[i], a[i]),)
    return total


@triton.jit
def times_transposed(a: Columns, weights: Small) -> Columns:
    """A Wᵀ."""
    return [sum_of_products(a, row) for row in weights]


@triton.jit
def transpose(matrix: Small, columns: tl.constexpr) -> Small:
    """Triton 3.6 tells a function's variants apart by their flattened arguments, so without
    `columns` it would call the 3 × 4 variant on a 4 × 3 matrix."""
    flipped: Small = ()
    for j in tl.static_range(columns):
        flipped = flipped + ([row[j] for row in matrix],)
    return flipped


@triton.jit
def times(a: Columns, weights: Small) -> Columns:
    """A W."""
    return times_transposed(a, transpose(weights, len(weights[0])))
