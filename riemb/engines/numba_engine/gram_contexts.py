"""The plug-ins of `contexts.py` for a similarity of AᵀB, AᵀA, BᵀB and the points' extra numbers.

Each part of the rows has its own three products. With W, S and T as the slopes for those, the
part's gradients are B Wᵀ + A S for A, and A W + B T for B.

`grams` is one column. For each part it holds the candidates' AᵀB and then BᵀB, and B's extra
numbers come last. `weights` begins with the slopes of the same numbers, and goes on with all the
slopes of each candidate, in the order of the traced program. The sum of a candidate's S waits below
its gradient, until `settle` applies it.
"""

from collections.abc import Callable
from functools import reduce
from itertools import groupby
from typing import Any

from riemb.engines.numba_engine.emission import emitted
from riemb.engines.numba_engine.simd.lanes import inlined, spread, weighted
from riemb.engines.numba_engine.simd.matrices import Matrix, block, local_lanes, reshaped
from riemb.engines.numba_engine.simd.products import add_product, bordered_gram, gram, set_product
from riemb.engines.numba_engine.specialization import Specialization
from riemb.engines.tracing.graph import Program


def _over_parts(lengths: tuple[int, ...], for_length: Callable[[int], Any]) -> Any:
    """`function(matrices)` calls `for_length(length)(part, first_row, matrices)` for each part."""

    def over_run(first: int, row: int, repeats: int, length: int) -> Any:
        visit = for_length(length)

        @inlined
        def run(matrices: Any) -> None:
            for at in range(repeats):
                visit(first + at, row + at * length, matrices)

        return run

    def in_turn(earlier: Any, later: Any) -> Any:
        @inlined
        def both(matrices: Any) -> None:
            earlier(matrices)
            later(matrices)

        return both

    runs, part = [], 0
    for length, same in groupby(lengths):
        repeats = len(list(same))
        runs.append(over_run(part, sum(lengths[:part]), repeats, length))
        part += repeats
    return reduce(in_turn, runs)


class _Places:
    """Where the numbers of one part lie. Each later part's lie one `*_size` further on."""

    def __init__(self, shape: Specialization, rank: int, program: Program) -> None:
        self.count, self.ra, self.rb = shape.negatives + 1, shape.rank, rank
        self.parts, self.extra = len(shape.parts), shape.height - shape.dim
        self.columns = self.count * self.ra
        self.gram_size = (self.columns + rank) * rank
        self.grams = self.parts * self.gram_size + self.extra * rank
        self.aa, self.bb = self.ra * rank, self.ra * (rank + self.ra)
        self.input_size = self.bb + rank * rank
        self.inputs = program.inputs

        def has_slope(first: int, last: int) -> bool:
            starts = range(0, self.parts * self.input_size, self.input_size)
            return not all(program.is_zero(1 + s + at) for s in starts for at in range(first, last))

        self.needs_aa = has_slope(self.aa, self.bb)
        self.needs_bb = has_slope(self.bb, self.input_size)


def by_grams(shape: Specialization, rank: int, program: Program) -> tuple[Any, ...]:
    places = _Places(shape, rank, program)
    prepare, multiply = _products(shape, places)
    meet, settle = _gradients(shape, places)
    rows = places.grams + places.count * places.inputs
    return rows, multiply, _score(places, program), _plan(places), meet, prepare, settle


def _products(shape: Specialization, places: _Places) -> tuple[Any, Any]:
    """`overlaps` holds each candidate's AᵀA for each part, and then the extra numbers."""
    dim, count, ra, rb, columns = shape.dim, places.count, places.ra, places.rb, places.columns
    parts, extra, gram_size = places.parts, places.extra, places.gram_size
    product_rows = columns + rb

    def own_products(length: int) -> Any:
        @inlined
        def visit(part: int, row: int, matrices: Any) -> None:
            overlaps, candidates = matrices
            for k in range(count):
                own = block(candidates, row, k * ra, length, ra)
                gram(block(overlaps, part * ra, k * ra, ra, ra), own, own)

        return visit

    def pair_products(length: int) -> Any:
        @inlined
        def visit(part: int, row: int, matrices: Any) -> None:
            grams, candidates, context = matrices
            bordered_gram(
                reshaped(grams, part * gram_size, product_rows, rb),
                block(candidates, row, 0, length, columns),
                block(context, row, 0, length, rb),
            )

        return visit

    of_candidates = _over_parts(shape.parts, own_products)
    of_pairs = _over_parts(shape.parts, pair_products)

    @inlined
    def prepare(overlaps: Matrix, candidates: Matrix) -> None:
        of_candidates((overlaps, candidates))
        for i in range(extra):
            for j in range(columns):
                overlaps[parts * ra + i, j] = candidates[dim + i, j]

    @inlined
    def multiply(grams: Matrix, candidates: Matrix, context: Matrix) -> None:
        of_pairs((grams, candidates, context))
        for i in range(extra):
            for j in range(rb):
                grams[parts * gram_size + i * rb + j] = context[dim + i, j]

    return prepare, multiply


