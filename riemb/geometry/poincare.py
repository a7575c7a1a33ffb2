"""Poincaré's ball, with a bias below the coordinates."""

from typing import ClassVar

import torch
from torch import Tensor

from riemb.geometry import hyperbolic, mobius
from riemb.geometry.flat import Flat, within

# Nearer to the edge than this, float32 no longer holds a distance.
POINCARE_RADIUS = 0.999


class PoincareBall(Flat):
    """Hyperbolic space, with a bias below the coordinates. A step is a scaled addition."""

    name = "poincare_ball"
    similarities: ClassVar[tuple] = (hyperbolic.SquaredDistance, hyperbolic.CoshSquared)
    vectors_only = True
    extra_rows = 1
    _fused_step = "poincare"

    def vectors(self, points: Tensor) -> Tensor:
        return points[..., :-1, 0]

    def analogy(self, a: Tensor, b: Tensor, c: Tensor) -> Tensor:
        return mobius.translate(*(self._cut(p[..., 0]) for p in (a, b, c))).flatten(-2)[..., None]

    def entailment(self, narrow: Tensor, broad: Tensor, ranked: Tensor) -> Tensor:
        """How much larger the broad word's σ is, with each ball read as a Gaussian's half-space."""
        ends = (self._cut(self.vectors(part).mean(0)) for part in ranked.tensor_split(10)[::9])
        points = self._cut(self.vectors(torch.stack([narrow, broad])))
        return mobius.log_height(points, *ends).sum((-2, -1)).diff(dim=0)[0]

    def projx(self, x: Tensor) -> Tensor:
        return self._joined(within(POINCARE_RADIUS, self._balls(x)), x)

    def egrad2rgrad(self, x: Tensor, u: Tensor) -> Tensor:
        return u / self._scales(x).square()

    def inner(
        self, x: Tensor, u: Tensor, v: Tensor | None = None, *, keepdim: bool = False
    ) -> Tensor:
        return (self._scales(x).square() * u * (u if v is None else v)).sum(-1, keepdim=keepdim)

    def transp(self, x: Tensor, y: Tensor, v: Tensor) -> Tensor:
        return v * self._scales(x) / self._scales(y)

    def expmap(self, x: Tensor, u: Tensor) -> Tensor:
        return self.projx(self._joined(mobius.exponential(self._balls(x), self._balls(u)), x + u))

    def logmap(self, x: Tensor, y: Tensor) -> Tensor:
        return self._joined(mobius.logarithm(self._balls(x), self._balls(y)), y - x)

    def dist(self, x: Tensor, y: Tensor, *, keepdim: bool = False) -> Tensor:
        step = self._scales(x) * self.logmap(x, y)
        return torch.linalg.vector_norm(step, dim=-1, keepdim=keepdim)

    def _cut(self, coordinates: Tensor) -> Tensor:
        return coordinates.unsqueeze(-2)

    def _balls(self, x: Tensor) -> Tensor:
        return self._cut(x[..., :-1])

    def _joined(self, balls: Tensor, biased: Tensor) -> Tensor:
        return torch.cat([balls.flatten(-2), biased[..., -1:]], -1)

    def _scales(self, x: Tensor) -> Tensor:
        balls = self._balls(x)
        return self._joined(mobius.stretch(balls).expand_as(balls), torch.ones_like(x))
