"""Similarity plug-ins: given M = AᵀB in lanes, return φ(M) and overwrite M with W = ∂φ/∂M."""

from riemb.training.engines.numba_engine.lanes import Lanes, inlined, maximum, spread, sqrt
from riemb.training.engines.numba_engine.matrices import Matrix, local_lanes
from riemb.training.polar import POLAR_STEPS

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


@inlined
def _polar(gram: Matrix) -> Lanes:
    """`bures` for an M with at least as many rows as columns; see `training/polar.py`."""
    rows, columns = gram.rows, gram.columns
    original, factor = local_lanes(rows, columns), local_lanes(columns, columns)
    row = local_lanes(columns, 1)
    for j in range(columns):
        for i in range(rows):
            original[i, j] = gram[i, j]
    frobenius(gram)
    for linear, cubic in POLAR_STEPS:
        for j in range(columns):
            for k in range(j + 1):
                product = gram[0, k] * gram[0, j]
                for i in range(1, rows):
                    product += gram[i, k] * gram[i, j]
                factor[k, j] = factor[j, k] = product * cubic + (linear if k == j else 0.0)
        for i in range(rows):
            for j in range(columns):
                row[j] = gram[i, 0] * factor[0, j]
                for k in range(1, columns):
                    row[j] += gram[i, k] * factor[k, j]
            for j in range(columns):
                gram[i, j] = row[j]
    score = spread(0)
    for j in range(columns):
        for i in range(rows):
            score += gram[i, j] * original[i, j]
    return score


@inlined
def bures(gram: Matrix) -> Lanes:
    """W = the polar factor of M, and φ = ⟨W, M⟩ = the sum of M's singular values."""
    if gram.rows == 1 or gram.columns == 1:
        return frobenius(gram)
    return _polar(gram) if gram.rows >= gram.columns else _polar(gram.T)


SIMILARITIES = {
    "cosine": dot,
    "column_mean": dot,  # long matrices reach the kernel as vectors; see long_matrices.py
    "log_dot": dot,
    "principal_angles": frobenius,
    "frobenius": frobenius,
    "bures": bures,
}
