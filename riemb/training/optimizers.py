"""geoopt's sparse Riemannian optimizers, made to treat each row as a parameter of its own.

Both add up the gradients of repeated rows, project onto the tangent space, and cap each row's
norm. A row whose gradient is zero is left as it is, and so is its state.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import geoopt
import torch
from torch import Tensor

ADAM_BETAS = (0.9, 0.999)
ADAM_EPSILON = 1e-8


class RowSGD(geoopt.optim.SparseRiemannianSGD):
    def __init__(self, params: Iterable[Tensor], lr: float, max_gradient_norm: float) -> None:
        super().__init__(params, lr)
        self.max_gradient_norm = max_gradient_norm

    @torch.no_grad()
    def step(self) -> None:
        for rate, table, rows, points, gradient in _row_gradients(self):
            table[rows] = table.manifold.retr(points, -rate * gradient)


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
                self.state[table] = adam_state(table.detach())

    @torch.no_grad()
    def step(self) -> None:
        first, second = ADAM_BETAS
        for rate, table, rows, points, gradient in _row_gradients(self):
            state = self.state[table]
            steps = state["steps"][rows] + 1
            momentum = state["momentum"][rows].lerp(gradient, 1 - first)
            square = state["square"][rows].lerp(table.manifold.inner(points, gradient), 1 - second)
            spread = (square / (1 - second ** steps.double())).sqrt() + ADAM_EPSILON
            length = (rate / (1 - first ** steps.double()) / spread).to(points)
            table[rows], state["momentum"][rows] = table.manifold.retr_transp(
                points, -length[:, None] * momentum, momentum
            )
            state["square"][rows] = square
            state["steps"][rows] = steps


OPTIMIZERS: dict[str, Any] = {"sgd": RowSGD, "adam": RowAdam}


def adam_state(table: Tensor) -> dict[str, Tensor]:
    """Adam's state for a `(rows, width)` table before its first step."""
    return {
        "momentum": torch.zeros_like(table),
        "square": table.new_zeros(len(table)),
        "steps": table.new_zeros(len(table), dtype=torch.int64),
    }


def _row_gradients(optimizer: Any) -> Iterator[tuple[float, Any, Tensor, Tensor, Tensor]]:
    """For each table: the rate, the table, its touched rows, their points and their gradients."""
    for group in optimizer.param_groups:
        for table in group["params"]:
            if table.grad is None:
                continue
            rows, slots = table.grad._indices()[0].unique(return_inverse=True)
            values = table.grad._values()
            gradient = values.new_zeros(len(rows), values.shape[1]).index_add_(0, slots, values)
            touched = gradient.any(1)
            rows, gradient = rows[touched], gradient[touched]
            points = table[rows]
            gradient = table.manifold.egrad2rgrad(points, gradient)
            norm = table.manifold.norm(points, gradient, keepdim=True)
            gradient *= (optimizer.max_gradient_norm / norm).clamp_max(1)
            yield group["lr"], table, rows, points, gradient
