"""A centre word's negatives, and the sums of their gradients over its whole window.

`negatives` is `(table, address, stride, count, rows, points)`. Negative k's row is stored at
`address + k * stride`. The first few negatives are *held*: their `rows` and the sums of their
gradients stay in registers, and each sum is added to memory once. Registers cannot be indexed, so
the code for those is unrolled. Where there is room, their `points` stay in registers too.
"""

import triton
import triton.language as tl

from riemb.engines.triton_engine.columns import Columns, Scalar, add_scaled
from riemb.engines.triton_engine.rows import add_gradient, fetch


@triton.jit
def start_negatives(
    table: tl.tuple,
    address: tl.tensor,
    stride: int,
    count: int,
    held: tl.constexpr,
    holds_points: tl.constexpr,
    shape: tl.constexpr,
) -> tl.tuple:
    rows: tl.tuple = ()
    points: tl.tuple = ()
    for k in tl.static_range(held):
        rows = rows + (tl.load(address + k * tl.cast(stride, tl.int64)).to(tl.int32),)
        if holds_points:
            points = points + (fetch(table, rows[k], shape),)
    return table, address, stride, count, rows, points


@triton.jit
def fetch_negative(negatives: tl.tuple, k: Scalar, shape: tl.constexpr) -> tl.tuple:
    """Negative k's row and point."""
    row = tl.load(negatives[1] + k.to(tl.int64) * negatives[2]).to(tl.int32)
    return row, fetch(negatives[0], row, shape)


@triton.jit
def held_point(negatives: tl.tuple, k: tl.constexpr, shape: tl.constexpr) -> Columns:
    points = negatives[5]
    return points[k] if len(points) > 0 else fetch(negatives[0], negatives[4][k], shape)


@triton.jit
def write_sums(negatives: tl.tuple, sums: tl.tuple, moves: tl.tuple, shape: tl.constexpr) -> None:
    """Add each held negative's sum to memory, if it `moves`, and each distinct row only once."""
    rows = negatives[4]
    for k in tl.static_range(len(rows)):
        total, wanted = sums[k], moves[k]
        recurs = tl.full((), False, tl.int1)
        for later in tl.static_range(k + 1, len(rows)):
            recurs |= rows[later] == rows[k]
        if recurs:
            for later in tl.static_range(k + 1, len(rows)):
                is_twin = rows[later] == rows[k]
                total = add_scaled(total, is_twin.to(tl.float32), sums[later])
                wanted |= is_twin & moves[later]
        for earlier in tl.static_range(k):
            wanted &= rows[earlier] != rows[k]
        point = held_point(negatives, k, shape) if shape[4] > 0 else total
        add_gradient(negatives[0], rows[k], wanted, shape, point, total)
