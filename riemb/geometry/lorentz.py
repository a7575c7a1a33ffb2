"""Hyperbolic space as the hyperboloid ⟨x,x⟩ = −1, with ⟨x,y⟩ = −x₀y₀ + Σ xᵢyᵢ."""

import math

import torch
from torch import Tensor

from riemb.errors import InputError
from riemb.geometry.distances import DistanceForm, Geodesic, SquaredGeodesic, hyperboloid_form
from riemb.geometry.flat import within
from riemb.geometry.manifold import MatrixManifold
from riemb.geometry.similarity import root

# ⟨x,y⟩ is a difference of two numbers of about this size squared, which float32 must still hold.
_GREATEST_LENGTH = 300.0
_DIAMETER = 2 * math.asinh(_GREATEST_LENGTH)


class Lorentz(MatrixManifold):
    """The hyperboloid of curvature −1. The first of a point's `dim` numbers is x₀.

    Points stay within a distance of 6.4 from the origin.
    """

    name = "lorentz"
    similarities = (Geodesic, SquaredGeodesic)
    vectors_only = is_hyperbolic = True
    rotation_invariant = False

    def __init__(self, dim: int, rank: int = 1) -> None:
        if dim < 2:
            raise InputError("a point of the hyperboloid needs at least two numbers")
        super().__init__(dim, rank)

    @property
    def distance_form(self) -> DistanceForm:
        return hyperboloid_form(self.dim)

    def start_from(self, noise: Tensor) -> Tensor:
        return self.projx(noise / (10 * self.dim**0.5))

    def projx(self, x: Tensor) -> Tensor:
        space = within(_GREATEST_LENGTH, x[..., 1:])
        time = (1 + torch.linalg.vector_norm(space, dim=-1, keepdim=True).square()).sqrt()
        return torch.cat([time, space], -1)

    def proju(self, x: Tensor, u: Tensor) -> Tensor:
        return torch.addcmul(u, _minkowski(x, u), x)

    def egrad2rgrad(self, x: Tensor, u: Tensor) -> Tensor:
        return self.proju(x, torch.cat([-u[..., :1], u[..., 1:]], -1))

    def inner(
        self, x: Tensor, u: Tensor, v: Tensor | None = None, *, keepdim: bool = False
    ) -> Tensor:
        u = torch.broadcast_tensors(u, x)[0]
        products = _minkowski(u, u).clamp_min(0) if v is None else _minkowski(u, v)
        return products if keepdim else products.squeeze(-1)

    def expmap(self, x: Tensor, u: Tensor) -> Tensor:
        length = _length(u)
        taken = length.clamp_max(_DIAMETER)
        return self.projx(torch.addcmul(x * taken.cosh(), u, taken.sinh() / length))

    def retr(self, x: Tensor, u: Tensor) -> Tensor:
        return self.expmap(x, u)

    def transp(self, x: Tensor, y: Tensor, v: Tensor) -> Tensor:
        return torch.addcmul(v, _minkowski(y, v) / (1 - _minkowski(x, y)), x + y)

    def logmap(self, x: Tensor, y: Tensor) -> Tensor:
        direction = self.proju(x, y)
        length = _length(direction)
        return direction * (length.asinh() / length)

    def dist(self, x: Tensor, y: Tensor, *, keepdim: bool = False) -> Tensor:
        distance = 2 * (root(_minkowski(x - y, x - y)) / 2).asinh()
        return distance if keepdim else distance.squeeze(-1)


def _minkowski(u: Tensor, v: Tensor) -> Tensor:
    products = u * v
    return products.sum(-1, keepdim=True) - 2 * products[..., :1]


def _length(u: Tensor) -> Tensor:
    return _minkowski(u, u).clamp_min(1e-24).sqrt()
