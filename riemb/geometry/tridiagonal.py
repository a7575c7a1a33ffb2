"""The few largest eigenpairs of many symmetric matrices, compiled for the CPU.

Householder reflections make a matrix tridiagonal. Bisection then finds the wanted eigenvalues, and
inverse iteration their vectors. For 8 eigenpairs of 100, that is about four times as fast as
torch's `eigh`, which finds them all.
"""

import numpy as np
from numba import njit

from riemb.runtime.compiling import compiled

# Each round of bisection tries four shifts for an eigenvalue, which fills the SIMD registers.
_SHIFTS, _ROUNDS, _ITERATIONS = 4, 13, 3
_LEAST_PIVOT, _NEGLIGIBLE = 1e-15, 1e-24
_ROW_STEP = 16  # Rows are padded to whole SIMD registers.

_helper = njit(error_model="numpy", fastmath={"contract", "reassoc"})


@_helper
def _reduce(matrix: np.ndarray, size: int, reflectors: np.ndarray, beside: np.ndarray) -> None:
    """Row i of `reflectors` becomes the v of I − vvᵀ, and `beside[i]` the entry (i, i − 1)."""
    image = np.zeros(matrix.shape[1], np.float32)
    for row in range(size - 1, 0, -1):
        v, width = reflectors[row], -(-row // _ROW_STEP) * _ROW_STEP
        square = 0.0
        for j in range(row):
            v[j] = matrix[row, j]
            square += np.float64(v[j]) * v[j]
        if square < _NEGLIGIBLE:
            v[:], beside[row] = 0, 0
            continue
        norm = np.copysign(np.sqrt(square), v[row - 1])
        scale = np.float32(1 / np.sqrt(square + norm * v[row - 1]))
        beside[row] = -norm
        v[row - 1] += norm
        for j in range(row):
            v[j] *= scale
        # Four rows share each loop, whose start costs as much as its arithmetic.
        image[:] = 0
        for i in range(0, row, 4):
            a, b, c, d = matrix[i], matrix[i + 1], matrix[i + 2], matrix[i + 3]
            of_a, of_b, of_c, of_d = v[i], v[i + 1], v[i + 2], v[i + 3]
            for j in range(width):
                image[j] += a[j] * of_a + b[j] * of_b + c[j] * of_c + d[j] * of_d
        image[row:], along = 0, np.float32(0)
        for j in range(width):
            along += image[j] * v[j]
        for j in range(width):
            image[j] -= along / np.float32(2) * v[j]
        for i in range(row):
            first, second = v[i], image[i]
            for j in range(width):
                matrix[i, j] -= first * image[j] + second * v[j]


@_helper
def _nonzero(pivot: float) -> float:
    return pivot if abs(pivot) > _LEAST_PIVOT else _LEAST_PIVOT


@_helper
def _factor(diagonal: np.ndarray, beside: np.ndarray, shifts: np.ndarray, out: np.ndarray) -> None:
    """For each shift, the inverses of the pivots of T − shift · I = LDLᵀ, from row 1 of `out`."""
    for i in range(len(diagonal)):
        entry, square = diagonal[i], beside[i] * beside[i]
        for k in range(len(shifts)):
            out[i + 1, k] = 1 / _nonzero(entry - shifts[k] - square * out[i, k])


@_helper
def _eigenvalues(diagonal: np.ndarray, beside: np.ndarray, count: int) -> np.ndarray:
    """As many eigenvalues lie above a shift as there are positive pivots. All are from 0 to 1."""
    lows, step, tried = np.zeros(count), 1.0, count * _SHIFTS
    shifts, pivots, above = np.zeros(tried), np.ones(tried), np.zeros(tried)
    for _ in range(_ROUNDS):
        step /= _SHIFTS + 1
        for at in range(tried):
            shifts[at], above[at] = lows[at // _SHIFTS] + step * (1 + at % _SHIFTS), 0
        for i in range(len(diagonal)):
            entry, square = diagonal[i], beside[i] * beside[i]
            for at in range(tried):
                pivots[at] = _nonzero(entry - shifts[at] - square / pivots[at])
                above[at] += pivots[at] > 0
        for at in range(tried):
            if above[at] > at // _SHIFTS:
                lows[at // _SHIFTS] = shifts[at]
    for k in range(count):
        lows[k] += step / 2
    return lows


@_helper
def _iterate(vectors: np.ndarray, beside: np.ndarray, inverses: np.ndarray) -> None:
    """One inverse iteration. Gram-Schmidt keeps the vectors of equal eigenvalues apart."""
    count, size = vectors.shape
    for i in range(1, size):
        for k in range(count):
            vectors[k, i] -= beside[i] * inverses[i, k] * vectors[k, i - 1]
    for i in range(size - 1, -1, -1):
        for k in range(count):
            later = beside[i + 1] * vectors[k, i + 1] if i + 1 < size else 0.0
            vectors[k, i] = (vectors[k, i] - later) * inverses[i + 1, k]
    for k in range(count):
        for earlier in range(k):
            _subtract_along(vectors[k], vectors[earlier], size)
        square = 0.0
        for i in range(size):
            square += vectors[k, i] * vectors[k, i]
        scale = 1 / np.sqrt(square)
        for i in range(size):
            vectors[k, i] *= scale


@_helper
def _subtract_along(x: np.ndarray, v: np.ndarray, length: int) -> None:
    """x ← (I − vvᵀ) x, in the first `length` entries."""
    product = 0.0
    for i in range(length):
        product += x[i] * v[i]
    for i in range(length):
        x[i] -= product * v[i]


@compiled
def write_top_eigenpairs(
    matrices: np.ndarray, start: np.ndarray, values: np.ndarray, vectors: np.ndarray
) -> None:
    """For semidefinite `(m, n, n)` float32 matrices, whose trace is 1 or 0.

    It fills `(m, k)` with falling eigenvalues, and `(m, k, n)` with their vectors. `start` is
    `(k, n)` float64, and random.
    """
    count, size = start.shape
    width = -(-size // _ROW_STEP) * _ROW_STEP
    matrix, reflectors = np.zeros((width, width), np.float32), np.zeros((size, width), np.float32)
    diagonal, beside, inverses = np.zeros(size), np.zeros(size), np.zeros((size + 1, count))
    for at in range(len(matrices)):
        for i in range(size):
            for j in range(size):
                matrix[i, j] = matrices[at, i, j]
        _reduce(matrix, size, reflectors, beside)
        for i in range(size):
            diagonal[i] = matrix[i, i]
        shifts, found = _eigenvalues(diagonal, beside, count), start.copy()
        _factor(diagonal, beside, shifts, inverses)
        for _ in range(_ITERATIONS):
            _iterate(found, beside, inverses)
        for k in range(count):
            for row in range(1, size):
                _subtract_along(found[k], reflectors[row], row)
            values[at, k] = shifts[k]
            for i in range(size):
                vectors[at, k, i] = found[k, i]
