"""How a word's point is got from a table, and how its gradient gets back.

A table is `(points, gradients, marks, listed, lengths, pieces)`. The first program to give a row a
gradient marks it, and adds it to the list that the step kernel works off. Where `shape[4]` is not
0, a word has that many places in `pieces`, and its point is their rows' projected mean.
"""

import triton
import triton.language as tl

from riemb.engines.triton_engine.columns import Columns, Tile, accumulate, add_scaled, load, scale
from riemb.engines.triton_engine.manifolds import project, retract


@triton.jit
def any_of(flags: Tile) -> Tile:
    return tl.max(flags.to(tl.int32)) != 0


@triton.jit
def for_turn(table: tl.tuple, turn: int) -> tl.tuple:
    return table[0], table[1], table[2], table[3], table[4] + turn, table[5]


@triton.jit
def fetch(table: tl.tuple, words: Tile, wanted: Tile, shape: tl.constexpr) -> Columns:
    """The points; zeros where not `wanted`."""
    # A word's first piece is its own row.
    point = load(table[0], words, wanted, shape)
    if shape[4] > 0:
        pieces, count = table[5] + words * shape[4], tl.full(words.shape, 1, tl.int32)
        piece = tl.load(pieces + count, wanted, other=-1)
        while any_of(piece >= 0):
            point = add_scaled(point, 1.0, load(table[0], piece, piece >= 0, shape))
            count += (piece >= 0).to(tl.int32)
            piece = tl.load(pieces + count, piece >= 0, other=-1)
        point = retract(scale(point, 1 / count.to(tl.float32)), 0.0, point, shape)
        point = [tl.where(wanted, column, 0.0) for column in point]
    return point


@triton.jit
def _add(table: tl.tuple, rows: Tile, wanted: Tile, shape: tl.constexpr, gradient: Columns) -> None:
    accumulate(table[1], rows, wanted, shape, gradient)
    first = wanted & (tl.atomic_xchg(table[2] + rows, 1, wanted, sem="relaxed") == 0)
    place = tl.atomic_add(table[4] + tl.zeros_like(rows), 1, first, sem="relaxed")
    tl.store(table[3] + place, rows.to(tl.int32), first)


@triton.jit
def push(
    table: tl.tuple, words: Tile, wanted: Tile, shape: tl.constexpr, x: Columns, gradient: Columns
) -> None:
    """Add the gradient of the words' points x."""
    if shape[4] > 0:
        gradient = project(x, gradient, shape)
        pieces, count = table[5] + words * shape[4], tl.zeros(words.shape, tl.int32)
        piece = tl.load(pieces, wanted, other=-1)
        while any_of(piece >= 0):
            _add(table, piece, piece >= 0, shape, gradient)
            count += 1
            piece = tl.load(pieces + count, piece >= 0, other=-1)
    else:
        _add(table, words, wanted, shape, gradient)
