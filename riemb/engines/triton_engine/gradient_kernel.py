"""The gradient kernel: adds each centre word's gradients to the tables' gradient buffers.

The centre word u and its negatives are the *candidates*; the window's words and the document are
their *contexts*. For each context B and candidate A, the code that was emitted from the recipe
turns M = AᵀB into a score and W = ∂score/∂M, and the scores into a slope ∂loss/∂score. A gains
slope · B Wᵀ, and B gains slope · A W.

Each row's gradient is summed in registers, and added to memory atomically once for each centre
word. A word that a window holds several times is scored once, and counts that many times.

Points are only read here. `rows.py` says what a table is.
"""

import triton
import triton.language as tl

from riemb.engines.triton_engine.columns import Columns, Tile, add_scaled, scale
from riemb.engines.triton_engine.negatives import (
    add_to_negative,
    fetch_negative,
    start_sums,
    write_sums,
)
from riemb.engines.triton_engine.rows import add_gradient, any_of, fetch
from riemb.engines.triton_engine.scoring import for_candidate, for_context, score_pair


@triton.jit
def _entry(values: Tile, chosen: Tile) -> Tile:
    """One of the numbers that are kept for each candidate."""
    return tl.sum(tl.where(chosen, values, 0.0), 1, keep_dims=True)


@triton.jit
def _whole_loss(
    centre: tl.tuple,
    context: Columns,
    present: Tile,
    positive: Tile,
    target: float,
    joined: Tile,
    shape: tl.constexpr,
    similarity: tl.constexpr,
    whole: tl.constexpr,
) -> tl.tuple:
    """A loss that is no sum of terms needs all the scores first, which costs a pass of its own.

    Gives the loss, and side by side the slopes of u and of the negatives that count.
    """
    slots = tl.arange(0, joined.shape[1])[None, :]
    scores = tl.where(slots == 0, positive, 0.0)
    count = tl.zeros(positive.shape, tl.int32)
    k = tl.full((), 0, tl.int64)
    while k < centre[5]:
        _, counted, negative = fetch_negative(centre, k, present, shape)
        score = score_pair(negative, context, counted, shape, similarity)[0] + _entry(
            joined, slots == k + 1
        )
        count += counted.to(tl.int32)
        scores = tl.where(counted & (slots == count), score, scores)
        k += 1
    return whole(target, scores, count)


@triton.jit
def _score_context(
    centre: tl.tuple,
    sums: tl.tuple,
    context: Columns,
    copies: Tile,
    target: float,
    joined: Tile,
    role: tl.constexpr,
    shape: tl.constexpr,
    similarity: tl.constexpr,
    alone: tl.constexpr,
    term: tl.constexpr,
    whole: tl.constexpr,
    words_learn: tl.constexpr,
    all_held: tl.constexpr,
) -> tl.tuple:
    """Score a context that counts `copies` times against all candidates, and add up the gradients.

    Gives the new sums, the context's gradient, and whether it has one.

    In the joint objective, `joined` holds the document's score for each candidate. A context in
    the role "joint" adds these to its own scores, and its slopes to the candidates' `slopes`.
    The document, in the role "given", has no loss of its own and takes those slopes.
    """
    centres, u, negatives = centre[0], centre[2], centre[5]
    u_gradient, u_moves, held, slopes, loss, active, terms = sums
    slots = tl.arange(0, joined.shape[1])[None, :]
    gradient = [tl.zeros_like(column) for column in context]
    present, copies = copies > 0, copies.to(tl.float32)

    positive, u_weights = score_pair(u, context, present, shape, similarity)
    if role == "joint":
        positive += _entry(joined, slots == 0)
    if role == "given":
        u_slope = _entry(slopes, slots == 0)
    elif whole is None:
        own, u_slope = alone(target, positive)
        loss += tl.where(present, copies * own, 0.0)
    else:
        added = joined if role == "joint" else tl.zeros_like(joined)
        own, found = _whole_loss(
            centre, context, present, positive, target, added, shape, similarity, whole
        )
        u_slope = _entry(found, slots == 0)
        loss += tl.where(present, copies * own, 0.0)

    moves = present & False
    place = tl.zeros(present.shape, tl.int32)
    k = tl.full((), 0, tl.int64)
    while k < negatives:
        row, counted, negative = fetch_negative(centre, k, present, shape)
        score, weights = score_pair(negative, context, counted, shape, similarity)
        if role == "joint":
            score += _entry(joined, slots == k + 1)
        if role == "given":
            slope = _entry(slopes, slots == k + 1)
        else:
            if whole is None:
                lost, pull, slope = term(target, positive, score)
                u_slope += tl.where(counted, pull, 0.0)
                loss += tl.where(counted, copies * lost, 0.0)
            else:
                place += counted.to(tl.int32)
                slope = _entry(found, slots == place)
            slope = tl.where(counted, copies * slope, 0.0)
            active += tl.where(counted & (target - positive + score > 0), copies, 0.0)
            terms += tl.where(counted, copies, 0.0)
        if role == "joint":
            slopes += tl.where(slots == k + 1, slope, 0.0)
        if any_of(slope != 0, shape):
            gradient = add_scaled(gradient, slope, for_context(negative, context, weights, shape))
            moves = moves | (slope != 0)
            if words_learn:
                away = for_candidate(negative, context, weights, shape)
                held = add_to_negative(centres, held, row, negative, slope, away, shape, all_held)
        k += 1

    u_slope = tl.where(present, copies * u_slope, 0.0)
    if role == "joint":
        slopes += tl.where(slots == 0, u_slope, 0.0)
    moves = moves | (u_slope != 0)
    if any_of(moves, shape):
        u_gradient = add_scaled(u_gradient, u_slope, for_candidate(u, context, u_weights, shape))
        u_moves = u_moves | (u_slope != 0)
        gradient = add_scaled(gradient, u_slope, for_context(u, context, u_weights, shape))
    return (u_gradient, u_moves, held, slopes, loss, active, terms), gradient, moves


