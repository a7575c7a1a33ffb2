"""What the optimizers of all three engines keep for each row."""

import torch
from torch import Tensor

ADAM_BETAS = (0.9, 0.999)
ADAM_EPSILON = 1e-8
_STATE = {"sgd": (), "adam": ("momentum", "square", "steps"), "adagrad": ("square",)}


def first_state(optimizer: str, table: Tensor) -> dict[str, Tensor]:
    """The optimizer's state for a `(rows, width)` table before its first step."""
    makers = {
        "momentum": lambda: torch.zeros_like(table),
        "square": lambda: table.new_zeros(len(table)),
        "steps": lambda: table.new_zeros(len(table), dtype=torch.int64),
    }
    return {name: makers[name]() for name in _STATE[optimizer]}
