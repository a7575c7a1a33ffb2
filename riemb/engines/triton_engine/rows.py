"""How a word's point is read from a table, and how its gradient is added to the table's buffer.

A table is `(points, gradients, marks, pieces)`. A row that gets a gradient is marked by a plain
store, for which nothing waits. Where `shape[4]` is not 0, a word has that many places in `pieces`,
and its point is their rows' projected mean.
"""

import triton
import triton.language as tl

from riemb.engines.triton_engine.columns import Columns, Scalar, accumulate, add_scaled, load, scale
from riemb.engines.triton_engine.manifolds import project, retract


@triton.jit
def fetch(table: tl.tuple, word: Scalar, shape: tl.constexpr) -> Columns:
    # A word's first piece is its own row.
    point = load(table[0], word, shape)
    if shape[4] > 0:
        pieces, count = table[3] + word.to(tl.int64) * shape[4], 1
        piece = tl.load(pieces + count)
        while piece >= 0:
            point = add_scaled(point, 1.0, load(table[0], piece, shape))
            count += 1
            piece = tl.load(pieces + count)
        point = retract(scale(point, 1 / tl.cast(count, tl.float32)), 0.0, point, shape)
    return point


@triton.jit
def _add(
    table: tl.tuple, row: Scalar, wanted: Scalar, shape: tl.constexpr, gradient: Columns
) -> None:
    accumulate(table[1], row, wanted, shape, gradient)
    tl.store(table[2] + row, 1, wanted)


@triton.jit
def add_gradient(
    table: tl.tuple,
    word: Scalar,
    wanted: Scalar,
    shape: tl.constexpr,
    x: Columns,
    gradient: Columns,
) -> None:
    """Add the gradient of the word's point x. Only subwords need x."""
    if shape[4] > 0:
        gradient = project(x, gradient, shape)
        pieces = table[3] + word.to(tl.int64) * shape[4]
        piece = tl.load(pieces, wanted, other=-1)
        while piece >= 0:
            _add(table, piece, wanted, shape, gradient)
            pieces += 1
            piece = tl.load(pieces)
    else:
        _add(table, word, wanted, shape, gradient)
