"""A centre word's negatives, and the sums of their gradients over its whole window.

`centre` is `(table, word, point, negatives, stride, count)`: negative k is at
`negatives + k * stride`. The first few negatives have their sums in registers, and are added to
memory once. `held` is their `(rows, sums, flags)`; bit j of the flags says that sum j is not empty.
"""

import triton
import triton.language as tl

from riemb.engines.triton_engine.columns import Columns, Tile, add_scaled, scale
from riemb.engines.triton_engine.rows import add_gradient, fetch


@triton.jit
def fetch_negative(centre: tl.tuple, k: Tile, present: Tile, shape: tl.constexpr) -> tl.tuple:
    """Negative k's row, whether it counts, and its point."""
    table, word, _, negatives, stride, _ = centre
    row = tl.load(negatives + k * stride, present, other=0)
    counted = present & (row != word)
    return row, counted, fetch(table, row, counted, shape)


@triton.jit
def start_sums(centre: tl.tuple, real: Tile, count: tl.constexpr) -> tl.tuple:
    """Empty sums for the first `count` negatives. One that repeats an earlier one gets row −1."""
    rows: Columns = ()
    sums: Columns = ()
    place = centre[3]
    for j in tl.static_range(count):
        row = tl.load(place, real, other=-1).to(tl.int32)
        for earlier in tl.static_range(j):
            row = tl.where(row == rows[earlier], -1, row)
        rows = rows + (row,)
        sums = sums + ([tl.zeros_like(column) for column in centre[2]],)
        place += centre[4]
    return rows, sums, tl.zeros(real.shape, tl.int32)


@triton.jit
def add_to_negative(
    table: tl.tuple,
    held: tl.tuple,
    row: Tile,
    x: Columns,
    slope: Tile,
    gradient: Columns,
    shape: tl.constexpr,
    all_held: tl.constexpr,
) -> tl.tuple:
    """Add slope · gradient to this row's sum or, if it has none, to memory. Gives the new sums."""
    rows, sums, flags = held
    added: Columns = ()
    left = slope != 0
    # Registers cannot be indexed, so each sum gets the gradient times the slope or times 0.
    for j in tl.static_range(len(rows)):
        is_own = left & (row.to(tl.int32) == rows[j])
        added = added + (add_scaled(sums[j], tl.where(is_own, slope, 0.0), gradient),)
        flags |= is_own.to(tl.int32) << j
        left = left & ~is_own
    if not all_held:
        add_gradient(table, row, left, shape, x, scale(gradient, slope))
    return rows, added, flags


@triton.jit
def write_sums(table: tl.tuple, held: tl.tuple, shape: tl.constexpr) -> None:
    rows, sums, flags = held
    for j in tl.static_range(len(rows)):
        row, wanted = rows[j].to(tl.int64), (flags >> j) & 1 != 0
        point = fetch(table, row, wanted, shape) if shape[4] > 0 else sums[j]
        add_gradient(table, row, wanted, shape, point, sums[j])
