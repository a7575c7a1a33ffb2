"""Matrices as tuples of columns.

A program works on one centre word, or on one row at a time. A column is a tile of d numbers, padded
to a power of two and spread over the program's threads. Every thread holds its own copy of a
scalar. A d × r point is a tuple of r columns, and a small matrix is a tuple of rows of scalars, so
a rank need not be a power of two.

The compiler's own fusing of products into sums is off; see `launches.py`. `tl.fma` fuses by hand.

`shape` is (d, r, padded d), and then one number each for `manifolds.py`, `rows.py`, `scoring.py`
and `grams.py`. The rest are the bounds of the parts that `scoring.py` describes.
"""

from typing import TypeAlias

import triton
import triton.language as tl

# Triton evaluates annotations, and accepts only its own types.
Scalar: TypeAlias = tl.tensor
Tile: TypeAlias = tl.tensor
Columns: TypeAlias = tl.tuple
Small: TypeAlias = tl.tuple


@triton.jit
def _entries(table: tl.tensor, row: Scalar, column: tl.constexpr, shape: tl.constexpr) -> tl.tuple:
    """The addresses of one column of a row, and which of them are not padding."""
    down = tl.arange(0, shape[2])
    start = table + row.to(tl.int64) * (shape[0] * shape[1])
    return start + (column * shape[0] + down), down < shape[0]


@triton.jit
def is_last(shape: tl.constexpr) -> Tile:
    """Marks the last entry of a column."""
    return tl.arange(0, shape[2]) == shape[0] - 1


@triton.jit
def zeros_like(point: Columns) -> Columns:
    return [tl.zeros_like(column) for column in point]


@triton.jit
def load(table: tl.tensor, row: Scalar, shape: tl.constexpr) -> Columns:
    """The point in this row, with zeros in the padding."""
    point: Columns = ()
    for column in tl.static_range(tl.constexpr(shape[1])):
        addresses, real = _entries(table, row, column, shape)
        point = point + (tl.load(addresses, real, other=0.0),)
    return point


@triton.jit
def store(
    table: tl.tensor, row: Scalar, wanted: Scalar, shape: tl.constexpr, point: Columns
) -> None:
    if wanted:
        for column in tl.static_range(tl.constexpr(shape[1])):
            addresses, real = _entries(table, row, column, shape)
            tl.store(addresses, point[column], real)


@triton.jit
def accumulate(
    table: tl.tensor, row: Scalar, wanted: Scalar, shape: tl.constexpr, point: Columns
) -> None:
    for column in tl.static_range(tl.constexpr(shape[1])):
        addresses, real = _entries(table, row, column, shape)
        tl.atomic_add(addresses, point[column], wanted & real, sem="relaxed")


@triton.jit
def dot(a: Tile, b: Tile) -> Scalar:
    return tl.sum(a * b)


@triton.jit
def sum_of_products(a: Columns, b: Columns) -> Tile:
    """Σ aᵢ bᵢ, for tuples of columns or of scalars."""
    total = a[0] * b[0]
    for i in tl.static_range(1, len(a)):
        total = tl.fma(a[i], b[i], total)
    return total


@triton.jit
def inner(a: Columns, b: Columns) -> Scalar:
    """The Frobenius inner product."""
    return tl.sum(sum_of_products(a, b))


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
def add_times_transposed(a: Columns, b: Columns, weights: Small, columns: tl.constexpr) -> Columns:
    """A + B Wᵀ, for an A of so many `columns`. `transpose` says why they are an argument."""
    total: Columns = ()
    for i in tl.static_range(columns):
        column = a[i]
        for j in tl.static_range(len(b)):
            column = tl.fma(weights[i][j], b[j], column)
        total = total + (column,)
    return total


@triton.jit
def transpose(matrix: Small, columns: tl.constexpr) -> Small:
    """Triton 3.6 tells a function's variants apart by their flattened arguments, so without
    `columns` it would call the 3 × 4 variant on a 4 × 3 matrix."""
    flipped: Small = ()
    for j in tl.static_range(columns):
        flipped = flipped + ([row[j] for row in matrix],)
    return flipped
