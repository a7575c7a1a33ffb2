"""The Bures similarity, by the polar iteration of `engines/polar.py`."""

import triton
import triton.language as tl

from riemb.engines.polar import POLAR_STEPS
from riemb.engines.triton_engine.columns import Scalar, Small, scale, sum_of_products, transpose

_TINY = tl.constexpr(1e-30)
_POLAR_STEPS = tl.constexpr(POLAR_STEPS)
_POLAR_COUNT = tl.constexpr(len(POLAR_STEPS))


@triton.jit
def _inner(a: Small, b: Small) -> Scalar:
    total = sum_of_products(a[0], b[0])
    for i in tl.static_range(1, len(a)):
        total = total + sum_of_products(a[i], b[i])
    return total


@triton.jit
def _coefficients(step: int) -> tuple[Scalar, Scalar]:
    linear, cubic = 0.0, 0.0
    for known in tl.static_range(_POLAR_COUNT):
        linear = tl.where(step == known, _POLAR_STEPS[known][0], linear)
        cubic = tl.where(step == known, _POLAR_STEPS[known][1], cubic)
    return linear, cubic


@triton.jit
def _polar(gram: Small) -> Small:
    """The polar factor of an M with no more rows than columns."""
    inverse = 1 / tl.maximum(tl.sqrt(_inner(gram, gram)), _TINY)
    factor = [scale(row, inverse) for row in gram]
    # A real loop: unrolled, it takes minutes to compile.
    for step in range(_POLAR_COUNT):
        linear, cubic = _coefficients(step)
        columns = transpose(factor, len(gram[0]))
        following: Small = ()
        for i in tl.static_range(len(gram)):
            mixing: Small = ()
            for j in tl.static_range(len(gram)):
                entry = sum_of_products(factor[i], factor[j]) * cubic
                mixing = mixing + (entry + linear if i == j else entry,)
            following = following + ([sum_of_products(mixing, column) for column in columns],)
        factor = following
    return factor


@triton.jit
def bures(gram: Small) -> tuple[Scalar, Small]:
    """W = the polar factor of M, and φ = ⟨W, M⟩ = the sum of M's singular values."""
    if len(gram) <= len(gram[0]):
        weights = _polar(gram)
    else:
        weights = transpose(_polar(transpose(gram, len(gram[0]))), len(gram))
    return _inner(gram, weights), weights


@triton.jit
def after_mean(gram: Small) -> tuple[Scalar, Small]:
    """`bures` for an M whose first columns are compared by their dot product."""
    rest: Small = ()
    for i in tl.static_range(1, len(gram)):
        row: Small = ()
        for j in tl.static_range(1, len(gram[0])):
            row = row + (gram[i][j],)
        rest = rest + (row,)
    score, inside = bures(rest)
    weights: Small = ()
    for i in tl.static_range(len(gram)):
        line: Small = ()
        for j in tl.static_range(len(gram[0])):
            if i == 0 or j == 0:
                line = line + (tl.zeros_like(score) + (i == j),)
            else:
                line = line + (inside[i - 1][j - 1],)
        weights = weights + (line,)
    return score + gram[0][0], weights
