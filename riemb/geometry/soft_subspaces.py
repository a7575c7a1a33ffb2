"""Soft subspaces, and how far one lies within another (after Moreira et al., 2025).

    P = I − λ (AAᵀ + λI)⁻¹,      s(child, parent) = tr(P_child P_parent) / tr(P_child)

P is nearly the projector onto A's long directions, so each point learns its own rank.
"""

from typing import Any

import torch
from torch import Tensor

from riemb.geometry.flat import Flat
from riemb.geometry.manifold import square_shape
from riemb.geometry.similarity import Similarity, check_points

_SOFTNESS = 0.2  # λ


class _Projector(torch.autograd.Function):
    """Autograd's own gradient of a Cholesky inverse takes three times the arithmetic."""

    @staticmethod
    def forward(context: Any, points: Tensor) -> Tensor:
        eye = torch.eye(points.shape[-2], dtype=points.dtype, device=points.device)
        inverse = torch.cholesky_inverse(
            torch.linalg.cholesky_ex(points @ points.mT + _SOFTNESS * eye).L
        )
        context.save_for_backward(points, inverse)
        return eye - _SOFTNESS * inverse

    @staticmethod
    def backward(context: Any, slope: Tensor) -> Tensor:
        points, inverse = context.saved_tensors
        upper = (inverse @ (_SOFTNESS * (slope + slope.mT)) @ inverse).triu()
        return (upper + upper.triu(1).mT) @ points


def projector(points: Tensor) -> Tensor:
    """P, for `(..., d, r)` points."""
    return _Projector.apply(points)


class Inclusion(Similarity):
    """The share of a that lies within b. Queries use the cosine of the two projectors."""

    name = "inclusion"
    is_symmetric = False

    def of_gram(self, gram: Tensor) -> Tensor:
        raise TypeError("inclusion is not a function of AᵀB")

    def __call__(self, a: Tensor, b: Tensor) -> Tensor:
        check_points(a, b)
        return (_of_trace_one(a) * _entries(b)).sum(-1)

    def pairwise(self, a: Tensor, b: Tensor) -> Tensor:
        return _of_trace_one(a) @ _entries(b).mT

    def query(self, a: Tensor, b: Tensor) -> Tensor:
        return (_direction(a) * _direction(b)).sum(-1)

    def pairwise_query(self, a: Tensor, b: Tensor) -> Tensor:
        return _direction(a) @ _direction(b).mT

    def distance(self, a: Tensor, b: Tensor) -> Tensor:
        return torch.linalg.vector_norm(_direction(a) - _direction(b), dim=-1)

    def pairwise_distance(self, a: Tensor, b: Tensor) -> Tensor:
        return torch.cdist(_direction(a), _direction(b))


def _entries(points: Tensor) -> Tensor:
    return projector(points).flatten(-2)


def _of_trace_one(points: Tensor) -> Tensor:
    matrix = projector(points)
    trace = matrix.diagonal(dim1=-2, dim2=-1).sum(-1, keepdim=True)
    return matrix.flatten(-2) * trace.clamp_min(1e-6).reciprocal()


def _direction(points: Tensor) -> Tensor:
    return torch.nn.functional.normalize(_entries(points), dim=-1)


class SoftSubspaces(Flat):
    """Any d × d matrices, each of which stands for its soft projector."""

    name = "soft_subspaces"
    similarities = (Inclusion,)

    @classmethod
    def point_shapes(cls, dim: int, r1: int, r2: int | None) -> tuple[int, int, int | None]:
        return square_shape(cls.name, dim, r1, r2)

    def start_from(self, noise: Tensor) -> Tensor:
        return noise * (_SOFTNESS / self.dim) ** 0.5

    def invariant_features(self, points: Tensor) -> Tensor:
        return _entries(points)
