"""The gradient kernel: adds each centre word's gradients to the tables' gradient buffers.

A program takes one centre word u. It and its negatives are the *candidates*, and the window's words
and the document are their *contexts*. `contexts.py` scores one context.

Each row's gradient is summed in registers, and added to memory atomically once for each centre
word. A word that a window holds several times is scored once, and counts that many times.

Points are only read here. `rows.py` says what a table is.
"""

import triton
import triton.language as tl

from riemb.engines.triton_engine.columns import Scalar, Tile, add_scaled, scale, zeros_like
from riemb.engines.triton_engine.contexts import score_all, score_context, start_sums
from riemb.engines.triton_engine.negatives import start_negatives, write_sums
from riemb.engines.triton_engine.rows import add_gradient, fetch


@triton.jit
def _window_rows(window: tl.tuple, places: Tile) -> Tile:
    """The rows at these places of the window; −1 where there is none."""
    first, before, size = window
    return tl.load(first + (places + (places >= before)), places < size, other=-1).to(tl.int32)


@triton.jit
def _distinct_row(window: tl.tuple, rows: Tile, place: Scalar) -> tl.tuple:
    """The row at this place, and how often the window's `rows` hold it; 0 if it came earlier."""
    row = _window_rows(window, place)
    shares = tl.where(tl.arange(0, rows.shape[0]) < place, -rows.shape[0], 1)
    return row, tl.maximum(tl.sum(tl.where(rows == row, shares, 0)), 0)


@triton.jit(do_not_specialize=["first", "count", "stride", "negative_count"])
def add_gradients(
    first: int,  # the centre words are those at first, first + stride, ... of the batch
    centres: tl.tuple,
    contexts: tl.tuple,
    documents: tl.tuple,
    lengths: tl.tensor,  # (4,): those of the last step's lists of rows, to be cleared
    batch: tl.tuple,  # a Batch, with the negatives as (negatives, count)
    totals: tl.tensor,  # (count, 3): each centre word's loss, active terms and terms
    count: int,
    stride: int,
    negative_count: int,
    target: float,
    document_target: float,
    joint: tl.constexpr,
    pooled: tl.constexpr,
    group: tl.constexpr,  # the contexts of a word, for co-occurrences; else 0
    window_places: tl.constexpr,  # a power of two that holds the widest window
    held_count: tl.constexpr,  # the negatives whose gradients are summed in registers
    all_held: tl.constexpr,
    holds_points: tl.constexpr,  # whether those negatives' points stay in registers too
    slots: tl.constexpr,  # a power of two above the negatives, where all their scores are kept
    shape: tl.constexpr,
    window_shape: tl.constexpr,
    document_shape: tl.constexpr,  # of rank 0 without documents
    similarity: tl.constexpr,
    document_similarity: tl.constexpr,
    alone: tl.constexpr,
    term: tl.constexpr,
    whole: tl.constexpr,
    words_learn: tl.constexpr,
) -> None:
    if tl.program_id(0) == 0:
        tl.store(lengths + tl.arange(0, 4), 0)
    at = first + tl.program_id(0).to(tl.int64) * stride
    if at >= count:
        return
    tokens, document_of, befores, afters, drawn, near, pair_targets = batch
    word, document = tl.load(tokens + at).to(tl.int32), tl.load(document_of + at)
    before = tl.load(befores + at).to(tl.int32)
    size = before + tl.load(afters + at).to(tl.int32)
    # A window has its centre in its midst, and a group has not.
    window = (near + at * group, size, size) if group else (near + at - before, before, size)
    rows = _window_rows(window, tl.arange(0, window_places))
    u = fetch(centres, word, shape)
    negatives = start_negatives(
        centres, drawn + at, count, negative_count, held_count, holds_points, shape
    )
    centre = word, u, negatives
    sums = start_sums(centre, slots)
    joined = tl.zeros((slots,), tl.float32)
    if joint:
        point = fetch(documents, document, document_shape)
        joined = score_all(centre, point, slots, shape, document_similarity)

    if pooled:
        mean, members = zeros_like(u), size
        if document_shape[1] > 0:
            mean, members = fetch(documents, document, document_shape), size + 1
        for place in range(size):
            mean = add_scaled(mean, 1.0, fetch(contexts, _window_rows(window, place), window_shape))
        if members > 0:
            mean = scale(mean, 1 / members.to(tl.float32))
            sums, gradient, moves = score_context(
                *(centre, sums, mean, 1, target, joined, "plain", shape),
                *(similarity, alone, term, whole, words_learn, all_held),
            )
            if words_learn:
                for place in range(size):
                    row, copies = _distinct_row(window, rows, place)
                    point = fetch(contexts, row, window_shape) if window_shape[4] > 0 else mean
                    total = scale(gradient, copies.to(tl.float32))
                    add_gradient(contexts, row, moves & (copies > 0), window_shape, point, total)
            if document_shape[1] > 0:
                add_gradient(documents, document, moves, document_shape, mean, gradient)
    else:
        for place in range(size):
            if group:
                row, copies = _window_rows(window, place), 1
                given = tl.load(pair_targets + at * group + place)
            else:
                row, copies = _distinct_row(window, rows, place)
                given = target
            if copies > 0:
                context = fetch(contexts, row, window_shape)
                sums, gradient, moves = score_context(
                    *(centre, sums, context, copies, given, joined, "joint" if joint else "plain"),
                    *(shape, similarity, alone, term, whole, words_learn, all_held),
                )
                if words_learn:
                    add_gradient(contexts, row, moves, window_shape, context, gradient)
        if document_shape[1] > 0:
            point = fetch(documents, document, document_shape)
            sums, document_gradient, document_moves = score_context(
                *(centre, sums, point, 1, document_target, joined),
                *("given" if joint else "plain", shape, document_similarity),
                *(alone, term, whole, words_learn, all_held),
            )
            add_gradient(
                documents, document, document_moves, document_shape, point, document_gradient
            )

    u_sum, u_moves, held_sums, held_moves, _, found_totals = sums
    if words_learn:
        add_gradient(centres, word, u_moves, shape, u, u_sum)
        write_sums(negatives, held_sums, held_moves, shape)
    for number in tl.static_range(3):
        tl.store(totals + (3 * at + number), found_totals[number])
