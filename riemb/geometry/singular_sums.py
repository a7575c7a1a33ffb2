"""The sums of the singular values of many matrices of up to 4 × 4, compiled for the CPU.

Let s, t and u be the sums of the singular values' products in ones, twos and threes. With p, q and
r the sums of the squared minors of those sizes, and D = |det M|,

    s² = p + 2t     t² = q + 2su − 2D     u² = r + 2Dt

Each round of these cuts the error threefold or more, and no matrix needs a decomposition.
"""

from itertools import combinations, product

import numpy as np
from torch import Tensor

from riemb.runtime.compiling import compiled

_SIDE, _ROUNDS = 4, 14
_AT_ONCE = 64  # The minors of so many matrices fit in the first cache.


def _expansions() -> tuple[np.ndarray, np.ndarray]:
    """Each minor's size, and the terms of their expansions along the first row.

    A term is the minor's number, those of an entry and of a smaller minor, and a sign.
    """
    numbers: dict[tuple, int] = {}  # by the minor's rows and columns
    terms = []
    for size in range(1, _SIDE + 1):
        for rows, columns in product(combinations(range(_SIDE), size), repeat=2):
            number = numbers[rows, columns] = len(numbers)
            for at, column in enumerate(columns if size > 1 else ()):
                rest = numbers[rows[1:], columns[:at] + columns[at + 1 :]]
                terms.append((number, numbers[rows[:1], (column,)], rest, (-1) ** at))
    return np.array([len(rows) for rows, _ in numbers]), np.array(terms)


_SIZES, _TERMS = _expansions()


def many_singular_sums(gram: Tensor) -> Tensor:
    """From `(..., rows, columns)` to `(...)`, without a gradient."""
    entries = gram.new_zeros(_SIDE, _SIDE, *gram.shape[:-2])
    entries[: gram.shape[-2], : gram.shape[-1]] = gram.movedim((-2, -1), (0, 1))
    sums = gram.new_empty(gram.shape[:-2])
    _write_sums(entries.view(_SIDE**2, -1).numpy(), sums.view(-1).numpy())
    return sums


@compiled
def _write_sums(entries: np.ndarray, sums: np.ndarray) -> None:
    minors, squares = np.zeros((len(_SIZES), _AT_ONCE)), np.zeros((_SIDE, _AT_ONCE))
    p, q, r, determinant, t = squares[0], squares[1], squares[2], squares[3], np.zeros(_AT_ONCE)
    for first in range(0, len(sums), _AT_ONCE):
        count = min(_AT_ONCE, len(sums) - first)
        minors[:], squares[:] = 0, 0
        for entry in range(len(entries)):
            for at in range(count):
                minors[entry, at] = entries[entry, np.uint64(first + at)]
        for number, entry, rest, sign in _TERMS:
            minor, factor, smaller = minors[number], minors[entry], minors[rest]
            for at in range(count):
                minor[at] += sign * factor[at] * smaller[at]
        for number, size in enumerate(_SIZES):
            minor, total = minors[number], squares[size - 1]
            for at in range(count):
                total[at] += minor[at] * minor[at]
        for at in range(count):
            determinant[at] = np.sqrt(determinant[at])
            t[at] = np.sqrt(q[at] + 6 * determinant[at])
        for _ in range(_ROUNDS):
            for at in range(count):
                su = np.sqrt((p[at] + 2 * t[at]) * (r[at] + 2 * determinant[at] * t[at]))
                t[at] = np.sqrt(abs(q[at] + 2 * su - 2 * determinant[at]))
        for at in range(count):
            sums[first + at] = np.sqrt(p[at] + 2 * t[at])
