"""The gradients of one centre word: steps 1 to 4 of `kernel.py`."""

from typing import Any, NamedTuple

import numpy as np

from riemb.engines.numba_engine.flat_means import flat_mean_step, has_flat_mean
from riemb.engines.numba_engine.listing import list_candidates
from riemb.engines.numba_engine.pair_losses import pair_loss_kernel
from riemb.engines.numba_engine.plug_ins import plug_ins
from riemb.engines.numba_engine.prefetching import prefetcher
from riemb.engines.numba_engine.scratch import Scratch
from riemb.engines.numba_engine.simd.lanes import (
    WIDTH,
    Lanes,
    either,
    inlined,
    lowest_bit,
    nonzero_bits,
    spread,
    total,
)
from riemb.engines.numba_engine.simd.matrices import (
    Matrix,
    block,
    lane_of,
    lanes_at,
    lanes_row_of,
    local_floats,
    local_lanes,
    row_of,
)
from riemb.engines.numba_engine.simd.products import blend, clear, copy
from riemb.engines.numba_engine.specialization import Specialization


class Span(NamedTuple):
    """Consecutive centre words of one document."""

    size: int
    origin: int  # the place of the first word of their windows
    words: int  # how many places their windows cover
    document: int


class Totals(NamedTuple):
    losses: Lanes
    active_terms: Lanes
    terms: float
    is_shared: bool  # whether `scratch.shared` got a gradient


@inlined
def _note_gradients(has_gradient: Matrix, slopes: Matrix) -> int:
    """Note which candidates have a slope, and return a bit for each lane that has one."""
    any_slope = spread(0)
    for k in range(slopes.rows):
        has_gradient[k] = either(has_gradient[k], slopes[k])
        any_slope = either(any_slope, slopes[k])
    return nonzero_bits(any_slope)