@triton.jit
def _window_rows(window: tl.tuple, places: Tile) -> Tile:
    """The rows at these places of each window; −1 where there is none."""
    first, before, size = window
    return tl.load(first + places + (places >= before), places < size, other=-1)


@triton.jit
def _distinct_row(window: tl.tuple, rows: Tile, place: Tile) -> tl.tuple:
    """The row at this place, and how often the window's `rows` hold it; 0 if it came earlier."""
    row, places = _window_rows(window, place), tl.arange(0, rows.shape[1])[None, :]
    shares = tl.where(places < place, -rows.shape[1], 1)
    copies = tl.sum(tl.where(rows == row.to(tl.int32), shares, 0), 1, keep_dims=True)
    return row, tl.where(row >= 0, tl.maximum(copies, 0), 0)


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
    side: tl.constexpr,
    joint: tl.constexpr,
    pooled: tl.constexpr,
    group: tl.constexpr,  # the contexts of a word, for co-occurrences; else 0
    window_places: tl.constexpr,  # a power of two that holds the widest window
    held_count: tl.constexpr,  # the negatives whose gradients are summed in registers
    all_held: tl.constexpr,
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
    tokens, document_of, befores, afters, negatives, near, pair_targets = batch
    at = first + (tl.program_id(0).to(tl.int64) * side + tl.arange(0, side)[:, None]) * stride
    real = at < count
    word = tl.load(tokens + at, real, other=0)
    before = tl.load(befores + at, real, other=0)
    size = before + tl.load(afters + at, real, other=0)
    document = tl.load(document_of + at, real, other=0)
    u = fetch(centres, word, real, shape)
    # A window has its centre in its midst, and a group has not.
    window = (near + at * group, size, size) if group else (near + at - before, before, size)
    rows = _window_rows(window, tl.arange(0, window_places)[None, :]).to(tl.int32)
    centre = centres, word, u, negatives + at, count, negative_count

    joined = tl.zeros((side, slots), tl.float32)
    zero = tl.zeros((side, 1), tl.float32)
    held = start_sums(centre, real, held_count)
    sums = [tl.zeros_like(column) for column in u], zero != 0, held, joined, zero, zero, zero
    if joint:
        places = tl.arange(0, slots)[None, :]
        point = fetch(documents, document, real, document_shape)
        joined = tl.where(
            places == 0, score_pair(u, point, real, shape, document_similarity)[0], joined
        )
        k = tl.full((), 0, tl.int64)
        while k < negative_count:
            negative = fetch_negative(centre, k, real, shape)[2]
            joined = tl.where(
                places == k + 1,
                score_pair(negative, point, real, shape, document_similarity)[0],
                joined,
            )
            k += 1

    place, widest = tl.full((), 0, tl.int64), tl.max(size)
    if pooled:
        mean, members = [tl.zeros_like(column) for column in u], size
        if document_shape[1] > 0:
            mean, members = fetch(documents, document, real, document_shape), size + real
        while place < widest:
            row = _window_rows(window, place)
            mean = add_scaled(mean, 1.0, fetch(contexts, row, row >= 0, window_shape))
            place += 1
        mean = scale(mean, 1 / tl.maximum(members, 1).to(tl.float32))
        sums, gradient, moves = _score_context(
            *(centre, sums, mean, tl.minimum(members, 1), target, joined, "plain", shape),
            *(similarity, alone, term, whole, words_learn, all_held),
        )
        if words_learn:
            while place > 0:
                place -= 1
                row, copies = _distinct_row(window, rows, place)
                point = (
                    fetch(contexts, row, copies > 0, window_shape) if window_shape[4] > 0 else mean
                )
                total = scale(gradient, copies.to(tl.float32))
                add_gradient(contexts, row, moves & (copies > 0), window_shape, point, total)
        if document_shape[1] > 0:
            add_gradient(documents, document, moves, document_shape, mean, gradient)
    else:
        while place < widest:
            if group:
                row = _window_rows(window, place)
                copies = (row >= 0).to(tl.int32)
                given = tl.load(pair_targets + at * group + place, row >= 0, other=0.0)
            else:
                row, copies = _distinct_row(window, rows, place)
                given = target
            context = fetch(contexts, row, copies > 0, window_shape)
            sums, gradient, moves = _score_context(
                *(centre, sums, context, copies, given, joined, "joint" if joint else "plain"),
                *(shape, similarity, alone, term, whole, words_learn, all_held),
            )
            if words_learn:
                add_gradient(contexts, row, moves, window_shape, context, gradient)
            place += 1
        if document_shape[1] > 0:
            point = fetch(documents, document, real, document_shape)
            sums, own_gradient, own_moves = _score_context(
                *(centre, sums, point, real.to(tl.int32), document_target, joined),
                *("given" if joint else "plain", shape, document_similarity),
                *(alone, term, whole, words_learn, all_held),
            )
            add_gradient(documents, document, own_moves, document_shape, point, own_gradient)

    if words_learn:
        add_gradient(centres, word, sums[1], shape, u, sums[0])
        write_sums(centres, sums[2], shape)
    for total_number in tl.static_range(3):
        tl.store(totals + (3 * at + total_number), sums[4 + total_number], real)
