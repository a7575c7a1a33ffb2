"""The operations of `row_operations.py`, each in one compiled pass on the CPU."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from riemb.runtime.compiling import compiled
from riemb.training.row_operations import RowOperations, Rows

_summing = partial(compiled, fastmath={"reassoc", "contract"})


class CompiledRows(RowOperations):
    block_floats = 1 << 17  # so that they stay in the cache

    def mark(self, marks: Tensor, rows: Tensor) -> None:
        _mark(marks.numpy(), rows.contiguous().numpy())

    def moves(self, copy: Tensor, shared: Tensor, marks: Tensor, workers: int) -> list[Rows]:
        """It leaves out the rows that did not move."""
        marked = np.flatnonzero(marks.numpy())
        marked = marked[np.argsort((marked % workers).astype(np.uint16), kind="stable")]
        marks.numpy()[marked] = False
        moves = np.empty((len(marked), copy.shape[1]), np.float32)
        rows = marked[: _moves(copy.numpy(), shared.numpy(), marked, moves)].astype(np.int32)
        sizes = np.bincount(rows % workers, minlength=workers).tolist()
        parts = (torch.from_numpy(part).split(sizes) for part in (rows, moves[: len(rows)]))
        return list(map(Rows, *parts))

    def combined(self, shared: Tensor, rows: Tensor, moves: list[Rows]) -> Tensor:
        total, apart = shared.new_zeros(len(rows), shared.shape[1]), shared.new_zeros(len(rows))
        sums = rows.numpy(), total.numpy(), apart.numpy()
        for numbers, values in moves:
            _add(*sums, numbers.numpy(), values.numpy())
        _apply(*sums, shared.numpy())
        return total

    def write(self, tables: list[Tensor], points: Rows) -> None:
        rows, values = points.numbers.numpy(), points.values.contiguous().numpy()
        for table in tables:
            _write(table.numpy(), rows, values)


@compiled
def _mark(marks: Any, rows: Any) -> None:
    for row in rows:
        marks[np.uint64(row)] = True


@compiled
def _moves(copy: Any, shared: Any, rows: Any, moves: Any) -> int:
    """Keeps the rows that moved at the start of `rows`, and returns their number."""
    count = 0
    for row in rows:
        now, before, move, has_moved = copy[row], shared[row], moves[count], False
        for i in range(len(move)):
            move[i] = now[i] - before[i]
            has_moved |= move[i] != 0
        rows[count] = row
        count += has_moved
    return count


@_summing
def _add(rows: Any, total: Any, apart: Any, numbers: Any, moves: Any) -> None:
    place = 0
    for at in range(len(numbers)):
        while rows[place] != numbers[at]:
            place += 1
        own, move, square = total[place], moves[at], np.float32(0)
        for i in range(len(move)):
            own[i] += move[i]
            square += move[i] * move[i]
        apart[place] += square


@_summing
def _apply(rows: Any, total: Any, apart: Any, shared: Any) -> None:
    for at in range(len(rows)):
        own, start, together = total[at], shared[rows[at]], np.float32(0)
        for i in range(len(own)):
            together += own[i] * own[i]
        share = apart[at] / together if apart[at] < together else np.float32(1)
        for i in range(len(own)):
            own[i] = start[i] + share * own[i]


@compiled
def _write(table: Any, rows: Any, points: Any) -> None:
    for at in range(len(rows)):
        row, point = table[rows[at]], points[at]
        for i in range(len(row)):
            row[i] = point[i]