def _score(places: _Places, program: Program) -> Any:
    count, ra, rb, parts, extra = places.count, places.ra, places.rb, places.parts, places.extra
    aa, bb, input_size, inputs = places.aa, places.bb, places.input_size, places.inputs
    gram_size, first_slope, similarity = places.gram_size, places.grams, emitted(program)

    @inlined
    def score(scores: Matrix, weights: Matrix, grams: Matrix, overlaps: Matrix, _: float) -> None:
        given = local_lanes(inputs, 1)
        for part in range(parts):
            for at in range(rb * rb):
                given[part * input_size + bb + at] = grams[part * gram_size + count * aa + at]
        for at in range(extra * rb):
            given[parts * input_size + extra * ra + at] = grams[parts * gram_size + at]
        for k in range(count):
            for part in range(parts):
                for at in range(aa):
                    given[part * input_size + at] = grams[part * gram_size + k * aa + at]
                for i in range(ra):
                    for j in range(ra):
                        own = overlaps[part * ra + i, k * ra + j]
                        given[part * input_size + aa + i * ra + j] = own
            for i in range(extra):
                for j in range(ra):
                    given[parts * input_size + i * ra + j] = overlaps[parts * ra + i, k * ra + j]
            scores[k] = similarity(block(weights, first_slope + k * inputs, 0, inputs, 1), given, 0)

    return score


def _plan(places: _Places) -> Any:
    count, ra, rb, parts, extra = places.count, places.ra, places.rb, places.parts, places.extra
    aa, bb, input_size, inputs = places.aa, places.bb, places.input_size, places.inputs
    gram_size, first_slope = places.gram_size, places.grams

    @inlined
    def summed(weights: Matrix, slopes: Matrix, at: int) -> Any:
        total = spread(0)
        for k in range(count):
            total += weighted(weights[first_slope + k * inputs + at], slopes[k])
        return total

    @inlined
    def plan(
        weights: Matrix,
        grams: Matrix,
        slopes: Matrix,
        overlaps: Matrix,
        scale: float,
        lr: float,
        clip: float,
    ) -> None:
        for k in range(count):
            own = block(weights, first_slope + k * inputs, 0, inputs, 1)
            for part in range(parts):
                start = part * input_size
                for at in range(aa):
                    weights[part * gram_size + k * aa + at] = weighted(own[start + at], slopes[k])
                for at in range(start + aa, start + bb):
                    own[at] = weighted(own[at], slopes[k])
            for at in range(parts * input_size, parts * input_size + extra * ra):
                own[at] = weighted(own[at], slopes[k])
        for part in range(parts):
            for at in range(rb * rb):
                total = summed(weights, slopes, part * input_size + bb + at)
                weights[part * gram_size + count * aa + at] = total
        for at in range(extra * rb):
            total = summed(weights, slopes, parts * input_size + extra * ra + at)
            weights[parts * gram_size + at] = total

    return plan


def _gradients(shape: Specialization, places: _Places) -> tuple[Any, Any]:
    count, ra, rb, parts, extra = places.count, places.ra, places.rb, places.parts, places.extra
    aa, input_size, inputs = places.aa, places.input_size, places.inputs
    gram_size, first_slope, dim, height = places.gram_size, places.grams, shape.dim, shape.height
    needs_aa, needs_bb = places.needs_aa, places.needs_bb
    # As in `contexts.py`, vectors go all at once, and matrices one by one.
    together = count if ra == 1 else 1
    span = together * ra

    def meet_part(length: int) -> Any:
        @inlined
        def visit(part: int, row: int, matrices: Any) -> None:
            context, candidates, gradients, spare, weights, slopes = matrices
            own, seen = block(spare, row, 0, length, rb), block(context, row, 0, length, rb)
            first = reshaped(weights, part * gram_size, span, rb)
            set_product(own, block(candidates, row, 0, length, span), first)
            add_product(block(gradients, row, 0, length, span), seen, first.T)
            for k in range(together, count):
                if slopes[k] != 0:
                    one = reshaped(weights, part * gram_size + k * aa, ra, rb)
                    add_product(own, block(candidates, row, k * ra, length, ra), one)
                    add_product(block(gradients, row, k * ra, length, ra), seen, one.T)
            if needs_bb:
                add_product(own, seen, reshaped(weights, part * gram_size + count * aa, rb, rb))
            for k in range(count * needs_aa):
                shares = reshaped(
                    weights, first_slope + k * inputs + part * input_size + aa, ra, ra
                )
                for i in range(ra):
                    for j in range(ra):
                        gradients[height + part * ra + i, k * ra + j] += shares[i, j]

        return visit

    def settle_part(length: int) -> Any:
        @inlined
        def visit(part: int, row: int, matrices: Any) -> None:
            gradient, candidate = matrices
            shares = block(gradient, height + part * ra, 0, ra, ra)
            own = block(gradient, row, 0, length, ra)
            add_product(own, block(candidate, row, 0, length, ra), shares)
            for i in range(ra):
                for j in range(ra):
                    shares[i, j] = 0

        return visit

    meet_parts = _over_parts(shape.parts, meet_part)
    settle_parts = _over_parts(shape.parts, settle_part)

    @inlined
    def meet(
        context: Matrix, blocks: tuple[Matrix, Matrix, Matrix], weights: Matrix, slopes: Matrix
    ) -> None:
        candidates, gradients, spare = blocks
        meet_parts((context, candidates, gradients, spare, weights, slopes))
        for i in range(extra):
            for j in range(rb):
                spare[dim + i, j] = weights[parts * gram_size + i * rb + j]
            for k in range(count):
                for j in range(ra):
                    at = first_slope + k * inputs + parts * input_size + i * ra + j
                    gradients[dim + i, k * ra + j] += weights[at]

    @inlined
    def settle(gradient: Matrix, candidate: Matrix) -> None:
        if needs_aa:
            settle_parts((gradient, candidate))

    return meet, settle
