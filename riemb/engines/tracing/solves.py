"""torch's small inverses, solves and determinants, on NumPy arrays of graph nodes."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from riemb.engines.tracing.arrays import each
from riemb.engines.tracing.elementwise import log, sign, sqrt, where


def _for_each_matrix(function: Callable[..., Any], *arrays: np.ndarray) -> np.ndarray:
    leading = np.broadcast_shapes(*(array.shape[:-2] for array in arrays))
    spread = [np.broadcast_to(array, leading + array.shape[-2:]) for array in arrays]
    found = [function(*(array[at] for array in spread)) for at in np.ndindex(leading)]
    return np.array(found, object).reshape(leading + np.shape(found[0]))


def _eliminated(matrix: np.ndarray) -> tuple[np.ndarray, Any]:
    """Gaussian elimination with row pivoting, and the sign of its permutation."""
    rows = matrix.copy()
    parity: Any = 1
    for at in range(len(rows)):
        for below in range(at + 1, len(rows)):
            swaps = abs(rows[below, at]) > abs(rows[at, at])
            upper, lower = rows[at, at:].copy(), rows[below, at:].copy()
            rows[at, at:] = each(where, np.array(swaps, object), lower, upper)
            rows[below, at:] = each(where, np.array(swaps, object), upper, lower)
            parity = parity * where(swaps, -1, 1)
        reciprocal = 1 / rows[at, at]
        for below in range(at + 1, len(rows)):
            rows[below, at + 1 :] -= rows[at, at + 1 :] * (rows[below, at] * reciprocal)
    return rows, parity


def _substituted(triangle: np.ndarray, right: np.ndarray, upper: bool) -> np.ndarray:
    result, order = right.copy(), range(len(triangle))
    for at in reversed(order) if upper else order:
        known = order[at + 1 :] if upper else order[:at]
        for other in known:
            result[at] -= result[other] * triangle[at, other]
        result[at] *= 1 / triangle[at, at]
    return result


def _solved(matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    rows, _ = _eliminated(np.concatenate([matrix, right], 1))
    return _substituted(rows[:, : len(matrix)], rows[:, len(matrix) :], upper=True)


def _identity(like: np.ndarray) -> np.ndarray:
    return each(like.flat[0].graph.node, np.eye(like.shape[-1]))


def _from_either_side(solve: Callable[..., Any], a: np.ndarray, b: np.ndarray, left: bool) -> Any:
    if left:
        return _for_each_matrix(solve, a, b)
    return _for_each_matrix(solve, a.swapaxes(-2, -1), b.swapaxes(-2, -1)).swapaxes(-2, -1)


def _solve(a: np.ndarray, b: np.ndarray, left: bool = True, **_: Any) -> tuple[np.ndarray, ...]:
    """The backward pass hands the second result to `_lu_solve`, so A itself stands for its LU."""
    if b.ndim == 1 or b.shape == a.shape[:-1]:
        return _for_each_matrix(_solved, a, b[..., None])[..., 0], a
    return _from_either_side(_solved, a, b, left), a


def _lu_solve(
    a: np.ndarray, pivots: Any, b: np.ndarray, left: bool = True, adjoint: bool = False
) -> np.ndarray:
    return _from_either_side(_solved, a.swapaxes(-2, -1) if adjoint else a, b, left)


def _as_lu(a: np.ndarray) -> np.ndarray:
    """For a determinant, torch decomposes the transpose of a contiguous matrix."""
    return a.swapaxes(-2, -1)


def _determinant(matrix: np.ndarray) -> Any:
    rows, parity = _eliminated(matrix)
    return math.prod(rows.diagonal(), start=parity)


def _log_determinant(a: np.ndarray) -> tuple[np.ndarray, ...]:
    determinants = _for_each_matrix(_determinant, a)
    return each(sign, determinants), each(lambda node: log(abs(node)), determinants), _as_lu(a)


def _cholesky_factor(matrix: np.ndarray) -> np.ndarray:
    lower = _identity(matrix)
    for j in range(len(matrix)):
        lower[j, j] = sqrt(matrix[j, j] - sum(lower[j, :j] * lower[j, :j]))
        for i in range(j + 1, len(matrix)):
            lower[i, j] = (matrix[i, j] - sum(lower[i, :j] * lower[j, :j])) * (1 / lower[j, j])
    return lower


def _cholesky(a: np.ndarray, upper: bool = False, **_: Any) -> np.ndarray:
    lower = _for_each_matrix(_cholesky_factor, a.swapaxes(-2, -1) if upper else a)
    return lower.swapaxes(-2, -1) if upper else lower


def _cholesky_solve(b: np.ndarray, factor: np.ndarray, upper: bool = False) -> np.ndarray:
    def solve(lower: np.ndarray, right: np.ndarray) -> np.ndarray:
        return _substituted(lower.T, _substituted(lower, right, upper=False), upper=True)

    return _for_each_matrix(solve, factor.swapaxes(-2, -1) if upper else factor, b)


def _cholesky_inverse(factor: np.ndarray, upper: bool = False) -> np.ndarray:
    def inverse(lower: np.ndarray) -> np.ndarray:
        half = _substituted(lower, _identity(lower), upper=False)
        return mirrored(half.T @ half)

    return _for_each_matrix(inverse, factor.swapaxes(-2, -1) if upper else factor)


def _solve_triangular(
    a: np.ndarray, b: np.ndarray, upper: bool, left: bool = True, unitriangular: bool = False
) -> np.ndarray:
    if unitriangular:
        a = np.where(np.eye(a.shape[-1], dtype=bool), _identity(a), a)
    return _from_either_side(partial(_substituted, upper=upper == left), a, b, left)


def mirrored(square: np.ndarray) -> np.ndarray:
    """With the upper triangle's nodes below the diagonal too, so that each is computed once."""
    return np.where(np.tri(square.shape[-1], dtype=bool), square.swapaxes(-2, -1), square)


SOLVE_RULES: dict[str, Callable[..., Any]] = {
    "linalg_inv_ex": lambda a, **_: _for_each_matrix(_solved, a, _identity(a)),
    "_linalg_solve_ex": _solve,
    "linalg_lu_solve": _lu_solve,
    "_linalg_det": lambda a: (_for_each_matrix(_determinant, a), _as_lu(a)),
    "_linalg_slogdet": _log_determinant,
    "linalg_cholesky_ex": _cholesky,
    "cholesky_solve": _cholesky_solve,
    "cholesky_inverse": _cholesky_inverse,
    "linalg_solve_triangular": _solve_triangular,
}
