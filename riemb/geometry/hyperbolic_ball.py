"""Poincaré's ball as Nickel and Kiela (2017) use it: without a bias, and nearly to its edge."""

import torch
from torch import Tensor

from riemb.geometry import mobius
from riemb.geometry.flat import within
from riemb.geometry.manifold import MatrixManifold
from riemb.geometry.point_distances import ManifoldDistance, SquaredManifoldDistance

# A deep tree needs this much room. Dot products cannot give a distance so near the edge in float32,
# but the points' difference can, to about 1%.
_RADIUS = 1 - 1e-5


class HyperbolicBall(MatrixManifold):
    """Hyperbolic space as the unit ball. Points stay within a distance of 12.2 from its centre."""

    name = "hyperbolic_ball"
    similarities = (ManifoldDistance, SquaredManifoldDistance)
    vectors_only = is_hyperbolic = True

    def start_from(self, noise: Tensor) -> Tensor:
        return noise / (100 * self.dim**0.5)

    def projx(self, x: Tensor) -> Tensor:
        return within(_RADIUS, x)

    def proju(self, x: Tensor, u: Tensor) -> Tensor:
        return torch.broadcast_tensors(u, x)[0]

    def egrad2rgrad(self, x: Tensor, u: Tensor) -> Tensor:
        return u * mobius.stretch(x).square().reciprocal()

    def inner(
        self, x: Tensor, u: Tensor, v: Tensor | None = None, *, keepdim: bool = False
    ) -> Tensor:
        products = mobius.stretch(x).square() * mobius.dot(u, u if v is None else v)
        return products if keepdim else products.squeeze(-1)

    def transp(self, x: Tensor, y: Tensor, v: Tensor) -> Tensor:
        return v * (mobius.stretch(x) / mobius.stretch(y))

    def expmap(self, x: Tensor, u: Tensor) -> Tensor:
        return self.projx(mobius.exponential(x, u))

    def logmap(self, x: Tensor, y: Tensor) -> Tensor:
        return mobius.logarithm(x, y)

    def dist(self, x: Tensor, y: Tensor, *, keepdim: bool = False) -> Tensor:
        gap = mobius.dot(x - y, x - y)
        distance = mobius.distance_of_rise(gap * mobius.stretch(x) * mobius.stretch(y) / 2)
        return distance if keepdim else distance.squeeze(-1)
