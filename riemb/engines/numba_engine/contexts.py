"""Context plug-ins: how the rows of a window, or a document, meet the candidates.

`prepare` notes what it needs of the candidates alone in `overlaps`, and `settle` completes a
candidate's gradient before its step.
`multiply` writes M = AᵀB to one lane of `grams`. For all lanes at once, `score` finds the scores
and writes each W to `weights`, and `plan` multiplies those by the loss's slopes. `meet` then takes
one lane's weights: it adds to the candidates' gradients, and puts the context's in the last block.
"""

from typing import Any, NamedTuple

from riemb.engines.fusion import Polar
from riemb.engines.numba_engine.bures import after_means
from riemb.engines.numba_engine.emission import emitted, emitted_for_many
from riemb.engines.numba_engine.gram_contexts import by_grams
from riemb.engines.numba_engine.manifolds import manifold_kernels
from riemb.engines.numba_engine.simd.lanes import inlined, skip, spread
from riemb.engines.numba_engine.simd.matrices import Matrix, block
from riemb.engines.numba_engine.simd.products import (
    add_product,
    bordered_gram,
    clear,
    gram,
    set_product,
    upper_gram,
)
from riemb.engines.numba_engine.specialization import Context, Specialization
from riemb.engines.tracing.graph import Program

# The candidates' overlaps cost the square of their number: at five negatives, more than they save.
_MOST_MIXED_NEGATIVES = 4
# The processor cannot overlap two runs of a longer program, so they are emitted side by side.
_LONG_PROGRAM = 100


class ContextKernels(NamedTuple):
    gram_rows: int
    multiply: Any
    score: Any
    plan: Any
    meet: Any
    prepare: Any
    settle: Any


def mixes(shape: Specialization) -> bool:
    """Whether contexts that are vectors step without their gradient being formed."""
    plain = (
        shape.optimizer == "sgd" and shape.words_learn and manifold_kernels(shape.step, 1).mixture
    )
    plain = plain and not (shape.pooled or shape.of_grams or shape.window.from_pieces)
    return bool(plain) and shape.rank == 1 and shape.negatives <= _MOST_MIXED_NEGATIVES


def context_kernels(shape: Specialization, context: Context) -> ContextKernels:
    count, r1, rank = shape.negatives + 1, shape.rank, context.rank
    if isinstance(context.similarity, Polar):
        similarity = after_means(context.similarity.mean_columns, r1, rank)
    elif shape.of_grams:
        return ContextKernels(*by_grams(shape, rank, context.similarity))
    else:
        similarity = emitted(context.similarity)

    if not isinstance(context.similarity, Polar) and len(context.similarity.steps) > _LONG_PROGRAM:
        return _with_scores(shape, context, _side_by_side(context.similarity, count))

    @inlined
    def score(
        scores: Matrix, weights: Matrix, grams: Matrix, overlaps: Matrix, scale: float
    ) -> None:
        for k in range(count):
            own, gram = block(weights, k * r1, 0, r1, rank), block(grams, k * r1, 0, r1, rank)
            scores[k] = similarity(own, gram, 0) * scale

    return _with_scores(shape, context, score)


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


def _with_scores(shape: Specialization, context: Context, score: Any) -> ContextKernels:
    if context.rank == 1 and mixes(shape):
        return _by_mixture(shape, context, score)
    return _by_gradient(shape, context.rank, score)


def _by_gradient(shape: Specialization, rank: int, score: Any) -> ContextKernels:
    """Forms the context's gradient Σ slope · A W, for the optimizer."""
    dim, height, r1, count = shape.dim, shape.height, shape.rank, shape.negatives + 1
    # Vectors are cheapest all at once, in registers. Matrices go one by one, so that those
    # with no gradient can be skipped.
    together = count if r1 == 1 else 1
    span, columns = together * r1, count * r1

    @inlined
    def multiply(grams: Matrix, candidates: Matrix, context: Matrix) -> None:
        gram(grams, block(candidates, 0, 0, dim, columns), context)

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
            slope = slopes[k] * scale
            for j in range(rank):
                for i in range(k * r1, (k + 1) * r1):
                    weights[i, j] *= slope

    @inlined
    def meet(
        context: Matrix, blocks: tuple[Matrix, Matrix, Matrix], weights: Matrix, slopes: Matrix
    ) -> None:
        candidates, gradients, spare = blocks
        own = block(spare, 0, 0, height, rank)
        if height > dim:
            clear(block(own, dim, 0, 1, rank))
        seen = block(context, 0, 0, dim, rank)
        part = block(weights, 0, 0, span, rank)
        set_product(own, block(candidates, 0, 0, dim, span), part)
        add_product(block(gradients, 0, 0, dim, span), seen, part.T)
        for k in range(together, count):
            if slopes[k] != 0:
                one = block(weights, k * r1, 0, r1, rank)
                add_product(own, block(candidates, 0, k * r1, dim, r1), one)
                add_product(block(gradients, 0, k * r1, dim, r1), seen, one.T)

    return ContextKernels(count * r1, multiply, score, plan, meet, skip, skip)


def _by_mixture(shape: Specialization, kind: Context, score: Any) -> ContextKernels:
    """Steps a vector x to αx + βAw in one pass, where Aw is its gradient g.

    α and β are found for eight contexts at once, from products that are known beforehand:
    ⟨g,g⟩ = wᵀAᵀAw, and ⟨x,g⟩ = wᵀM. A lane of `grams` holds M and then ⟨x,x⟩. A lane of
    `weights` holds w, a gap, βw and α. The candidates are 0 below their `dim` rows.
    """
    dim, height, count = shape.dim, shape.height, shape.negatives + 1
    mixed = count + 1
    mixture = manifold_kernels(kind.step, 1).mixture

    @inlined
    def multiply(grams: Matrix, candidates: Matrix, context: Matrix) -> None:
        bordered_gram(grams, block(candidates, 0, 0, height, count), context)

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
        xg, gg = spread(0), spread(0)
        for k in range(count):
            weights[k] *= slopes[k] * scale
            xg += weights[k] * grams[k]
            earlier = spread(0)
            for j in range(k):
                earlier += weights[j] * overlaps[j, k]
            gg += weights[k] * (weights[k] * overlaps[k, k] + 2 * earlier)
        alpha, beta = mixture(grams[count], xg, gg, lr, clip)
        for k in range(count):
            weights[mixed + k] = beta * weights[k]
        weights[mixed + count] = alpha

    @inlined
    def meet(
        context: Matrix, blocks: tuple[Matrix, Matrix, Matrix], weights: Matrix, slopes: Matrix
    ) -> None:
        candidates, gradients, _ = blocks
        seen = block(context, 0, 0, dim, 1)
        add_product(block(gradients, 0, 0, dim, count), seen, block(weights, 0, 0, count, 1).T)
        shares = block(weights, mixed, 0, mixed, 1)
        set_product(context, block(candidates, 0, 0, height, count), shares)

    @inlined
    def prepare(overlaps: Matrix, candidates: Matrix) -> None:
        upper_gram(overlaps, block(candidates, 0, 0, dim, count))

    return ContextKernels(2 * mixed, multiply, score, plan, meet, prepare, skip)
