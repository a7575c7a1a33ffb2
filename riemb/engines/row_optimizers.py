"""geoopt's sparse Riemannian optimizers, made to treat each row as a parameter of its own.

All add up the gradients of repeated rows, project onto the tangent space, and clip each row's
norm. A row whose gradient is zero is left as it is, and so is its state.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import geoopt
import torch
from torch import Tensor

from riemb.engines.optimizer_state import first_state, moved
from riemb.engines.problem import Problem


class _Rows(NamedTuple):
    """The rows of one step."""

    numbers: Tensor
    moving: Tensor | None  # which have a gradient; None where all do

    def write(self, table: Tensor, values: Tensor) -> None:
        if self.moving is not None:
            moving = self.moving.view(-1, *[1] * (values.ndim - 1))
            values = torch.where(moving, values, table[self.numbers])
        table.index_copy_(0, self.numbers, values)


class RowOptimizer(torch.optim.Optimizer):
    """A subclass gives the `name` of its formula in `optimizer_state.py`."""

    name: str

    def __init__(self, params: Iterable[Tensor], lr: float, max_gradient_norm: float) -> None:
        super().__init__(params, lr)  # type: ignore[arg-type]  # geoopt's constructor comes next
        self.max_gradient_norm = max_gradient_norm
        for table in self.param_groups[0]["params"]:
            self.state[table] = first_state(self.name, table.detach())

    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for table in group["params"]:
            if table.grad is not None:
                self._step(table, *_summed(table.grad), group["lr"])

    def step_rows(self, table: Tensor, rows: Tensor, gradient: Tensor, lr: float) -> None:
        """A step on distinct rows, from their summed gradients, which it may overwrite."""
        # Without a state, a gradient of zero moves nothing anyway.
        moving = gradient.any(1) if self.state[table] else None
        self._step(table, _Rows(rows, moving), gradient, lr)

    def named_state(self, names: Iterable[str]) -> dict[str, Tensor]:
        tables = zip(names, self.param_groups[0]["params"], strict=True)
        return {
            f"{name}.{key}": v for name, table in tables for key, v in self.state[table].items()
        }

    @torch.no_grad()
    def _step(self, table: Any, rows: _Rows, gradient: Tensor, lr: float) -> None:
        points = table.detach().index_select(0, rows.numbers)
        stored = self.state[table]
        state = {name: values.index_select(0, rows.numbers) for name, values in stored.items()}
        points, state = moved(
            self.name, table.manifold, points, gradient, state, lr, self.max_gradient_norm
        )
        rows.write(table, points)
        for name, values in state.items():
            rows.write(stored[name], values)


class RowSGD(RowOptimizer, geoopt.optim.SparseRiemannianSGD):
    name = "sgd"


class RowAdam(RowOptimizer, geoopt.optim.SparseRiemannianAdam):
    name = "adam"


class RowAdaGrad(RowOptimizer, geoopt.optim.SparseRiemannianSGD):
    name = "adagrad"


class RowRMSProp(RowOptimizer, geoopt.optim.SparseRiemannianSGD):
    name = "rmsprop"


def optimizer_for(problem: Problem) -> RowOptimizer:
    """For the tables that learn, in their order."""
    chosen, kinds = problem.recipe.optimizer, (RowSGD, RowAdam, RowAdaGrad, RowRMSProp)
    kind = next(kind for kind in kinds if kind.name == chosen.name)
    weights = [problem.tables[name].weight for name in problem.recipe.learning]
    return kind(weights, chosen.lr, chosen.clip)


def _summed(gradient: Tensor) -> tuple[_Rows, Tensor]:
    """The distinct rows of a sparse gradient, and each one's sum."""
    rows, values = gradient._indices()[0], gradient._values()
    if not rows.is_cuda:
        rows, slots = rows.unique(return_inverse=True)
        sums = values.new_zeros(len(rows), values.shape[1]).index_add_(0, slots, values)
        moving = sums.any(1)
        return _Rows(rows[moving], None), sums[moving]
    # The host would have to wait to learn how many rows there are. So take the most that there
    # can be, and repeat the last row in the places that are left over.
    ordered, order = rows.sort()
    slots = (ordered.diff(prepend=ordered[:1]) != 0).cumsum(0)
    most = min(len(rows), len(gradient))
    sums = values.new_zeros(most, values.shape[1]).index_add_(0, slots, values[order])
    places = torch.arange(most, device=rows.device).minimum(slots[-1:])
    sums = sums[places]
    return _Rows(ordered[torch.searchsorted(slots, places)], sums.any(1)), sums
