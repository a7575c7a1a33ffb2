"""Hyperbolic space as Poincaré's ball of radius 1. Points are `(..., n)` vectors."""

import torch
from torch import Tensor


def dot(x: Tensor, y: Tensor) -> Tensor:
    return (x * y).sum(-1, keepdim=True)


def stretch(x: Tensor) -> Tensor:
    """λ: how much longer a tangent vector at x is than it looks."""
    return 2 / (1 - dot(x, x))


def add(x: Tensor, y: Tensor) -> Tensor:
    """Möbius addition, x ⊕ y: the isometry that takes the origin to x, applied to y."""
    # The textbook's denominator, 1 + 2xy + x²y², rounds to 0 near the edge.
    total, room = dot(x + y, x + y), 1 - dot(x, x)
    return (total * x + room * (x + y)) / (total + room * (1 - dot(y, y)))


def exponential(x: Tensor, u: Tensor) -> Tensor:
    return add(x, (stretch(x) * _length(u) / 2).tanh() * u / _length(u))


def logarithm(x: Tensor, y: Tensor) -> Tensor:
    w = add(-x, y)
    inside = _length(w).clamp_max(1 - torch.finfo(w.dtype).eps)
    return 2 / stretch(x) * inside.atanh() * w / _length(w)


def translate(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    """Where the step from a to b leads, once it is carried in parallel from a to c."""
    return add(c, add(-add(c, -a), add(c, add(-a, add(-a, b)))))


def log_height(x: Tensor, top: Tensor, bottom: Tensor) -> Tensor:
    """log σ, where the ball is a half-space of Gaussians whose σ rises from `bottom` to `top`."""
    centre = (top + bottom) / 2
    x, up = add(-centre, x), add(-centre, top)
    return ((1 - dot(x, x)) / _length(x - up / _length(up)).square()).log()


def distance_from(ab: Tensor, aa: Tensor, bb: Tensor) -> Tensor:
    """The distance of two points, from their dot products."""
    return distance_of_rise(2 * (aa + bb - 2 * ab) / ((1 - aa) * (1 - bb)).clamp_min(1e-7))


def distance_of_rise(rise: Tensor) -> Tensor:
    """arcosh(1 + rise), with a finite gradient at 0."""
    rise = rise.clamp_min(1e-12 if rise.dtype == torch.float32 else 1e-24)
    return torch.log1p(rise + (rise * (rise + 2)).sqrt())


def _length(x: Tensor) -> Tensor:
    return (dot(x, x) + 1e-24).sqrt()
