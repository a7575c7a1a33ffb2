"""Long matrices at a vector's cost.

Write X = m1ᵀ + R, with m the column mean. The similarity sees only m, and every column gets
the same gradient, so a step changes m and the length of R, never R's direction. The vector
(√r·m, ‖R‖) in d + 1 dimensions is a unit vector, and it moves exactly as X does, on a sphere
whose similarity ignores the last coordinate and is scaled by 1/√(r_a r_b).
"""

import math

import torch
from torch import Tensor


def contract(points: Tensor) -> Tensor:
    """`(rows, d, r)` points as `(rows, d + 1)` unit vectors."""
    mean, residual = _split(points)
    length = torch.linalg.matrix_norm(residual)
    return torch.cat([mean * math.sqrt(points.shape[-1]), length[:, None]], 1)


def expand(vectors: Tensor, origins: Tensor) -> Tensor:
    """The points that contracted vectors stand for, given the points that they started from."""
    _, residual = _split(origins)
    length = torch.linalg.matrix_norm(residual)
    residual *= torch.where(length > 0, vectors[:, -1] / length, 0)[:, None, None]
    return residual.add_(vectors[:, :-1, None] / math.sqrt(origins.shape[-1]))


def _split(points: Tensor) -> tuple[Tensor, Tensor]:
    mean = points.mean(-1)
    return mean, points - mean[..., None]
