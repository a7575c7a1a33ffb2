"""The sphere, with the cosine similarity s(a, b) = aᵀb."""

import math

import torch
from torch import Tensor

from riemb.geometry.manifold import MatrixManifold
from riemb.geometry.similarity import Similarity


class UnitNorm(MatrixManifold):
    """Matrices of Frobenius norm 1: the unit sphere in `dim·rank` dimensions."""

    _fused_step = "unit_norm"

    def projx(self, x: Tensor) -> Tensor:
        return x / _length(x)

    def proju(self, x: Tensor, u: Tensor) -> Tensor:
        return u - (x * u).sum(-1, keepdim=True) * x

    def expmap(self, x: Tensor, u: Tensor) -> Tensor:
        angle = _length(u)
        return x * angle.cos() + u * torch.sinc(angle / math.pi)

    def logmap(self, x: Tensor, y: Tensor) -> Tensor:
        return self.proju(x, y) / torch.sinc(_angle(x, y) / math.pi)

    def dist(self, x: Tensor, y: Tensor, *, keepdim: bool = False) -> Tensor:
        angle = _angle(x, y)
        return angle if keepdim else angle.squeeze(-1)


class Cosine(Similarity):
    """φ(M) = M. The distance is the chord, ‖a − b‖."""

    name = "cosine"

    def of_gram(self, gram: Tensor) -> Tensor:
        return gram[..., 0, 0]


class Sphere(UnitNorm):
    """Unit vectors in `dim` dimensions, held as `dim × 1` matrices."""

    name = "sphere"
    similarities = (Cosine,)
    vectors_only = True

    def vectors(self, points: Tensor) -> Tensor:
        return points[..., 0]


def _length(x: Tensor) -> Tensor:
    return torch.linalg.vector_norm(x, dim=-1, keepdim=True)


def _angle(x: Tensor, y: Tensor) -> Tensor:
    # The arccosine of xᵀy loses half the digits near 0 and π.
    return 2 * torch.atan2(_length(x - y), _length(x + y))
