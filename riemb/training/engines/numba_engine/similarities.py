"""Similarity plug-ins: given M = AᵀB in lanes, return φ(M) and overwrite M with W = ∂φ/∂M."""

from riemb.training.engines.numba_engine.lanes import Lanes, inlined, maximum, spread, sqrt
from riemb.training.engines.numba_engine.matrices import Matrix

_TINY = 1e-30


@inlined
def dot(gram: Matrix) -> Lanes:
    """φ = M and W = 1, for vectors."""
    score = gram[0, 0]
    gram[0, 0] = 1
    return score


@inlined
def frobenius(gram: Matrix) -> Lanes:
    """φ = ‖M‖_F and W = M / ‖M‖_F, or 0 where M is 0."""
    square = spread(0)
    for j in range(gram.columns):
        for i in range(gram.rows):
            square += gram[i, j] * gram[i, j]
    score = sqrt(square)
    inverse = (score > 0) / maximum(score, _TINY)
    for j in range(gram.columns):
        for i in range(gram.rows):
            gram[i, j] *= inverse
    return score


# Long matrices reach the kernel as vectors; see long_matrices.py.
SIMILARITIES = {"cosine": dot, "column_mean": dot, "principal_angles": frobenius}
