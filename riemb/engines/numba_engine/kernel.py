"""The one kernel skeleton: a Riemannian step for each centre word of a batch.

The centre word and its negatives are the *candidates*; the window's words and the document are
their *partners*. For a centre word the kernel

1. copies the candidates side by side, and merges repeated negatives and repeated partners;
2. computes M = AᵀB for each candidate and partner, eight partners to a group of lanes;
3. turns each M into a score and W = ∂score/∂M, and the scores into slopes ∂loss/∂score, by the
   code that was emitted from the recipe's similarity and loss;
4. adds slope · B Wᵀ to the candidates' gradients, and steps each partner by Σ slope · A W;
5. steps the candidates.

Every gradient is thus taken at the rows' values before the step, and no row steps twice. In a
pooled recipe there is one partner, the mean, and each of its rows steps by its gradient.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from riemb.engines.numba_engine.listing import list_candidates, list_window
from riemb.engines.numba_engine.optimizers import Table
from riemb.engines.numba_engine.pair_losses import pair_loss_kernel
from riemb.engines.numba_engine.partners import partner_kernels
from riemb.engines.numba_engine.rows import no_step, row_kernels
from riemb.engines.numba_engine.simd.lanes import (
    WIDTH,
    either,
    inlined,
    lowest_bit,
    nonzero_bits,
    spread,
    total,
)
from riemb.engines.numba_engine.simd.matrices import (
    CACHE_LINE_FLOATS,
    Matrix,
    block,
    lane_of,
    lanes_at,
    local_floats,
    local_lanes,
    padded,
    row_of,
)
from riemb.engines.numba_engine.simd.products import blend, clear, copy
from riemb.engines.numba_engine.specialization import Partner, Specialization

_PREFETCH_DISTANCE = 2


class Constants(NamedTuple):
    """Numbers that are fixed for a run."""

    margin: float
    document_margin: float
    window_scale: float  # multiplies the similarity of two words
    document_scale: float
    cap: float


class Scratch(NamedTuple):
    """One thread's working memory."""

    blocks: np.ndarray  # (3, floats): the candidates, their gradients, a partner's gradient
    words: np.ndarray  # the candidates' rows, then the distinct rows of the window
    repeats: np.ndarray  # (1, ·) how often each distinct row of the window occurs
    points: np.ndarray  # the pooled points of `words`, the window's mean, and a row's gradient

    @classmethod
    def allocate(cls, shape: Specialization, window: int) -> "Scratch":
        floats = 3 * _block_columns(shape) * _stride(shape)
        memory = np.zeros(floats + CACHE_LINE_FLOATS, np.float32)
        aligned = memory[-memory.ctypes.data // 4 % CACHE_LINE_FLOATS :][:floats]
        places = 2 * window + WIDTH
        words = np.zeros(shape.negatives + 1 + places, np.int64)
        points = np.zeros((len(words) + 2, shape.height * shape.rank), np.float32)
        return cls(aligned.reshape(3, -1), words, np.zeros((1, places), np.float32), points)


def _stride(shape: Specialization) -> int:
    return padded(shape.height + shape.of_grams)


def _block_columns(shape: Specialization) -> int:
    return max((shape.negatives + 1) * shape.rank, (shape.document or shape.window).rank)


@inlined
def _note_pushes(pushes: Matrix, slopes: Matrix) -> int:
    """Note which candidates have a slope, and return a bit for each lane that has one."""
    any_slope = spread(0)
    for k in range(slopes.rows):
        pushes[k] = either(pushes[k], slopes[k])
        any_slope = either(any_slope, slopes[k])
    return nonzero_bits(any_slope)


def build_kernel(shape: Specialization) -> Any:
    """The kernel for one specialization, not yet compiled."""
    height, stride, joint, pooled = shape.height, _stride(shape), shape.joint, shape.pooled
    of_documents, with_documents = shape.document or shape.window, shape.document is not None
    r1, r2, copied = shape.rank, of_documents.rank, height if shape.of_grams else shape.dim
    count, words_learn, has_counts = shape.negatives + 1, shape.words_learn, shape.has_counts
    block_columns, overlap_columns = _block_columns(shape), max(2, count)
    scores_document = with_documents and not pooled
    pair_loss = pair_loss_kernel(shape.loss)

    @cache
    def rows_of(step: str, rank: int, from_pieces: bool) -> Any:
        return row_kernels(step, height, rank, shape.optimizer, from_pieces)

    @cache
    def meeting(partner: Partner) -> Any:
        own = rows_of(partner.step, partner.rank, partner.from_pieces).step
        return partner_kernels(shape, partner, no_step if pooled else own)

    await_centre, fetch_centre, centre_again, step_centre = rows_of(
        shape.step, r1, shape.from_pieces
    )
    await_word, fetch_word, word_again, step_row = rows_of(
        shape.window.step, r1, shape.window.from_pieces
    )
    step_document_row = rows_of(of_documents.step, r2, of_documents.from_pieces).step
    word_rows, multiply_word, score_words, plan_words, step_word, prepare, settle = meeting(
        shape.window
    )
    document_rows, multiply_document, score_document, plan_document, step_document, *_ = meeting(
        of_documents
    )

    @inlined
    def kernel(
        tables: tuple[Table, Table, Table],
        batch: Any,
        rates: tuple[float, float],
        constants: Constants,
        scratch: Scratch,
    ) -> tuple[float, float, float]:
        centres, contexts, documents = tables
        tokens, document_of, before, after, negatives, near, log_counts = batch
        words, store, cap = scratch.words, scratch.points, constants.cap
        candidates = row_of(scratch.blocks, 0, height, block_columns, stride)
        gradients = row_of(scratch.blocks, 1, height, block_columns, stride)
        spare = row_of(scratch.blocks, 2, height, block_columns, stride)
        blocks = candidates, gradients, spare
        mean = row_of(store, len(words), height, r1, height)
        handed_on = row_of(store, len(words) + 1, height, r1, height)
        window_repeats, first_lane = row_of(scratch.repeats, 0, 1, 1, 1), local_floats(WIDTH, 1)
        first_lane[0] = 1
        draws, overlaps = local_floats(count, 2), local_floats(count, overlap_columns)
        grams, document_grams = local_lanes(word_rows, r1), local_lanes(document_rows, r2)
        weights, document_weights = local_lanes(word_rows, r1), local_lanes(document_rows, r2)
        scores, document_scores = local_lanes(count, 1), local_lanes(count, 1)
        joined = local_lanes(count, 1) if joint else scores
        slopes, slope_sums = local_lanes(count, 1), local_lanes(count, 1)
        pushes = local_lanes(count, 1)  # not 0 if the candidate has a gradient

        loss = active = terms = 0.0
        length = len(tokens)
        for at in range(length):
            rate = rates[0] + rates[1] * at
            soon = min(at + _PREFETCH_DISTANCE, length - 1)
            await_centre(centres, tokens[soon])
            for k in range(count - 1):
                await_centre(centres, negatives[k, soon])
            if has_counts:
                for lane in range(WIDTH):
                    await_word(contexts, near[min(at + 1, soon) * WIDTH + lane])
            else:
                entering = min(soon + len(scratch.repeats[0]) // 2 - WIDTH // 2, length - 1)
                await_word(contexts, near[entering])

            counted = list_candidates(words, draws, tokens[at], negatives, at)
            first = at * WIDTH if has_counts else at - before[at]
            last = first + before[at] + after[at]
            centre = last if has_counts else at
            distinct = list_window(words, count, window_repeats, near, first, centre, last)
            for k in range(count):
                row = fetch_centre(centres, words[k], store, k)
                copy(block(candidates, 0, k * r1, copied, r1), row)
                slope_sums[k] = pushes[k] = 0
            for slot in range(count, count + distinct):
                fetch_word(contexts, words[slot], store, slot)
            prepare(overlaps, candidates)
            document = row_of(documents.points, document_of[at], height, r2, height)
            partners, pairs = distinct, last - first + (with_documents and not joint)
            if pooled:
                share = np.float32(1 / max(pairs, 1))
                partners = pairs = min(pairs, 1)
                clear(mean)
                if with_documents:
                    blend(mean, 0, mean, share, document)
                for slot in range(count, count + distinct):
                    row = word_again(contexts, words[slot], store, slot)
                    blend(mean, 1, mean, share * window_repeats[slot - count], row)
            terms += counted * pairs
            if scores_document:
                multiply_document(document_grams, candidates, document)
                scale = constants.document_scale
                score_document(document_scores, document_weights, document_grams, overlaps, scale)

            losses, actives = spread(0), spread(0)
            for group in range(0, partners, WIDTH):
                for lane in range(min(WIDTH, partners - group)):
                    slot = count + group + lane
                    row = mean if pooled else word_again(contexts, words[slot], store, slot)
                    multiply_word(lane_of(grams, lane), candidates, row)
                score_words(scores, weights, grams, overlaps, constants.window_scale)
                if joint:
                    for k in range(count):
                        joined[k] = scores[k] + document_scores[k]
                present = lanes_at(first_lane, 0) if pooled else lanes_at(window_repeats, group)
                margins = spread(constants.margin)
                if has_counts:
                    margins = lanes_at(row_of(log_counts, at, WIDTH, 1, WIDTH), 0)
                lost, live = pair_loss(slopes, joined, draws, present, margins)
                losses += lost
                actives += live
                for k in range(count if joint else 0):
                    slope_sums[k] += slopes[k]
                pending = _note_pushes(pushes, slopes)
                plan_words(weights, grams, slopes, overlaps, constants.window_scale, rate, cap)

                is_pushed = pending != 0
                while (words_learn or pooled) and pending:
                    lane = lowest_bit(pending)
                    pending &= pending - 1
                    slot = count + group + lane
                    row = mean if pooled else word_again(contexts, words[slot], store, slot)
                    mixing, slope = lane_of(weights, lane), lane_of(slopes, lane)
                    step_word(contexts, words[slot], row, blocks, mixing, slope, rate, cap)
                if pooled and is_pushed:
                    gradient = block(spare, 0, 0, height, r1)
                    for slot in range(count, count + distinct * words_learn):
                        row = word_again(contexts, words[slot], store, slot)
                        blend(handed_on, window_repeats[slot - count], gradient, 0, gradient)
                        step_row(contexts, words[slot], row, handed_on, rate, cap)
                    if with_documents:
                        step_document_row(documents, document_of[at], document, gradient, rate, cap)

            if scores_document:
                # Every lane holds the same document.
                if joint:
                    for k in range(count):
                        slopes[k] = total(slope_sums[k])
                else:
                    margins = spread(constants.document_margin)
                    lost, live = pair_loss(slopes, document_scores, draws, spread(1), margins)
                    losses += lost * (1 / WIDTH)
                    actives += live * (1 / WIDTH)
                if _note_pushes(pushes, slopes):
                    scale, index = constants.document_scale, document_of[at]
                    plan_document(
                        document_weights, document_grams, slopes, overlaps, scale, rate, cap
                    )
                    shares, slope = lane_of(document_weights, 0), lane_of(slopes, 0)
                    step_document(documents, index, document, blocks, shares, slope, rate, cap)

            for k in range(count):
                if nonzero_bits(pushes[k]):
                    gradient = block(gradients, 0, k * r1, height, r1)
                    settle(gradient, block(candidates, 0, k * r1, height, r1))
                    if words_learn:
                        row = centre_again(centres, words[k], store, k)
                        step_centre(centres, words[k], row, gradient, rate, cap)
                    clear(gradient)
            loss += total(losses)
            active += total(actives)
        return loss, active, terms

    return kernel
