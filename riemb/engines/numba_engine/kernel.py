"""The one kernel skeleton: a Riemannian step for each centre word of a batch.

The centre word and its negatives are the *candidates*; the window's words and the document are
their *partners*. For a centre word the kernel

1. copies the candidates side by side, and merges repeated negatives and repeated partners;
2. computes M = AᵀB for each candidate and partner, eight partners to a group of lanes;
3. turns each M into a score and W = ∂score/∂M, and the scores into slopes ∂loss/∂score, by the
   code that was emitted from the recipe's similarity and loss;
4. adds slope · B Wᵀ to the candidates' gradients, and steps each partner by Σ slope · A W;
5. steps the candidates.

Every gradient is thus taken at the rows' values before the step, and no row steps twice.
"""

from typing import Any, NamedTuple

import numpy as np

from riemb.engines.numba_engine.manifolds import manifold_kernels
from riemb.engines.numba_engine.optimizers import OPTIMIZERS, Table
from riemb.engines.numba_engine.pair_losses import pair_loss_kernel
from riemb.engines.numba_engine.partners import mixes, partner_kernels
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
    prefetch,
    row_of,
)
from riemb.engines.numba_engine.simd.products import clear, copy, upper_gram
from riemb.engines.numba_engine.specialization import Specialization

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

    @classmethod
    def allocate(cls, shape: Specialization, window: int) -> "Scratch":
        floats = 3 * _block_columns(shape) * padded(shape.height)
        memory = np.zeros(floats + CACHE_LINE_FLOATS, np.float32)
        aligned = memory[-memory.ctypes.data // 4 % CACHE_LINE_FLOATS :][:floats]
        places = 2 * window + WIDTH
        words = np.zeros(shape.negatives + 1 + places, np.int64)
        return cls(aligned.reshape(3, -1), words, np.zeros((1, places), np.float32))


def _block_columns(shape: Specialization) -> int:
    return max((shape.negatives + 1) * shape.rank, (shape.document or shape.window).rank)


@inlined
def _list_candidates(words: Any, draws: Matrix, centre: int, negatives: Any, at: int) -> float:
    """Fill in the candidates and their `draws` (see `pair_losses.py`); return how many count."""
    words[0] = centre
    counted = 0
    for k in range(1, draws.rows):
        words[k] = negatives[k - 1, at]
        first = k
        for earlier in range(k - 1, -1, -1):
            first = earlier if words[earlier] == words[k] else first
        draws[k, 0], draws[k, 1] = 0, first
        draws[first, 0] += 1
        counted += first > 0
    return counted


@inlined
def _list_window(
    words: Any, offset: int, repeats: Matrix, tokens: Any, first: int, centre: int, last: int
) -> int:
    """Put the window's distinct words after `offset`, with their counts; return how many."""
    count = 0
    seen = 0  # a one-word Bloom filter that spares most words the search
    for place in range(first, last):
        word = tokens[np.uint64(place + (place >= centre))]
        bit = 1 << (word & 63)
        slot = count
        if seen & bit:
            slot = 0
            while slot < count and words[np.uint64(offset + slot)] != word:
                slot += 1
        seen |= bit
        if slot == count:
            words[np.uint64(offset + count)] = word
            repeats[count] = 1
            count += 1
        else:
            repeats[slot] += 1
    for lane in range(WIDTH):
        repeats[count + lane] = 0
    return count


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
    dim, height, stride, joint = shape.dim, shape.height, padded(shape.height), shape.joint
    of_documents, with_documents = shape.document or shape.window, shape.document is not None
    r1, r2 = shape.rank, of_documents.rank
    count, words_learn = shape.negatives + 1, shape.words_learn
    block_columns, needs_overlaps = _block_columns(shape), mixes(shape)
    pair_loss = pair_loss_kernel(shape.loss)
    step_candidate = OPTIMIZERS[shape.optimizer](manifold_kernels(shape.step, r1))
    for_words = partner_kernels(shape, shape.window)
    word_rows, multiply_word, score_words, plan_words, step_word = for_words
    document_rows, multiply_document, score_document, plan_document, step_document = (
        for_words if of_documents == shape.window else partner_kernels(shape, of_documents)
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
        tokens, document_of, before, after, negatives = batch
        words, cap = scratch.words, constants.cap
        candidates = row_of(scratch.blocks, 0, height, block_columns, stride)
        gradients = row_of(scratch.blocks, 1, height, block_columns, stride)
        blocks = candidates, gradients, row_of(scratch.blocks, 2, height, block_columns, stride)
        window_repeats = row_of(scratch.repeats, 0, 1, 1, 1)
        draws, overlaps = local_floats(count, 2), local_floats(count, count)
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
            prefetch(row_of(centres.points, tokens[soon], height, r1, height))
            for k in range(count - 1):
                prefetch(row_of(centres.points, negatives[k, soon], height, r1, height))
            entering = min(soon + len(scratch.repeats[0]) // 2 - WIDTH // 2, length - 1)
            prefetch(row_of(contexts.points, tokens[entering], height, r1, height))

            counted = _list_candidates(words, draws, tokens[at], negatives, at)
            first, last = at - before[at], at + after[at]
            partners = _list_window(words, count, window_repeats, tokens, first, at, last)
            terms += counted * (last - first + (with_documents and not joint))
            for k in range(count):
                row = row_of(centres.points, words[k], height, r1, height)
                copy(block(candidates, 0, k * r1, dim, r1), row)
                slope_sums[k] = pushes[k] = 0
            if needs_overlaps:
                upper_gram(overlaps, block(candidates, 0, 0, dim, count))
            document = row_of(documents.points, document_of[at], height, r2, height)
            if with_documents:
                multiply_document(document_grams, candidates, document)
                score_document(
                    document_scores, document_weights, document_grams, constants.document_scale
                )

            losses, actives = spread(0), spread(0)
            for group in range(0, partners, WIDTH):
                for lane in range(min(WIDTH, partners - group)):
                    row = row_of(contexts.points, words[count + group + lane], height, r1, height)
                    multiply_word(lane_of(grams, lane), candidates, row)
                score_words(scores, weights, grams, constants.window_scale)
                if joint:
                    for k in range(count):
                        joined[k] = scores[k] + document_scores[k]
                present = lanes_at(window_repeats, group)
                lost, live = pair_loss(slopes, joined, draws, present, constants.margin)
                losses += lost
                actives += live
                for k in range(count if joint else 0):
                    slope_sums[k] += slopes[k]
                pending = _note_pushes(pushes, slopes)
                plan_words(weights, grams, slopes, overlaps, constants.window_scale, rate, cap)

                while words_learn and pending:
                    lane = lowest_bit(pending)
                    pending &= pending - 1
                    word = words[count + group + lane]
                    row = row_of(contexts.points, word, height, r1, height)
                    mixing, slope = lane_of(weights, lane), lane_of(slopes, lane)
                    step_word(contexts, word, row, blocks, mixing, slope, rate, cap)

            if with_documents:
                # Every lane holds the same document.
                if joint:
                    for k in range(count):
                        slopes[k] = total(slope_sums[k])
                else:
                    margin = constants.document_margin
                    lost, live = pair_loss(slopes, document_scores, draws, spread(1), margin)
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
                    row = row_of(centres.points, words[k], height, r1, height)
                    gradient = block(gradients, 0, k * r1, height, r1)
                    if words_learn:
                        step_candidate(centres, words[k], row, gradient, rate, cap)
                    clear(gradient)
            loss += total(losses)
            active += total(actives)
        return loss, active, terms

    return kernel
