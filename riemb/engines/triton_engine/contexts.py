"""Scores one context against the centre word and its negatives, and adds up the gradients.

For the context B and each candidate A, the code that was emitted from the recipe turns M = AᵀB
into a score and W = ∂score/∂M, and the scores into a slope ∂loss/∂score. A gains slope · B Wᵀ, and
B gains slope · A W.

`centre` is `(word, point, negatives)`; `negatives.py` describes the last. Where the scores or the
slopes of all the candidates are kept, they lie side by side in one tile, the centre word's first.
"""

import triton
import triton.language as tl

from riemb.engines.triton_engine.columns import Columns, Scalar, Tile, zeros_like
from riemb.engines.triton_engine.negatives import fetch_negative, held_point
from riemb.engines.triton_engine.rows import add_gradient
from riemb.engines.triton_engine.scoring import add_pair_gradients, score_pair


@triton.jit
def _is_at(values: Tile, place: Scalar) -> Tile:
    return tl.arange(0, values.shape[0]) == place


@triton.jit
def _entry(values: Tile, place: Scalar) -> Scalar:
    return tl.sum(tl.where(_is_at(values, place), values, 0.0))


@triton.jit
def start_sums(centre: tl.tuple, slots: tl.constexpr) -> tl.tuple:
    """What is summed over a centre word's contexts.

    That is the gradient of the centre word and whether it has one, the same for each held negative,
    the candidates' slopes, and the totals of the loss, the active terms and all terms.
    """
    u, held_rows = centre[1], centre[2][4]
    zero, no = tl.zeros((), tl.float32), tl.full((), False, tl.int1)
    held_sums, held_moves = [zeros_like(u) for _ in held_rows], [no for _ in held_rows]
    slopes = tl.zeros((slots,), tl.float32)
    return zeros_like(u), no, held_sums, held_moves, slopes, (zero, zero, zero)


@triton.jit
def score_all(
    centre: tl.tuple,
    context: Columns,
    slots: tl.constexpr,
    shape: tl.constexpr,
    similarity: tl.constexpr,
) -> Tile:
    """Each candidate's score."""
    _, u, negatives = centre
    scores = tl.zeros((slots,), tl.float32)
    scores = tl.where(_is_at(scores, 0), score_pair(u, context, shape, similarity)[0], scores)
    for k in range(negatives[3]):
        score = score_pair(fetch_negative(negatives, k, shape)[1], context, shape, similarity)[0]
        scores = tl.where(_is_at(scores, k + 1), score, scores)
    return scores


@triton.jit
def _whole_loss(
    centre: tl.tuple,
    context: Columns,
    positive: Scalar,
    target: float,
    joined: Tile,
    shape: tl.constexpr,
    similarity: tl.constexpr,
    whole: tl.constexpr,
) -> tl.tuple:
    """A loss that is no sum of terms needs all the scores first, which costs a pass of its own.

    Gives the loss, and side by side the slopes of the centre word and of the negatives that count.
    """
    word, _, negatives = centre
    scores, count = tl.where(_is_at(joined, 0), positive, 0.0), 0
    for k in range(negatives[3]):
        row, negative = fetch_negative(negatives, k, shape)
        score = score_pair(negative, context, shape, similarity)[0] + _entry(joined, k + 1)
        count += (row != word).to(tl.int32)
        scores = tl.where((row != word) & _is_at(scores, count), score, scores)
    return whole(target, scores, count)


@triton.jit
def _negative_slope(
    pair: tl.tuple,
    running: tl.tuple,
    k: Scalar,
    counted: Scalar,
    score: Scalar,
    role: tl.constexpr,
    term: tl.constexpr,
) -> tl.tuple:
    """Negative k's slope, and `running` with its part added.

    A negative that is the centre word itself is not `counted`.
    """
    positive, target, copies, joined, whole_slopes = pair
    u_slope, slopes, place, loss, active, terms = running
    if role == "joint":
        score += _entry(joined, k + 1)
    if role == "given":
        slope = _entry(slopes, k + 1)
    else:
        weight = tl.where(counted, copies, 0.0)
        if term is None:
            place += counted.to(tl.int32)
            slope = _entry(whole_slopes, place)
        else:
            lost, pull, slope = term(target, positive, score)
            u_slope += tl.where(counted, pull, 0.0)
            loss += tl.where(counted, copies * lost, 0.0)
        slope = tl.where(counted, copies * slope, 0.0)
        active += tl.where(target - positive + score > 0, weight, 0.0)
        terms += weight
    if role == "joint":
        slopes += tl.where(_is_at(slopes, k + 1), slope, 0.0)
    return slope, (u_slope, slopes, place, loss, active, terms)


@triton.jit
def score_context(
    centre: tl.tuple,
    sums: tl.tuple,
    context: Columns,
    copies: Scalar,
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
    """For a context that counts `copies` times: the new sums, its gradient, and whether it has one.

    In the joint objective, `joined` holds the document's score for each candidate. A context in
    the role "joint" adds these to its own scores, and its slopes to those in the sums. The
    document, in the role "given", has no loss of its own and takes those slopes.
    """
    word, u, negatives = centre
    u_sum, u_moves, held_sums, held_moves, slopes, totals = sums
    loss, active, terms = totals
    copies, whole_slopes = tl.cast(copies, tl.float32), joined

    positive, u_weights = score_pair(u, context, shape, similarity)
    if role == "joint":
        positive += _entry(joined, 0)
    if role == "given":
        u_slope = _entry(slopes, 0)
    else:
        if whole is None:
            lost, u_slope = alone(target, positive)
        else:
            added = joined if role == "joint" else tl.zeros_like(joined)
            lost, whole_slopes = _whole_loss(
                centre, context, positive, target, added, shape, similarity, whole
            )
            u_slope = _entry(whole_slopes, 0)
        loss += copies * lost

    pair = positive, target, copies, joined, whole_slopes
    running = u_slope, slopes, tl.zeros((), tl.int32), loss, active, terms
    gradient, moves = zeros_like(context), tl.full((), False, tl.int1)
    new_sums: tl.tuple = ()
    new_moves: tl.tuple = ()
    for j in tl.static_range(len(held_sums)):
        held = held_point(negatives, j, shape)
        held_score, held_weights = score_pair(held, context, shape, similarity)
        held_slope, running = _negative_slope(
            pair, running, j, negatives[4][j] != word, held_score, role, term
        )
        held_sum, gradient = add_pair_gradients(
            held, context, held_sums[j], gradient, held_slope, held_weights, shape
        )
        new_sums = new_sums + (held_sum,)
        new_moves = new_moves + (held_moves[j] | (held_slope != 0),)
        moves |= held_slope != 0
    if not all_held:
        for k in range(len(held_sums), negatives[3]):
            row, negative = fetch_negative(negatives, k, shape)
            score, weights = score_pair(negative, context, shape, similarity)
            slope, running = _negative_slope(pair, running, k, row != word, score, role, term)
            away, gradient = add_pair_gradients(
                negative, context, zeros_like(u), gradient, slope, weights, shape
            )
            moves |= slope != 0
            if words_learn:
                add_gradient(negatives[0], row, slope != 0, shape, negative, away)

    u_slope, slopes, _, loss, active, terms = running
    u_slope *= copies
    if role == "joint":
        slopes += tl.where(_is_at(slopes, 0), u_slope, 0.0)
    u_sum, gradient = add_pair_gradients(u, context, u_sum, gradient, u_slope, u_weights, shape)
    sums = u_sum, u_moves | (u_slope != 0), new_sums, new_moves, slopes, (loss, active, terms)
    return sums, gradient, moves | (u_slope != 0)