def gradients_of_centre(shape: Specialization) -> Any:
    height, stride, r1, r2 = shape.height, shape.stride, shape.rank, shape.document_rank
    count, columns = shape.candidates, shape.candidates * r1
    pooled, joint, has_counts = shape.pooled, shape.joint, shape.has_counts
    in_window, scores_document = shape.document_in_window, shape.scores_document
    with_documents, words_learn = bool(shape.document), shape.words_learn
    lists_centres, copied = shape.span > 1, height if shape.of_grams else shape.dim
    is_flat, step_flat = has_flat_mean(shape), flat_mean_step(shape)
    overlap_rows, overlap_columns = shape.overlap_shape
    centre, word, _, window, whole = plug_ins(shape)
    word_rows, word_columns = window.gram_shape
    text_rows, text_columns = whole.gram_shape
    pair_loss, load_ahead, sums = pair_loss_kernel(shape), prefetcher(shape), shape.sums

    @inlined
    def add_gradients(
        tables: Any,
        batch: Any,
        position: Any,
        span: Span,
        lr: float,
        constants: Any,
        scratch: Scratch,
    ) -> Totals:
        turns, turn, _ = position
        at = int(turns[turn]) if sums else turn
        centres, contexts, documents = tables
        tokens, _, befores, afters, negatives, _, pair_targets = batch
        drawn, near = scratch.candidates, scratch.contexts
        candidates = row_of(scratch.copies, 0, height, columns, stride)
        gradients = row_of(drawn.gradients, 0, height, columns, stride)
        shared = row_of(scratch.shared, 0, height, r2, stride)
        mean = row_of(scratch.mean, 0, height, r1, height)
        document = row_of(documents.points, span.document, height, r2, height)
        grams = lanes_row_of(scratch.window_grams, 0, word_rows, word_columns)
        weights = lanes_row_of(scratch.window_grams, 1, word_rows, word_columns)
        text_grams = lanes_row_of(scratch.document_grams, 0, text_rows, text_columns)
        text_weights = lanes_row_of(scratch.document_grams, 1, text_rows, text_columns)
        draws, overlaps = local_floats(count, 2), local_floats(overlap_rows, overlap_columns)
        scores, text_scores = local_lanes(count, 1), local_lanes(count, 1)
        slopes, slope_sums = local_lanes(count, 1), local_lanes(count, 1)
        has_gradient = local_lanes(count, 1)  # not 0 if the candidate has a gradient
        numbers = local_floats(WIDTH, 1)
        for lane in range(WIDTH):
            numbers[lane] = lane
        window_scale, document_scale = constants.window_scale, constants.document_scale

        counted = list_candidates(drawn.words, draws, tokens[np.uint64(at)], negatives, at)
        for k in range(count):
            row = centre.fetch(centres, drawn.words[k], drawn.points, k)
            copy(block(candidates, 0, k * r1, copied, r1), row)
        window.prepare(overlaps, candidates)
        load_ahead(tables, batch, position, np.int64(0))
        before = befores[np.uint64(at)]
        size = before + afters[np.uint64(at)]
        origin = at - before - span.origin if lists_centres else 0
        scored, pairs = size + in_window, size + (with_documents and not joint)
        if pooled:
            share = np.float32(1 / max(pairs, 1))
            scored = pairs = min(pairs, 1)
            clear(mean)
            if with_documents:
                blend(mean, share, document, 0, document)
            for place in range(size):
                row = word.again(contexts, near.words[place], near.points, near.firsts[place])
                blend(mean, 1, mean, share, row)
        if scores_document:
            whole.multiply(text_grams, candidates, document)
            whole.score(text_scores, text_weights, text_grams, overlaps, document_scale)

        losses, actives, is_shared = spread(0), spread(0), False
        for group in range(0, scored, WIDTH):
            for lane in range(min(WIDTH, scored - group)):
                number = group + lane
                is_text = in_window and number == size
                past_centre = lists_centres and number >= before
                place = near.firsts[np.uint64(origin + number + past_centre)]
                place = near.listed[np.uint64(lane)] = span.words if is_text else place
                table = documents if is_text else contexts
                row = word.again(table, near.words[np.uint64(place)], near.points, place)
                window.multiply(lane_of(grams, lane), candidates, mean if pooled else row)
            if group == 0:
                load_ahead(tables, batch, position, np.int64(1))
            targets, scales = spread(constants.target), spread(window_scale)
            if in_window:
                is_document = lanes_at(numbers, 0) > size - group - 1
                targets += is_document * (constants.document_target - constants.target)
                scales += is_document * (document_scale - window_scale)
            if has_counts:
                targets = lanes_at(row_of(pair_targets, at, WIDTH, 1, WIDTH), 0)
            window.score(scores, weights, grams, overlaps, scales)
            for k in range(count if joint else 0):
                scores[k] += text_scores[k]
            present = spread(scored - group) > lanes_at(numbers, 0)
            lost, live = pair_loss(slopes, scores, draws, present, targets)
            losses += lost
            actives += live
            for k in range(count if joint else 0):
                slope_sums[k] += slopes[k]
            lanes = _note_gradients(has_gradient, slopes)
            window.plan(weights, slopes, scales)
            if group == 0:
                load_ahead(tables, batch, position, np.int64(2))

            if is_flat:
                if lanes:
                    step_flat(tables, span, scratch, lane_of(weights, 0), (lr, constants.clip))
            elif pooled:
                is_shared = lanes != 0
                if is_shared:
                    blocks = candidates, gradients, shared
                    window.meet(mean, blocks, lane_of(weights, 0), lane_of(slopes, 0))
                for place in range(size if is_shared and words_learn else 0):
                    gradient = row_of(near.gradients, place, height, r1, stride)
                    blend(gradient, near.repeats[place], shared, 0, shared)
                    near.has_gradient[place] = near.repeats[place] > 0
            elif words_learn:
                while lanes:
                    lane, lanes = lowest_bit(lanes), lanes & lanes - 1
                    place = near.listed[np.uint64(lane)]
                    table = documents if in_window and place == span.words else contexts
                    row = word.again(table, near.words[np.uint64(place)], near.points, place)
                    met = candidates, gradients, row_of(near.gradients, place, height, r1, stride)
                    window.meet(row, met, lane_of(weights, lane), lane_of(slopes, lane))
                    near.has_gradient[np.uint64(place)] = 1

        if scores_document:
            # Every lane holds the same document.
            if joint:
                for k in range(count):
                    slopes[k] = total(slope_sums[k])
            else:
                targets = spread(constants.document_target)
                lost, live = pair_loss(slopes, text_scores, draws, spread(1), targets)
                losses += lost * (1 / WIDTH)
                actives += live * (1 / WIDTH)
            is_shared = _note_gradients(has_gradient, slopes) != 0
            if is_shared:
                whole.plan(text_weights, slopes, document_scale)
                shares, slope = lane_of(text_weights, 0), lane_of(slopes, 0)
                whole.meet(document, (candidates, gradients, shared), shares, slope)

        for k in range(count if words_learn and not is_flat else 0):
            moves = drawn.has_gradient[k] = nonzero_bits(has_gradient[k]) != 0
            if moves:
                of_one = block(gradients, 0, k * r1, height, r1)
                window.settle(of_one, block(candidates, 0, k * r1, height, r1))
        load_ahead(tables, batch, position, np.int64(3))
        return Totals(losses, actives, counted * pairs, is_shared)

    return add_gradients
