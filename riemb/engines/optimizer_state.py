"""What the optimizers of all three engines keep for each row, and the formulas of their steps."""

from typing import Any

import torch
from torch import Tensor

ADAM_BETAS = (0.9, 0.999)
ADAM_EPSILON = 1e-8
_RMSPROP_BETA, _RMSPROP_EPSILON = 0.99, 1e-3
_STATE: dict[str, tuple[str, ...]] = {
    "sgd": (),
    "adam": ("momentum", "square", "steps"),
    "adagrad": ("square",),
}
_STATE["rmsprop"] = ("square",)


def first_state(optimizer: str, table: Tensor) -> dict[str, Tensor]:
    """The optimizer's state for a `(rows, width)` table before its first step."""
    makers = {
        "momentum": lambda: torch.zeros_like(table),
        "square": lambda: table.new_zeros(len(table)),
        "steps": lambda: table.new_zeros(len(table), dtype=torch.int64),
    }
    return {name: makers[name]() for name in _STATE[optimizer]}


def moved(
    optimizer: str,
    manifold: Any,
    points: Tensor,
    gradient: Tensor,
    state: dict[str, Tensor],
    lr: Tensor | float,
    clip: Tensor | float,
) -> tuple[Tensor, dict[str, Tensor]]:
    """Some rows and their state after a step. It may overwrite their Euclidean `gradient`.

    AdaGrad divides a row's learning rate by √(1 + Σ‖g‖²) of its gradients, and RMSProp by the
    root of their running mean. Adam has one second
    moment and one step count for each row. geoopt counts steps per table, so a row that is first
    seen late would miss its bias correction and step three times too far.
    """
    gradient = manifold.egrad2rgrad(points, gradient)
    norm = manifold.norm(points, gradient)
    cut = (clip / norm).clamp_max(1)
    if optimizer == "sgd":
        return manifold.retr(points, gradient * (-lr * cut)[:, None]), {}
    if optimizer == "adagrad":
        square = state["square"] + (cut * norm).square()
        length = lr * cut * (1 + square).rsqrt()
        return manifold.retr(points, gradient * -length[:, None]), {"square": square}
    if optimizer == "rmsprop":
        square = state["square"] * _RMSPROP_BETA + (1 - _RMSPROP_BETA) * (cut * norm).square()
        length = lr * cut / (square.sqrt() + _RMSPROP_EPSILON)
        return manifold.retr(points, gradient * -length[:, None]), {"square": square}
    first, second = ADAM_BETAS
    steps = state["steps"] + 1
    momentum = state["momentum"] * first + gradient * ((1 - first) * cut)[:, None]
    square = state["square"] * second + (1 - second) * (cut * norm).square()
    spread = (square / (1 - second ** steps.double())).sqrt() + ADAM_EPSILON
    length = (lr / (1 - first ** steps.double()) / spread).to(points)
    points, momentum = manifold.retr_transp(points, -length[:, None] * momentum, momentum)
    return points, {"momentum": momentum, "square": square, "steps": steps}
