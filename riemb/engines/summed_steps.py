"""Steps for any manifold: a kernel sums a batch's gradients, and torch moves the touched rows."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from riemb.engines.problem import Problem

# On a CPU, the few dozen passes over a block's rows should stay in the cache.
_CPU_BLOCK_FLOATS, _GPU_BLOCK_FLOATS = 1 << 18, 1 << 26


class SummedSteps:
    """A kernel adds to `gradients`, and sets the `marks` of the rows that it touched."""

    def __init__(self, problem: Problem) -> None:
        from riemb.engines.row_optimizers import optimizer_for  # geoopt's bring most of SciPy

        self._tables = {name: problem.tables[name].weight for name in problem.recipe.learning}
        self._optimizer = optimizer_for(problem)
        self._block_floats = _GPU_BLOCK_FLOATS if problem.execution.on_gpu else _CPU_BLOCK_FLOATS
        self.gradients = {name: torch.zeros_like(t.detach()) for name, t in self._tables.items()}
        self.marks = {
            name: torch.zeros(len(table), dtype=torch.int8, device=table.device)
            for name, table in self._tables.items()
        }

    def take(self, lr: float, each: Callable[..., Iterable[Any]] = map) -> None:
        """Step the marked rows, and clear their gradients. `each` maps over blocks of rows."""
        names: list[str] = []
        blocks: list[Tensor] = []
        for name, marks in self.marks.items():
            rows = marks.nonzero()[:, 0]
            marks.zero_()
            count = -(-len(rows) * self._tables[name].shape[1] // self._block_floats)
            if count:
                names += [name] * count
                blocks += rows.tensor_split(count)
        list(each(partial(self._step_block, lr), names, blocks))

    def state(self) -> dict[str, Tensor]:
        return self._optimizer.named_state(self._tables)

    def _step_block(self, lr: float, name: str, rows: Tensor) -> None:
        gradient = self.gradients[name].index_select(0, rows)
        self.gradients[name].index_fill_(0, rows, 0)
        self._optimizer.step_rows(self._tables[name], rows, gradient, lr)
