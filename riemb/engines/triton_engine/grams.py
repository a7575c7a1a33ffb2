"""AᵀB, with fewer shuffles than its dot products would take one by one.

A sum over a warp takes five shuffles, in each of which half of the lanes repeat the work of the
other half. Here the two halves work on two different sums instead. Nine sums then take 12 shuffles,
and 9 more to give every thread every result, in place of 45.

The result does not depend on how Triton spreads a column over the threads. The saving does.
"""

import triton
import triton.language as tl

from riemb.engines.triton_engine.columns import Columns, Small, Tile, dot, sum_of_products

_LANES, _LEVELS = tl.constexpr(32), tl.constexpr(5)


@triton.jit
def _lane_entries(column: Tile, shape: tl.constexpr) -> tl.tuple:
    """The entries that the lanes hold of a column, as tiles with one entry for each lane."""
    count: tl.constexpr = shape[2] // _LANES
    # A thread loads up to four neighbouring entries at once, if d keeps them aligned.
    run: tl.constexpr = min(count, 4, shape[0] & -shape[0])
    by_lane = tl.permute(tl.reshape(column, (count // run, _LANES, run)), (1, 0, 2))
    parts = (tl.reshape(by_lane, (_LANES, count)),)
    for level in tl.static_range(_LEVELS):
        if count >> level > 1:
            halves: tl.tuple = ()
            for i in tl.static_range(len(parts)):
                even, odd = tl.split(tl.reshape(parts[i], (_LANES, count >> level + 1, 2)))
                halves = halves + (even, odd)
            parts = halves
    return [tl.reshape(part, (_LANES,)) for part in parts]


@triton.jit
def _sums_by_lane(tiles: tl.tuple) -> tl.tuple:
    """Sums each tile over the lanes. Sum i ends up in lane i % 32 of tile i // 32."""
    lane = tl.arange(0, _LANES)
    for level in tl.static_range(_LEVELS):
        is_odd, partner = (lane >> level) & 1 != 0, lane ^ (1 << level)
        merged: tl.tuple = ()
        for i in tl.static_range(0, len(tiles), 2):
            even, odd = tiles[i], tiles[min(i + 1, len(tiles) - 1)]
            kept, sent = tl.where(is_odd, odd, even), tl.where(is_odd, even, odd)
            merged = merged + (kept + tl.gather(sent, partner, 0),)
        tiles = merged
    return tiles


@triton.jit
def _gram_in_one_warp(a: Columns, b: Columns, shape: tl.constexpr) -> Small:
    lefts = [_lane_entries(column, shape) for column in a]
    rights = [_lane_entries(column, shape) for column in b]
    partial_sums: tl.tuple = ()
    for i in tl.static_range(len(a)):
        for j in tl.static_range(len(b)):
            partial_sums = partial_sums + (sum_of_products(lefts[i], rights[j]),)
    sums = _sums_by_lane(partial_sums)
    matrix: Small = ()
    for i in tl.static_range(len(a)):
        row: tl.tuple = ()
        for at in tl.static_range(i * len(b), (i + 1) * len(b)):
            lane = tl.full((1,), tl.constexpr(at) % _LANES, tl.int32)
            row = row + (tl.sum(tl.gather(sums[tl.constexpr(at) // _LANES], lane, 0)),)
        matrix = matrix + (row,)
    return matrix


@triton.jit
def gram(a: Columns, b: Columns, shape: tl.constexpr) -> Small:
    """AᵀB. `shape[6]` is the number of the program's warps."""
    if len(a) * len(b) > 2 and shape[2] >= _LANES and shape[6] == 1:
        matrix = _gram_in_one_warp(a, b, shape)
    else:
        matrix = [[dot(left, right) for right in b] for left in a]
    return matrix
