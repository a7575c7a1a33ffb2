"""The two kernels that step the rows of a built-in manifold, with their buffers."""

from itertools import accumulate

import numpy as np
import torch
import triton
from torch import Tensor

from riemb.engines.optimizer_state import first_state
from riemb.engines.problem import Problem
from riemb.engines.triton_engine.launches import BoundKernel
from riemb.engines.triton_engine.list_kernel import list_rows
from riemb.engines.triton_engine.optimizers import OPTIMIZERS
from riemb.engines.triton_engine.shapes import point_shape, warps_for
from riemb.engines.triton_engine.step_kernel import take_steps

_MARK_BLOCK = 2048
# Enough programs to fill any GPU; beyond this, each takes more rows.
_MOST_STEP_PROGRAMS = 1 << 13


class FusedSteps:
    """As `SummedSteps`.

    The gradient kernel clears `lengths`, those of the tables' lists of rows.
    """

    def __init__(self, problem: Problem, lengths: Tensor) -> None:
        self._problem, self._lengths, names = problem, lengths, problem.recipe.learning
        counts = [triton.cdiv(len(problem.tables[name]), _MARK_BLOCK) for name in names]
        starts = [_MARK_BLOCK * blocks for blocks in accumulate(counts, initial=0)]
        self._all_marks = torch.zeros(starts[-1], dtype=torch.int8, device=problem.device)
        self._listed = torch.zeros(starts[-1], dtype=torch.int32, device=problem.device)
        self._starts = dict(zip(names, starts, strict=False))
        self.marks = {name: self._all_marks[start:] for name, start in self._starts.items()}
        self.gradients, self._moments = {}, {}
        for name in names:
            points = problem.tables[name].weight.detach()
            self.gradients[name] = torch.zeros_like(points)
            self._moments[name] = first_state(problem.recipe.optimizer.name, points)
        self._list_rows = self._bind_list(counts)
        self._take_steps = [self._bind_steps(name) for name in names]

    def take(self, lr: float) -> None:
        self._list_rows()
        for step in self._take_steps:
            step(lr)

    def state(self) -> dict[str, Tensor]:
        return {
            f"{name}.{key}": value
            for name, moments in self._moments.items()
            for key, value in moments.items()
        }

    def _bind_list(self, counts: list[int]) -> BoundKernel:
        """`counts` are the learning tables' numbers of blocks."""
        tables = np.repeat(list(enumerate(self._starts.values())), counts, axis=0)
        arguments = {
            "marks": self._all_marks,
            "listed": self._listed,
            "lengths": self._lengths,
            "blocks": torch.from_numpy(tables).to(self._problem.device),
            "block": _MARK_BLOCK,
        }
        return BoundKernel(list_rows, len(tables), (), arguments, num_warps=4)

    def _bind_steps(self, name: str) -> BoundKernel:
        table, recipe = self._problem.tables[name], self._problem.recipe
        warps = warps_for(table.manifold)
        state = first_state("adam", table.weight.detach()[:1]) | self._moments[name]
        arguments = {
            "points": table.weight.detach(),
            "gradients": self.gradients[name],
            "listed": self._listed[self._starts[name] :],
            "length": self._lengths[recipe.learning.index(name) :],
            "state": tuple(state.values()),
            "clip": float(recipe.optimizer.clip),
            "shape": point_shape(table.manifold, warps),
            "optimizer": OPTIMIZERS[recipe.optimizer.name],
        }
        rows = min(len(table), self._problem.execution.batch_size * (1 + recipe.sampling.negatives))
        programs = min(_MOST_STEP_PROGRAMS, rows)
        return BoundKernel(take_steps, programs, (0.0,), arguments, num_warps=warps)
