"""Merges the word tables of workers that trained on different text.

Since the last merge, worker k has moved a row by Δₖ from the shared point X. The new point is

    X + c ΣΔₖ   with   c = min(1, Σ‖Δₖ‖² / ‖ΣΔₖ‖²),   projected back onto the manifold.

Independent moves are nearly orthogonal, so c is 1 and they add up, as they would have in one
worker. A row that one worker alone touched gets its point. Where n workers all made the same move,
as they do for a frequent word, c is 1/n and the move is made once.

Row i is merged by worker i mod n, which adds the moves in the workers' order. So the arithmetic is
the same wherever the workers run.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from riemb.geometry import MatrixManifold
from riemb.sampling.batches import Batch
from riemb.training.workers import Team, document_tables

# A CPU's block should fit in its cache.
_BLOCK_FLOATS, _GPU_BLOCK_FLOATS = 1 << 17, 1 << 28


class Rows(NamedTuple):
    """Some rows of a table, with a move or a point for each."""

    numbers: Tensor  # int32, rising
    values: Tensor


class _Table(NamedTuple):
    shared: Tensor  # as it was after the last merge
    manifold: MatrixManifold
    copies: list[Tensor]  # one for each worker of this process
    marks: list[Tensor]  # the rows that each may have moved since
    name: str

    @property
    def block(self) -> int:
        return max(
            1, (_GPU_BLOCK_FLOATS if self.shared.is_cuda else _BLOCK_FLOATS) // self.shared.shape[1]
        )


class Merger:
    """Its methods count workers by their place in the team's list."""

    def __init__(self, team: Team) -> None:
        assert team.size is not None
        self._team, self._size, self._tables = team, team.size, []
        live = [worker.engine.live_tables() for worker in team.workers]
        for name, (points, manifold) in live[0].items():
            if name not in document_tables(team.engine.problem.recipe):
                size = -(-len(points) // team.size) * team.size
                marks = [points.new_zeros(size, dtype=torch.bool) for _ in live]
                self._tables.append(
                    _Table(points.clone(), manifold, [own[name][0] for own in live], marks, name)
                )

    def note(self, at: int, batch: Batch) -> None:
        """Mark the rows that this batch can move."""
        problem = self._team.engine.problem
        recipe, marks = problem.recipe, {table.name: table.marks[at] for table in self._tables}
        roles = recipe.candidates, recipe.candidates, recipe.window, recipe.document
        used, unnamed = (
            (batch.tokens, batch.negatives.T, batch.window_rows, batch.documents),
            dict(marks),
        )
        for role, rows in zip(roles, used, strict=True):
            if role is not None and role.table in marks:
                if role.onto and problem.piece_table is not None:
                    rows = problem.piece_table[rows.unique()].clamp_min(0).long()
                marks[role.table].index_fill_(0, rows.flatten(), True)
                unnamed.pop(role.table, None)
        for table in self._tables:
            if table.name in unnamed:  # a family moves these itself
                table.marks[at][: len(table.shared)] = True

    def moves(self, at: int) -> list[list[Rows]]:
        """For each worker, this one's moves of the rows that it merges, table by table."""
        parts = [self._moves(table, at) for table in self._tables]
        return [list(own) for own in zip(*parts, strict=True)]

    def merge(self, moves: list[list[list[Rows]]], each: Callable[..., list]) -> None:
        """From the `moves` of this process's workers. `each` maps a function on the threads."""
        points = each(self._merged, self._to_mergers(moves))
        processes, others = self._team.processes, []
        if processes.size > 1:
            own = [rows for parts in points for rows in parts]
            parcels = self._exchange(
                [[] if to == processes.index else own for to in range(processes.size)]
            )
            others = [rows for parcel in parcels for rows in parcel]
        tables = self._tables * (len(others) // len(self._tables))
        each(self._write, tables, others)

    def _moves(self, table: _Table, at: int) -> list[Rows]:
        mergers, places = table.marks[at].view(-1, self._size).T.nonzero().T
        rows, copy = places * self._size + mergers, table.copies[at]
        table.marks[at].index_fill_(0, rows, False)
        moves = copy.new_empty(len(rows), copy.shape[1])
        for some, own in zip(rows.split(table.block), moves.split(table.block), strict=True):
            torch.index_select(copy, 0, some, out=own).sub_(table.shared.index_select(0, some))
        sizes = torch.bincount(mergers, minlength=self._size).tolist()
        return list(map(Rows, rows.int().split(sizes), moves.split(sizes)))

    def _to_mergers(self, moves: list[list[list[Rows]]]) -> list[list[list[Rows]]]:
        """For each worker here and each table, the moves of all workers in their order."""
        processes, tables = self._team.processes, len(self._tables)
        shares = [processes.share_of(self._size, index) for index in range(processes.size)]
        parcels = [[rows for own in moves for to in share for rows in own[to]] for share in shares]
        found = [rows for parcel in self._exchange(parcels) for rows in parcel]
        stride = len(moves) * tables
        return [
            [found[at * tables + t :: stride] for t in range(tables)] for at in range(len(moves))
        ]

    def _exchange(self, parcels: list[list[Rows]]) -> list[list[Rows]]:
        flat = [[part for rows in parcel for part in rows] for parcel in parcels]
        found = self._team.processes.exchange(flat, self._team.engine.problem.device)
        return [list(map(Rows, parts[::2], parts[1::2])) for parts in found]

    def _merged(self, moves: list[list[Rows]]) -> list[Rows]:
        """The new points of one worker's rows, which it also writes to this process's tables."""
        found = []
        for table, parts in zip(self._tables, moves, strict=True):
            rows = torch.cat([part.numbers for part in parts]).unique()
            points = table.shared.new_empty(len(rows), table.shared.shape[1])
            ends = torch.cat([rows[:: table.block], rows[-1:] + 1])
            bounds = torch.stack(
                [torch.searchsorted(part.numbers, ends) for part in parts]
            ).tolist()
            for at in range(len(ends) - 1):
                span = slice(at * table.block, (at + 1) * table.block)
                some = [
                    Rows(*(own[cut[at] : cut[at + 1]] for own in part))
                    for part, cut in zip(parts, bounds, strict=True)
                ]
                points[span] = _combined(table, rows[span], some)
                self._write(table, Rows(rows[span], points[span]))
            found.append(Rows(rows, points))
        return found

    def _write(self, table: _Table, points: Rows) -> None:
        rows = points.numbers.long()
        for target in table.shared, *table.copies:
            target.index_copy_(0, rows, points.values)


def _combined(table: _Table, rows: Tensor, moves: list[Rows]) -> Tensor:
    start = table.shared.index_select(0, rows)
    total, apart = torch.zeros_like(start), start.new_zeros(len(rows))
    for numbers, values in moves:
        places = torch.searchsorted(rows, numbers)
        total.index_add_(0, places, values)
        apart.index_add_(0, places, torch.linalg.vector_norm(values, dim=1).square_())
    together = torch.linalg.vector_norm(total, dim=1).square_()
    share = torch.where(apart < together, apart / together, 1)
    return table.manifold.projx(start.addcmul_(share[:, None], total))
