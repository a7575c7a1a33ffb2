"""Merges the tables of processes that trained on different text.

Since the last merge, process k has moved a row by Δₖ from the shared point X. The new point is

    X + c ΣΔₖ   with   c = min(1, Σ‖Δₖ‖² / ‖ΣΔₖ‖²),   projected back onto the manifold.

Independent moves are nearly orthogonal, so c is 1 and they add up, as they would have in one
process. A row that one process alone touched gets exactly its point. Where n processes all made
the same move, as they do for a frequent word, c is 1/n and the move is made once.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

from riemb.geometry import MatrixManifold
from riemb.training.processes import Processes

_BLOCK_FLOATS = 1 << 24


class Merger:
    def __init__(
        self, tables: Iterable[tuple[Tensor, MatrixManifold]], processes: Processes
    ) -> None:
        """`tables` are flat live points, equal on all processes, with their manifolds."""
        self._processes = processes
        self._blocks = [
            (block, block.clone(), manifold)
            for points, manifold in tables
            for block in points.split(max(1, _BLOCK_FLOATS // points.shape[1]))
        ]

    def merge(self) -> None:
        for points, shared, manifold in self._blocks:
            moves = points - shared
            apart = self._processes.add_up(torch.linalg.vecdot(moves, moves))
            # Rows that no process touched are not sent.
            rows = apart.nonzero()[:, 0]
            if len(rows) == 0:
                continue
            move = self._processes.add_up(moves.index_select(0, rows))
            share = (apart[rows] / torch.linalg.vecdot(move, move)).clamp_max(1)
            merged = manifold.projx(shared.index_select(0, rows).addcmul_(share[:, None], move))
            points.index_copy_(0, rows, merged)
            shared.index_copy_(0, rows, merged)
