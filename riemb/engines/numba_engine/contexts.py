"""Context plug-ins: how the rows of a window, or a document, meet the candidates.

`prepare` notes what it needs of the candidates alone in `overlaps`, and `settle` completes a
candidate's gradient before its step.
`multiply` writes M = AᵀB to one lane of `grams`. For all lanes at once, `score` finds the scores
and writes each W to `weights`, and `plan` multiplies those by the loss's slopes. `meet` then takes
one lane's weights: it adds to the candidates' gradients, and to the context's in the last block.
"""

from typing import Any, NamedTuple

from riemb.engines.fusion import Polar
from riemb.engines.numba_engine.bures import after_means
from riemb.engines.numba_engine.emission import emitted, emitted_for_many
from riemb.engines.numba_engine.gram_contexts import by_grams
from riemb.engines.numba_engine.simd.lanes import inlined, skip
from riemb.engines.numba_engine.simd.matrices import Matrix, block
from riemb.engines.numba_engine.simd.products import (
    add_product,
    gram,
)
from riemb.engines.numba_engine.specialization import Context, Specialization
from riemb.engines.tracing.graph import Program

# The processor cannot overlap two runs of a longer program, so they are emitted side by side.
_LONG_PROGRAM = 100


class ContextKernels(NamedTuple):
    gram_shape: tuple[int, int]  # of `grams` and of `weights`
    multiply: Any
    score: Any
    plan: Any
    meet: Any
    prepare: Any
    settle: Any


def context_kernels(shape: Specialization, context: Context) -> ContextKernels:
    count, r1, rank = shape.negatives + 1, shape.rank, context.rank
    if isinstance(context.similarity, Polar):
        similarity = after_means(context.similarity.mean_columns, r1, rank)
    elif shape.of_grams:
        return ContextKernels(*by_grams(shape, rank, context.similarity))
    else:
        similarity = emitted(context.similarity)

    if not isinstance(context.similarity, Polar) and len(context.similarity.steps) > _LONG_PROGRAM:
        return _by_gradient(shape, rank, _side_by_side(context.similarity, count))

    @inlined
    def score(
        scores: Matrix, weights: Matrix, grams: Matrix, overlaps: Matrix, scale: float
    ) -> None:
        for k in range(count):
            own, gram = block(weights, k * r1, 0, r1, rank), block(grams, k * r1, 0, r1, rank)
            scores[k] = similarity(own, gram, 0) * scale

    return _by_gradient(shape, rank, score)


def _side_by_side(program: Program, count: int) -> Any:
    similarities = emitted_for_many(program, count)

    @inlined
    def score(
        scores: Matrix, weights: Matrix, grams: Matrix, overlaps: Matrix, scale: float
    ) -> None:
        similarities(scores, weights, grams)
        for k in range(count):
            scores[k] *= scale

    return score


def _by_gradient(shape: Specialization, rank: int, score: Any) -> ContextKernels:
    """Forms the context's gradient Σ slope · A W, for the optimizer."""
    dim, r1, count = shape.dim, shape.rank, shape.negatives + 1
    # Vectors are cheapest all at once, in registers. Matrices go one by one, so that those
    # with no gradient can be skipped.
    together = count if r1 == 1 else 1
    span, columns = together * r1, count * r1

    @inlined
    def multiply(grams: Matrix, candidates: Matrix, context: Matrix) -> None:
        gram(grams, block(candidates, 0, 0, dim, columns), context)

    @inlined
    def plan(weights: Matrix, slopes: Matrix, scale: float) -> None:
        for k in range(count):
            slope = slopes[k] * scale
            for j in range(rank):
                for i in range(k * r1, (k + 1) * r1):
                    weights[i, j] *= slope

    @inlined
    def meet(
        context: Matrix, blocks: tuple[Matrix, Matrix, Matrix], weights: Matrix, slopes: Matrix
    ) -> None:
        candidates, gradients, of_context = blocks
        own = block(of_context, 0, 0, dim, rank)
        seen = block(context, 0, 0, dim, rank)
        part = block(weights, 0, 0, span, rank)
        add_product(own, block(candidates, 0, 0, dim, span), part)
        add_product(block(gradients, 0, 0, dim, span), seen, part.T)
        for k in range(together, count):
            if slopes[k] != 0:
                one = block(weights, k * r1, 0, r1, rank)
                add_product(own, block(candidates, 0, k * r1, dim, r1), one)
                add_product(block(gradients, 0, k * r1, dim, r1), seen, one.T)

    return ContextKernels((columns, rank), multiply, score, plan, meet, skip, skip)
