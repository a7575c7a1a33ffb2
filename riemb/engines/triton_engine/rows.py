"""How a word's point is read from a table, and how its gradient is added to the table's buffer.

A table is `(points, gradients, marks, pieces)`. A row that gets a gradient is marked by a plain
store, for which nothing waits. Where `shape[4]` is not 0, a word has that many places in `pieces`,
and its point is their rows' projected mean.
"""

import triton
import triton.language as tl

from riemb.engines.triton_engine.columns import Columns, Tile, accumulate, add_scaled, load, scale
from riemb.engines.triton_engine.manifolds import project, retract


@triton.jit
def any_of(flags: Tile, shape: tl.constexpr) -> Tile:
    """Whether a flag is set in any thread. All threads get the same answer, so they may branch.

    Each thread computes its own copy of a `(side, 1)` tile, and copies of a float may round
    differently. So the flags are spread over all `shape[6]` threads, and reduced across them.
    """
    return tl.max(tl.broadcast_to(flags.to(tl.int32), (flags.shape[0], shape[6]))) != 0


@triton.jit
def fetch(table: tl.tuple, words: Tile, wanted: Tile, shape: tl.constexpr) -> Columns:
    """The points; zeros where not `wanted`."""
    # A word's first piece is its own row.
    point = load(table[0], words, wanted, shape)
    if shape[4] > 0:
        pieces, count = table[3] + words * shape[4], tl.full(words.shape, 1, tl.int32)
        piece = tl.load(pieces + count, wanted, other=-1)
        while any_of(piece >= 0, shape):
            point = add_scaled(point, 1.0, load(table[0], piece, piece >= 0, shape))
            count += (piece >= 0).to(tl.int32)
            piece = tl.load(pieces + count, piece >= 0, other=-1)
        point = retract(scale(point, 1 / count.to(tl.float32)), 0.0, point, shape)
        point = [tl.where(wanted, column, 0.0) for column in point]
    return point


@triton.jit
def _add(table: tl.tuple, rows: Tile, wanted: Tile, shape: tl.constexpr, gradient: Columns) -> None:
    accumulate(table[1], rows, wanted, shape, gradient)
    tl.store(table[2] + rows, 1, wanted)


@triton.jit
def add_gradient(
    table: tl.tuple, words: Tile, wanted: Tile, shape: tl.constexpr, x: Columns, gradient: Columns
) -> None:
    """Add the gradient of the words' points x. Only subwords need x."""
    if shape[4] > 0:
        gradient = project(x, gradient, shape)
        pieces, count = table[3] + words * shape[4], tl.zeros(words.shape, tl.int32)
        piece = tl.load(pieces, wanted, other=-1)
        while any_of(piece >= 0, shape):
            _add(table, piece, piece >= 0, shape, gradient)
            count += 1
            piece = tl.load(pieces + count, piece >= 0, other=-1)
    else:
        _add(table, words, wanted, shape, gradient)
