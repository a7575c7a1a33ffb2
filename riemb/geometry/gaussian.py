"""Words as spherical Gaussians N(μ, σI), with ‖μ‖ ≤ 2 (Vilnis and McCallum, 2015).

    kl                   s(a, b) = −KL(a ‖ b) = −½ (d (σa/σb − 1 − log σa/σb) + ‖μa − μb‖² / σb)
    expected_likelihood  s(a, b) = −½ (d log (σa + σb) + ‖μa − μb‖² / (σa + σb))

Below μ a point holds √(d/2) log σ, in which the Fisher metric at σ = 1 is the Euclidean one. So one
learning rate serves both, and a variance stays positive.
"""

from typing import ClassVar

import torch
from torch import Tensor

from riemb.geometry.flat import Flat, within
from riemb.geometry.grams import CosineQueries, GramSimilarity

MEAN_RADIUS = 2.0
# Unbounded, the variances alone would set all negatives apart.
SPREAD_BOUND = 1.0


def negative_kl(square: Tensor, log_a: Tensor, log_b: Tensor, dim: int) -> Tensor:
    """From ‖μa − μb‖² and the logarithms of the variances."""
    return -(dim * ((log_a - log_b).exp() - 1 - log_a + log_b) + square * (-log_b).exp()) / 2


def log_likelihood(square: Tensor, log_a: Tensor, log_b: Tensor, dim: int) -> Tensor:
    variance = log_a.exp() + log_b.exp()
    return -(dim * variance.log() + square / variance) / 2


class KL(CosineQueries, GramSimilarity):
    name = "kl"
    energy = staticmethod(negative_kl)

    def of_grams(
        self, ab: Tensor, aa: Tensor, bb: Tensor, extra_a: Tensor, extra_b: Tensor
    ) -> Tensor:
        scale = (2 / self.dim) ** 0.5
        return self.energy(aa + bb - 2 * ab, scale * extra_a, scale * extra_b, self.dim)[..., 0, 0]


class ExpectedLikelihood(KL):
    name = "expected_likelihood"
    energy = staticmethod(log_likelihood)


class Gaussian(Flat):
    """Spherical Gaussians: a `(d + 1, 1)` point is a mean with its scaled log-variance below it."""

    name = "gaussian"
    similarities: ClassVar[tuple] = (KL, ExpectedLikelihood)
    vectors_only = True
    extra_rows = 1
    _bound = SPREAD_BOUND
    _fused_step = "bounded_mean"

    def vectors(self, points: Tensor) -> Tensor:
        return points[..., : self.dim - self.extra_rows, 0]

    def variances(self, points: Tensor) -> Tensor:
        """The `(..., 1)` variances of `(..., d + 1, 1)` points."""
        return (points[..., -1, :] * (2 / (self.dim - 1)) ** 0.5).exp()

    def entailment(self, narrow: Tensor, broad: Tensor, ranked: Tensor) -> Tensor:
        """−KL(narrow ‖ broad)."""
        squares = (self.vectors(narrow) - self.vectors(broad)).square()
        first, second = self.variances(narrow).log(), self.variances(broad).log()
        return negative_kl(squares, first, second, 1).sum(-1)

    def start_from(self, noise: Tensor) -> Tensor:
        return self.projx(noise / (2 * self.dim**0.5))

    def projx(self, x: Tensor) -> Tensor:
        mean, spread = x.tensor_split([self.dim - self.extra_rows], -1)
        return torch.cat([within(MEAN_RADIUS, mean), spread.clamp(-self._bound, self._bound)], -1)
