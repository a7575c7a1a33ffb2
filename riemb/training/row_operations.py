"""What a merge does to the rows of a table, on a GPU. `compiled_rows.py` does it on the CPU."""

from typing import NamedTuple

import torch
from torch import Tensor


class Rows(NamedTuple):
    """Some rows of a table, with a move or a point for each."""

    numbers: Tensor  # int32, rising
    values: Tensor


class RowOperations:
    block_floats = 1 << 28  # how many to merge at once

    def mark(self, marks: Tensor, rows: Tensor) -> None:
        marks.index_fill_(0, rows, True)

    def moves(self, copy: Tensor, shared: Tensor, marks: Tensor, workers: int) -> list[Rows]:
        """Those of the marked rows, for each worker that merges some. It clears the marks."""
        mergers, places = marks.view(-1, workers).T.nonzero().T
        rows = places * workers + mergers
        marks.index_fill_(0, rows, False)
        moves = copy.index_select(0, rows).sub_(shared.index_select(0, rows))
        sizes = torch.bincount(mergers, minlength=workers).tolist()
        return list(map(Rows, rows.int().split(sizes), moves.split(sizes)))

    def combined(self, shared: Tensor, rows: Tensor, moves: list[Rows]) -> Tensor:
        """X + c ΣΔₖ for these rows, which are those of all the moves."""
        start = shared.index_select(0, rows)
        total, apart = torch.zeros_like(start), start.new_zeros(len(rows))
        for numbers, values in moves:
            places = torch.searchsorted(rows, numbers)
            total.index_add_(0, places, values)
            apart.index_add_(0, places, torch.linalg.vecdot(values, values))
        together = torch.linalg.vecdot(total, total)
        return start.addcmul_(torch.where(apart < together, apart / together, 1)[:, None], total)

    def write(self, tables: list[Tensor], points: Rows) -> None:
        for table in tables:
            table.index_copy_(0, points.numbers.long(), points.values)
