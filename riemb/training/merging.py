"""Merges the word tables of workers that trained on different text.

Since the last merge, worker k has moved a row by Δₖ from the shared point X. The new point is

    X + c ΣΔₖ   with   c = min(1, Σ‖Δₖ‖² / ‖ΣΔₖ‖²),   projected back onto the manifold.

Independent moves are nearly orthogonal, so c is 1 and they add up, as they would have in one
worker. A row that one worker alone touched gets its point. Where n workers all made the same move,
as they do for a frequent word, c is 1/n and the move is made once.

Row i is merged by worker i mod n, which adds the moves in the workers' order. So the arithmetic is
the same wherever the workers run.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from riemb.geometry import MatrixManifold
from riemb.sampling.batches import Batch
from riemb.training.row_operations import RowOperations, Rows
from riemb.training.workers import Team, document_tables


class _Table(NamedTuple):
    shared: Tensor  # as it was after the last merge
    manifold: MatrixManifold
    copies: list[Tensor]  # one for each worker of this process
    marks: list[Tensor]  # the rows that each may have moved since
    name: str


class Merger:
    """Its methods count workers by their place in the team's list."""

    def __init__(self, team: Team) -> None:
        assert team.size is not None
        self._team, self._size, self._tables = team, team.size, []
        self._operations = _operations(team.engine.problem.device)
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
                self._operations.mark(marks[role.table], rows.flatten())
                unnamed.pop(role.table, None)
        for table in self._tables:
            if table.name in unnamed:  # a family moves these itself
                table.marks[at][: len(table.shared)] = True

    def moves(self, at: int) -> list[list[Rows]]:
        """For each worker, this one's moves of the rows that it merges, table by table."""
        parts = [
            self._operations.moves(t.copies[at], t.shared, t.marks[at], self._size)
            for t in self._tables
        ]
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
        """Merge one worker's rows into this process's tables, and give any others their points."""
        return list(map(self._merged_rows, self._tables, moves))

    def _merged_rows(self, table: _Table, moves: list[Rows]) -> Rows:
        rows, width = torch.cat([own.numbers for own in moves]).unique(), table.shared.shape[1]
        points, blocks = [], rows.split(max(1, self._operations.block_floats // width))
        for some, own in zip(blocks, _divided(moves, blocks), strict=True):
            flat = self._operations.combined(table.shared, some, own)
            merged = Rows(some, table.manifold.projx(flat) if len(some) else flat)
            self._write(table, merged)
            if self._team.processes.size > 1:
                points.append(merged.values)
        return Rows(rows, torch.cat([table.shared[:0], *points]))

    def _write(self, table: _Table, points: Rows) -> None:
        self._operations.write([table.shared, *table.copies], points)


def _divided(moves: list[Rows], blocks: Sequence[Tensor]) -> Iterable[list[Rows]]:
    """For each block of rows, the workers' moves of those."""
    if len(blocks) == 1:
        return [moves]
    firsts, parts = torch.stack([rows[0] for rows in blocks[1:]]), []
    for own in moves:
        cuts = torch.searchsorted(own.numbers, firsts).tolist()
        parts.append(map(Rows, *(part.tensor_split(cuts) for part in own)))
    return map(list, zip(*parts, strict=True))


def _operations(device: torch.device) -> RowOperations:
    if device.type != "cpu":
        return RowOperations()
    from riemb.training.compiled_rows import CompiledRows  # numba is slow to import

    return CompiledRows()
