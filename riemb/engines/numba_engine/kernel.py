"""The one kernel skeleton: a Riemannian step for each centre word of a batch.

The centre word and its negatives are the *candidates*; the window's words and the document are
their *contexts*. For a centre word the kernel

1. copies the candidates side by side, and merges repeated negatives and repeated contexts;
2. computes M = AᵀB for each candidate and context, eight contexts to a group of lanes;
3. turns each M into a score and W = ∂score/∂M, and the scores into slopes ∂loss/∂score, by the
   code that was emitted from the recipe's similarity and loss;
4. adds slope · B Wᵀ to the candidates' gradients, and steps each context by Σ slope · A W;
5. steps the candidates.

Every gradient is thus taken at the rows' values before the step, and no row steps twice. In a
pooled recipe there is one context, the mean, and each of its rows steps by its gradient.

A context word steps for each centre word whose window holds it. One step for several would save
little time, and it costs quality; `benchmarks/README.md` has the figures.

The kernel's `turns` are the learning rates of all the batch's centre words. If it only sums the
gradients, they are the places of the centre words to take.
"""

from functools import cache, partial
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from riemb.engines.numba_engine.contexts import context_kernels, mixes
from riemb.engines.numba_engine.flat_means import flat_mean_step, has_flat_mean
from riemb.engines.numba_engine.listing import list_candidates, list_window
from riemb.engines.numba_engine.optimizers import Buffers
from riemb.engines.numba_engine.pair_losses import pair_loss_kernel
from riemb.engines.numba_engine.rows import RowKernels, row_kernels
from riemb.engines.numba_engine.simd.lanes import (
    WIDTH,
    either,
    inlined,
    lowest_bit,
    nonzero_bits,
    skip,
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
from riemb.engines.numba_engine.specialization import Specialization


class Constants(NamedTuple):
    """Numbers that are fixed for a run."""

    target: float
    document_target: float
    window_scale: float  # multiplies the similarity of two words
    document_scale: float
    clip: float


class Scratch(NamedTuple):
    """One thread's working memory."""

    blocks: (
        np.ndarray
    )  # (4, floats): the candidates, and the gradients of those, the window and the document
    words: np.ndarray  # the candidates' rows, then the distinct rows of the window
    repeats: np.ndarray  # (1, ·) how often each distinct row of the window occurs
    points: np.ndarray  # the pooled points of `words`, and the window's mean

    @classmethod
    def allocate(cls, shape: Specialization, window: int) -> "Scratch":
        floats = 4 * _block_columns(shape) * _stride(shape)
        memory = np.zeros(floats + CACHE_LINE_FLOATS, np.float32)
        aligned = memory[-memory.ctypes.data // 4 % CACHE_LINE_FLOATS :][:floats]
        places = 2 * window + WIDTH + 1
        words = np.zeros(shape.negatives + 1 + places, np.int64)
        points = np.zeros((len(words) + 1, shape.height * shape.rank), np.float32)
        return cls(aligned.reshape(4, -1), words, np.zeros((1, places), np.float32), points)


def _stride(shape: Specialization) -> int:
    return padded(shape.height + len(shape.parts) * shape.rank)


def _block_columns(shape: Specialization) -> int:
    return max(max(WIDTH, shape.negatives + 1) * shape.rank, (shape.document or shape.window).rank)


@inlined
def _note_gradients(has_gradient: Matrix, slopes: Matrix) -> int:
    """Note which candidates have a slope, and return a bit for each lane that has one."""
    any_slope = spread(0)
    for k in range(slopes.rows):
        has_gradient[k] = either(has_gradient[k], slopes[k])
        any_slope = either(any_slope, slopes[k])
    return nonzero_bits(any_slope)


def _namespace(parts: Any) -> Any:
    """numba looks a module's attributes up while it compiles, but not a named tuple's."""
    module = ModuleType(type(parts).__name__)
    vars(module).update(parts._asdict())
    return module


def _plug_ins(shape: Specialization) -> list[Any]:
    """The rows of the candidates, the window and the document; and how the last two are met."""
    kinds = shape.window, shape.document or shape.window

    @cache
    def rows(step: str, rank: int, from_pieces: bool) -> RowKernels:
        return row_kernels(step, shape.height, rank, shape.optimizer, from_pieces)

    parts: list[Any] = [rows(shape.step, shape.rank, shape.from_pieces)]
    for step, rank, _, from_pieces in kinds:
        parts.append(rows(step, rank, from_pieces))
        if mixes(shape) and rank == 1:  # it steps as it is met
            parts[-1] = parts[-1]._replace(begin=skip, solve=skip, finish=skip)
    return [*map(_namespace, [*parts, *map(cache(partial(context_kernels, shape)), kinds)])]


def build_kernel(shape: Specialization) -> Any:
    """The kernel for one specialization, not yet compiled."""
    height, stride, joint, pooled = shape.height, _stride(shape), shape.joint, shape.pooled
    r1, r2, with_documents = shape.rank, (shape.document or shape.window).rank, bool(shape.document)
    count, words_learn, has_counts = shape.negatives + 1, shape.words_learn, shape.has_counts
    block_columns, sums = _block_columns(shape), shape.optimizer == "sum"
    overlap_rows, overlap_columns, word_columns, text_columns = count, count, r1, r2
    if shape.of_grams:
        overlap_rows, overlap_columns = len(shape.parts) * r1 + height - shape.dim, count * r1
        word_columns = text_columns = 1
    copied = height if shape.of_grams else shape.dim
    # A document that is like a word is met with the window, as its last context.
    in_window = shape.document == shape.window and words_learn and not (joint or pooled)
    scores_document = with_documents and not (pooled or in_window)
    is_flat, step_flat = has_flat_mean(shape), flat_mean_step(shape)
    steps_words = words_learn and not is_flat
    steps_document = with_documents and not (in_window or is_flat)
    pair_loss = pair_loss_kernel(shape)
    centre, word, text, window, whole = _plug_ins(shape)
    centre_notes, word_notes, text_notes = (rows.note_rows for rows in (centre, word, text))
    word_grams, text_grams = window.gram_rows, whole.gram_rows

    @inlined
    def kernel(
        tables: tuple[Buffers, Buffers, Buffers],
        batch: Any,
        turns: np.ndarray,
        constants: Constants,
        scratch: Scratch,
    ) -> tuple[float, float, float]:
        centres, contexts, documents = tables
        tokens, document_of, before, after, negatives, nearby, pair_targets = batch
        words, store, clip = scratch.words, scratch.points, constants.clip
        candidates = row_of(scratch.blocks, 0, height, block_columns, stride)
        gradients = row_of(scratch.blocks, 1, height, block_columns, stride)
        spare = row_of(scratch.blocks, 2, height, block_columns, stride)
        # The document's gradient; in a pooled recipe, that is the mean's.
        shared = block(row_of(scratch.blocks, 3, height, block_columns, stride), 0, 0, height, r2)
        mean = row_of(store, len(words), height, r1, height)
        repeats, first_lane = row_of(scratch.repeats, 0, 1, 1, 1), local_floats(WIDTH, 1)
        numbers, first_lane[0] = local_floats(WIDTH, 1), 1
        for lane in range(WIDTH):
            numbers[lane] = lane
        draws, overlaps = local_floats(count, 2), local_floats(overlap_rows, overlap_columns)
        grams = local_lanes(word_grams, word_columns)
        weights = local_lanes(word_grams, word_columns)
        document_grams = local_lanes(text_grams, text_columns)
        document_weights = local_lanes(text_grams, text_columns)
        scores, document_scores = local_lanes(count, 1), local_lanes(count, 1)
        joined = local_lanes(count, 1) if joint else scores
        slopes, slope_sums = local_lanes(count, 1), local_lanes(count, 1)
        has_gradient = local_lanes(count, 1)  # not 0 if the candidate has a gradient
        of_centres, of_words = local_lanes(centre_notes, r1), local_lanes(word_notes, r1)
        of_document = local_lanes(text_notes, r2)
        window_scale, document_scale = constants.window_scale, constants.document_scale

        loss = active = terms = 0.0
        length = len(tokens)
        for turn in range(len(turns)):
            at, lr = turn, turns[turn]
            soon, later = min(at + 2, len(turns) - 1), min(at + 3, len(turns) - 1)
            if sums:
                at, lr, soon, later = int(turns[at]), 0, int(turns[soon]), int(turns[later])
            if sums and soon != at + 2:  # another run of words begins
                text.prefetch(documents, document_of[soon] * with_documents)
                for place in range(
                    soon - before[soon], (soon + after[soon] + 1) * (not has_counts)
                ):
                    word.prefetch(contexts, nearby[place])
            centre.find(centres, tokens[later])
            for k in range(count - 1):
                centre.find(centres, negatives[k, later])
            for lane in range(WIDTH * has_counts):
                word.find(contexts, nearby[later * WIDTH + lane])
            entering = min(soon + len(scratch.repeats[0]) // 2 - WIDTH // 2, length - 1)
            if not has_counts:
                word.find(contexts, nearby[min(entering + 1, length - 1)])
            for lane in range(WIDTH * has_counts):
                word.prefetch(contexts, nearby[soon * WIDTH + lane])

            counted = list_candidates(words, draws, tokens[at], negatives, at)
            first = at * WIDTH if has_counts else at - before[at]
            last = first + before[at] + after[at]
            middle = last if has_counts else at
            distinct = list_window(words, count, repeats, nearby, first, middle, last)
            for k in range(count):
                row = centre.fetch(centres, words[k], store, k)
                copy(block(candidates, 0, k * r1, copied, r1), row)
                slope_sums[k] = has_gradient[k] = 0
            for slot in range(count, count + distinct):
                word.fetch(contexts, words[slot], store, slot)
            window.prepare(overlaps, candidates)
            index = document_of[at]
            document = row_of(documents.points, index, height, r2, height)
            scored, pairs = distinct, last - first + (with_documents and not joint)
            if in_window:
                words[count + distinct], repeats[distinct], scored = index, 1, distinct + 1
            if pooled:
                share = np.float32(1 / max(pairs, 1))
                scored = pairs = min(pairs, 1)
                clear(mean)
                if with_documents:
                    blend(mean, share, document, 0, document)
                for slot in range(count, count + distinct):
                    row = word.again(contexts, words[slot], store, slot)
                    blend(mean, 1, mean, share * repeats[slot - count], row)
            terms += counted * pairs
            if scores_document:
                whole.multiply(document_grams, candidates, document)
                whole.score(
                    document_scores, document_weights, document_grams, overlaps, document_scale
                )

            if not has_counts:
                word.prefetch(contexts, nearby[entering])
            losses, actives, is_shared = spread(0), spread(0), False
            for group in range(0, scored, WIDTH):
                for lane in range(min(WIDTH, scored - group)):
                    slot = count + group + lane
                    table = documents if in_window and group + lane == distinct else contexts
                    row = mean if pooled else word.again(table, words[slot], store, slot)
                    window.multiply(lane_of(grams, lane), candidates, row)
                targets, scales = spread(constants.target), spread(window_scale)
                if in_window:
                    is_document = lanes_at(numbers, 0) > distinct - group - 0.5
                    targets += is_document * (constants.document_target - constants.target)
                    scales += is_document * (document_scale - window_scale)
                window.score(scores, weights, grams, overlaps, scales)
                for k in range(count if joint else 0):
                    joined[k] = scores[k] + document_scores[k]
                present = lanes_at(first_lane, 0) if pooled else lanes_at(repeats, group)
                if has_counts:
                    targets = lanes_at(row_of(pair_targets, at, WIDTH, 1, WIDTH), 0)
                lost, live = pair_loss(slopes, joined, draws, present, targets)
                losses += lost
                actives += live
                for k in range(count if joint else 0):
                    slope_sums[k] += slopes[k]
                pending = lanes = _note_gradients(has_gradient, slopes)
                window.plan(weights, grams, slopes, overlaps, scales, lr, clip)

                if is_flat:
                    if pending:
                        listed = (words, repeats, distinct)
                        used = (candidates, mean, shared, document)
                        step_flat(tables, listed, used, lane_of(weights, 0), (lr, clip))
                elif pooled:
                    is_shared = pending != 0
                    if is_shared:
                        blocks = candidates, gradients, shared
                        window.meet(mean, blocks, lane_of(weights, 0), lane_of(slopes, 0))
                elif words_learn and pending:
                    while lanes:
                        lane, lanes = lowest_bit(lanes), lanes & lanes - 1
                        slot, own = count + group + lane, block(spare, 0, lane * r1, height, r1)
                        table = documents if in_window and group + lane == distinct else contexts
                        row = word.again(table, words[slot], store, slot)
                        met = candidates, gradients, own
                        window.meet(row, met, lane_of(weights, lane), lane_of(slopes, lane))
                        word.begin(table, words[slot], row, own, lane_of(of_words, lane), lr, clip)
                    word.solve(of_words, lr, clip)
                    while pending:
                        lane, pending = lowest_bit(pending), pending & pending - 1
                        slot, own = count + group + lane, block(spare, 0, lane * r1, height, r1)
                        table = documents if in_window and group + lane == distinct else contexts
                        row = word.again(table, words[slot], store, slot)
                        word.finish(table, words[slot], row, own, lane_of(of_words, lane))

            if pooled and steps_words:
                for group in range(0, distinct * is_shared, WIDTH):
                    for lane in range(min(WIDTH, distinct - group)):
                        slot, own = count + group + lane, block(spare, 0, lane * r1, height, r1)
                        row = word.again(contexts, words[slot], store, slot)
                        blend(own, repeats[group + lane], shared, 0, shared)
                        word.begin(
                            contexts, words[slot], row, own, lane_of(of_words, lane), lr, clip
                        )
                    word.solve(of_words, lr, clip)
                    for lane in range(min(WIDTH, distinct - group)):
                        slot, own = count + group + lane, block(spare, 0, lane * r1, height, r1)
                        row = word.again(contexts, words[slot], store, slot)
                        word.finish(contexts, words[slot], row, own, lane_of(of_words, lane))

            if scores_document:
                # Every lane holds the same document.
                if joint:
                    for k in range(count):
                        slopes[k] = total(slope_sums[k])
                else:
                    targets = spread(constants.document_target)
                    lost, live = pair_loss(slopes, document_scores, draws, spread(1), targets)
                    losses += lost * (1 / WIDTH)
                    actives += live * (1 / WIDTH)
                is_shared = _note_gradients(has_gradient, slopes) != 0
                if is_shared:
                    whole.plan(
                        document_weights, document_grams, slopes, overlaps, document_scale, lr, clip
                    )
                    shares, slope = lane_of(document_weights, 0), lane_of(slopes, 0)
                    whole.meet(document, (candidates, gradients, shared), shares, slope)
            if steps_document and is_shared:
                text.begin(documents, index, document, shared, lane_of(of_document, 0), lr, clip)
                text.solve(of_document, lr, clip)

            for group in range(0, count, WIDTH):
                for k in range(group, min(group + WIDTH, count)):
                    # Spread out like this, the loads overlap with the arithmetic.
                    centre.prefetch(centres, negatives[k - 1, soon] if k else tokens[soon])
                    if steps_words and nonzero_bits(has_gradient[k]):
                        gradient = block(gradients, 0, k * r1, height, r1)
                        window.settle(gradient, block(candidates, 0, k * r1, height, r1))
                        row = centre.again(centres, words[k], store, k)
                        notes = lane_of(of_centres, k - group)
                        centre.begin(centres, words[k], row, gradient, notes, lr, clip)
                if steps_words:
                    centre.solve(of_centres, lr, clip)
                for k in range(group, min(group + WIDTH, count)):
                    if steps_words and nonzero_bits(has_gradient[k]):
                        gradient = block(gradients, 0, k * r1, height, r1)
                        row = centre.again(centres, words[k], store, k)
                        notes = lane_of(of_centres, k - group)
                        centre.finish(centres, words[k], row, gradient, notes)
                        clear(gradient)
            if steps_document and is_shared:
                text.finish(documents, index, document, shared, lane_of(of_document, 0))
            loss += total(losses)
            active += total(actives)
        return loss, active, terms

    return kernel
