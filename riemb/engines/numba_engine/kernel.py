"""The one kernel skeleton: Riemannian steps for the centre words of a batch.

The centre word and its negatives are the *candidates*; the window's words and the document are
their *contexts*. For a centre word the kernel

1. copies the candidates side by side, and merges repeated negatives;
2. computes M = AᵀB for each candidate and context, eight contexts to a group of lanes;
3. turns each M into a score and W = ∂score/∂M, and the scores into slopes ∂loss/∂score, by the
   code that was emitted from the recipe's similarity and loss;
4. adds slope · B Wᵀ to the candidates' gradients, and slope · A W to the context's;
5. steps the candidates.

The contexts step once for a whole *span* of consecutive centre words. A word lies in about six
windows, so that saves most of its steps. The candidates do not wait, because a span's would not fit
in the first cache. In a pooled recipe there is one context, the mean, and each of its rows steps by
its gradient.

The kernel's `turns` are the learning rates of all the batch's centre words. If it only sums the
gradients, they are the places of the centre words to take.
"""

from typing import Any, NamedTuple

import numpy as np

from riemb.engines.numba_engine.centre_words import Span, gradients_of_centre
from riemb.engines.numba_engine.flat_means import has_flat_mean
from riemb.engines.numba_engine.listing import find_repeats
from riemb.engines.numba_engine.optimizers import Buffers
from riemb.engines.numba_engine.plug_ins import plug_ins
from riemb.engines.numba_engine.scratch import Rows, Scratch
from riemb.engines.numba_engine.simd.lanes import WIDTH, inlined, spread, total
from riemb.engines.numba_engine.simd.matrices import lane_of, local_lanes, row_of
from riemb.engines.numba_engine.simd.products import clear
from riemb.engines.numba_engine.specialization import Specialization


class Constants(NamedTuple):
    """Numbers that are fixed for a run."""

    target: float
    document_target: float
    window_scale: float  # multiplies the similarity of two words
    document_scale: float
    clip: float


def build_kernel(shape: Specialization) -> Any:
    """The kernel for one specialization, not yet compiled."""
    height, stride, r2, count = shape.height, shape.stride, shape.document_rank, shape.candidates
    sums, is_flat = shape.sums, has_flat_mean(shape)
    steps_words = shape.words_learn and not is_flat
    steps_document = bool(shape.document) and not (shape.document_in_window or is_flat)
    centre, word, text, _, _ = plug_ins(shape)
    text_notes = text.note_rows
    begin_span, add_gradients = _span_opener(shape), gradients_of_centre(shape)
    step_candidates = _stepper(shape, centre)
    step_contexts = step_candidates if word is centre else _stepper(shape, word)

    @inlined
    def kernel(
        tables: tuple[Buffers, Buffers, Buffers],
        batch: Any,
        turns: np.ndarray,
        constants: Constants,
        scratch: Scratch,
    ) -> tuple[float, float, float]:
        centres, contexts, documents = tables
        shared, notes = row_of(scratch.shared, 0, height, r2, stride), local_lanes(text_notes, r2)
        loss = active = terms = 0.0
        # numba would compile a helper once more for each plain constant that it is given.
        turn, clip = np.int64(0), constants.clip
        while turn < len(turns):
            span = begin_span(contexts, batch, turns, turn, scratch.contexts)
            losses, actives, is_shared, lr = spread(0), spread(0), False, np.float64(0)
            for _ in range(span.size):
                lr = np.float64(0 if sums else turns[turn])
                position = turns, turn, scratch.reach
                found = add_gradients(tables, batch, position, span, lr, constants, scratch)
                losses += found.losses
                actives += found.active_terms
                terms += found.terms
                is_shared |= found.is_shared
                if steps_words:
                    step_candidates(centres, centres, scratch.candidates, np.int64(count), lr, clip)
                turn += 1
            if steps_words:
                step_contexts(contexts, documents, scratch.contexts, span.words + 1, lr, clip)
            if steps_document and is_shared:
                row = row_of(documents.points, span.document, height, r2, height)
                text.begin(documents, span.document, row, shared, lane_of(notes, 0), lr, clip)
                text.solve(notes, lr, clip)
                text.finish(documents, span.document, row, shared, lane_of(notes, 0))
            if is_shared:
                clear(shared)
            loss, active = loss + total(losses), active + total(actives)
        return loss, active, terms

    return kernel


def _span_opener(shape: Specialization) -> Any:
    """Finds the span that begins at a turn, and lists its contexts."""
    most, sums, has_counts = shape.span, shape.sums, shape.has_counts
    # A lone centre word is not among its contexts. In a longer span, it is among its neighbours'.
    skips_centre = most == 1 and not has_counts
    word = plug_ins(shape).window_rows

    @inlined
    def begin(table: Buffers, batch: Any, turns: np.ndarray, turn: int, near: Rows) -> Span:
        _, document_of, before, after, _, nearby, _ = batch
        start, size = int(turns[turn]) if sums else turn, 1
        first, last = start - before[start], start + after[start]
        while size < min(most, len(turns) - turn):
            at = start + size
            if (sums and turns[turn + size] != at) or document_of[at] != document_of[start]:
                break
            first, last, size = min(first, at - before[at]), max(last, at + after[at]), size + 1
        words = last - first + (most > 1)
        first = start * WIDTH if has_counts else first
        for place in range(words):
            at = first + place
            near.words[np.uint64(place)] = nearby[np.uint64(at + (skips_centre and at >= start))]
        near.words[words] = document_of[start]
        find_repeats(near, words)
        for place in range(words):
            if near.repeats[np.uint64(place)]:
                word.fetch(table, near.words[np.uint64(place)], near.points, place)
        return Span(size, first, words, document_of[start])

    return begin


def _stepper(shape: Specialization, kind: Any) -> Any:
    """Steps the rows that have a gradient, and clears it. The last place has a table of its own."""
    height, rank, stride, note_rows = shape.height, shape.rank, shape.stride, kind.note_rows

    @inlined
    def step(most: Buffers, last: Buffers, rows: Rows, places: int, lr: float, clip: float) -> None:
        notes, count = local_lanes(note_rows, rank), 0
        for place in range(places):
            rows.listed[np.uint64(count)] = place
            count += rows.has_gradient[np.uint64(place)]
            rows.has_gradient[np.uint64(place)] = 0
        for group in range(0, count, WIDTH):
            for lane in range(min(WIDTH, count - group)):
                place = rows.listed[np.uint64(group + lane)]
                table, index = last if place == places - 1 else most, rows.words[np.uint64(place)]
                row = kind.again(table, index, rows.points, place)
                gradient = row_of(rows.gradients, place, height, rank, stride)
                kind.begin(table, index, row, gradient, lane_of(notes, lane), lr, clip)
            kind.solve(notes, lr, clip)
            for lane in range(min(WIDTH, count - group)):
                place = rows.listed[np.uint64(group + lane)]
                table, index = last if place == places - 1 else most, rows.words[np.uint64(place)]
                row = kind.again(table, index, rows.points, place)
                gradient = row_of(rows.gradients, place, height, rank, stride)
                kind.finish(table, index, row, gradient, lane_of(notes, lane))
                clear(gradient)

    return step
