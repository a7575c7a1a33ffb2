"""geoopt's sparse Riemannian optimizers, made to treat each row as a parameter of its own.

All add up the gradients of repeated rows, project onto the tangent space, and clip each row's
norm. A row whose gradient is zero is left as it is, and so is its state.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import geoopt
import torch
from torch import Tensor

from riemb.engines.optimizer_state import ADAM_BETAS, ADAM_EPSILON, first_state


class RowSGD(geoopt.optim.SparseRiemannianSGD):
    def __init__(self, params: Iterable[Tensor], lr: float, max_gradient_norm: float) -> None:
        super().__init__(params, lr)
        self.max_gradient_norm = max_gradient_norm

    @torch.no_grad()
    def step(self) -> None:
        for lr, table, rows, points, gradient in _row_gradients(self):
            rows.write(table, table.manifold.retr(points, -lr * gradient))


class RowAdam(geoopt.optim.SparseRiemannianAdam):
    """Adam with one second moment and one step count per row.

    geoopt counts steps per table, so a row that is first seen late would miss its bias
    correction and step three times too far.
    """

    def __init__(self, params: Iterable[Tensor], lr: float, max_gradient_norm: float) -> None:
        super().__init__(params, lr, ADAM_BETAS, ADAM_EPSILON)
        self.max_gradient_norm = max_gradient_norm
        for group in self.param_groups:
            for table in group["params"]:
                self.state[table] = first_state("adam", table.detach())

    @torch.no_grad()
    def step(self) -> None:
        first, second = ADAM_BETAS
        for lr, table, rows, points, gradient in _row_gradients(self):
            state = self.state[table]
            steps = state["steps"][rows.numbers] + 1
            momentum = state["momentum"][rows.numbers].lerp(gradient, 1 - first)
            square = table.manifold.inner(points, gradient)
            square = state["square"][rows.numbers].lerp(square, 1 - second)
            spread = (square / (1 - second ** steps.double())).sqrt() + ADAM_EPSILON
            length = (lr / (1 - first ** steps.double()) / spread).to(points)
            moved, momentum = table.manifold.retr_transp(
                points, -length[:, None] * momentum, momentum
            )
            rows.write(table, moved)
            for name, value in {"momentum": momentum, "square": square, "steps": steps}.items():
                rows.write(state[name], value)


class RowAdaGrad(RowSGD):
    """Riemannian AdaGrad: a row's learning rate is divided by √(1 + Σ‖g‖²) of its gradients."""

    def __init__(self, params: Iterable[Tensor], lr: float, max_gradient_norm: float) -> None:
        super().__init__(params, lr, max_gradient_norm)
        for table in self.param_groups[0]["params"]:
            self.state[table] = first_state("adagrad", table.detach())

    @torch.no_grad()
    def step(self) -> None:
        for lr, table, rows, points, gradient in _row_gradients(self):
            squares = self.state[table]["square"]
            square = squares[rows.numbers] + table.manifold.inner(points, gradient)
            step = gradient * (-lr * (1 + square).rsqrt())[:, None]
            rows.write(table, table.manifold.retr(points, step))
            rows.write(squares, square)


OPTIMIZERS: dict[str, Any] = {"sgd": RowSGD, "adam": RowAdam, "adagrad": RowAdaGrad}


class _Rows(NamedTuple):
    """The rows of one step."""

    numbers: Tensor
    moving: Tensor | None  # which have a gradient; None where all do

    def write(self, table: Tensor, values: Tensor) -> None:
        if self.moving is not None:
            moving = self.moving.view(-1, *[1] * (values.ndim - 1))
            values = torch.where(moving, values, table[self.numbers])
        table[self.numbers] = values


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


def _row_gradients(optimizer: Any) -> Iterator[tuple[float, Any, _Rows, Tensor, Tensor]]:
    """For each table: its learning rate, itself, its touched rows, their points and gradients."""
    for group in optimizer.param_groups:
        for table in group["params"]:
            if table.grad is None:
                continue
            rows, gradient = _summed(table.grad)
            points = table[rows.numbers]
            gradient = table.manifold.egrad2rgrad(points, gradient)
            norm = table.manifold.norm(points, gradient, keepdim=True)
            gradient *= (optimizer.max_gradient_norm / norm).clamp_max(1)
            yield group["lr"], table, rows, points, gradient
