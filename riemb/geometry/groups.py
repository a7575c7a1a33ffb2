"""The built-in Lie groups: translations, positive definite matrices and rotations."""

import math
from typing import ClassVar

import torch
from torch import Tensor

from riemb.errors import InputError
from riemb.geometry.flat import within
from riemb.geometry.lie_group import LieGroup
from riemb.geometry.spectral import eigh

# A rotation's angles θᵢ satisfy Σ 2θᵢ² = ‖log R‖²_F, so below √2·π none reaches a half turn.
ROTATION_RADIUS = 0.999 * math.sqrt(2) * math.pi


class Euclidean(LieGroup):
    """Vectors under addition: word2vec's space. An element is its own `dim × 1` logarithm."""

    name = "euclidean"

    def exp(self, points: Tensor) -> Tensor:
        return points

    def log(self, elements: Tensor) -> Tensor:
        return elements

    def product(self, a: Tensor, b: Tensor) -> Tensor:
        return a + b

    def inverse(self, elements: Tensor) -> Tensor:
        return -elements


class TriangularGroup(LieGroup):
    """A group of n × n matrices whose logarithms are symmetric or skew-symmetric.

    The coordinates are the logarithm's upper triangle, row by row, with off-diagonal entries
    times √2, so that their dot product is the Frobenius inner product.
    """

    _skew: ClassVar[bool]

    def __init__(self, dim: int, rank: int = 1) -> None:
        super().__init__(dim, rank)
        self.matrix_size = math.isqrt(2 * dim) + self._skew
        if self.algebra_dim(self.matrix_size) != dim:
            sign = "−" if self._skew else "+"
            raise InputError(f"the dimension of {self.name} must be n(n{sign}1)/2, got {dim}")

    @classmethod
    def algebra_dim(cls, matrix_size: int) -> int:
        return matrix_size * (matrix_size + (-1 if cls._skew else 1)) // 2

    def algebra(self, points: Tensor) -> Tensor:
        """The `(..., n, n)` logarithms that `(..., dim, 1)` points stand for."""
        rows, columns, scales = self._basis(points)
        matrices = points.new_zeros(*points.shape[:-2], self.matrix_size, self.matrix_size)
        entries = points[..., 0] / scales
        matrices[..., columns, rows] = -entries if self._skew else entries
        matrices[..., rows, columns] = entries
        return matrices

    def exp(self, points: Tensor) -> Tensor:
        return torch.linalg.matrix_exp(self.algebra(points))

    def _coordinates(self, logarithms: Tensor) -> Tensor:
        rows, columns, scales = self._basis(logarithms)
        return (logarithms[..., rows, columns] * scales).unsqueeze(-1)

    def _basis(self, like: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        size = self.matrix_size
        rows, columns = torch.triu_indices(size, size, int(self._skew), device=like.device)
        return rows, columns, (1 + (rows != columns).to(like)).sqrt()


class SPD(TriangularGroup):
    """Symmetric positive definite matrices under A ⊙ B = exp(log A + log B); d = n(n+1)/2."""

    name = "spd"
    _skew = False

    def log(self, elements: Tensor) -> Tensor:
        values, vectors = eigh(elements)
        if (values <= 0).any():
            raise InputError("a matrix that is not positive definite has no real logarithm")
        return self._coordinates((vectors * values.log().unsqueeze(-2)) @ vectors.mT)

    def product(self, a: Tensor, b: Tensor) -> Tensor:
        return self.exp(self.log(a) + self.log(b))

    def analogy(self, a: Tensor, b: Tensor, c: Tensor) -> Tensor:
        # The same value, without exponentials that can be too ill-conditioned to invert.
        return b - a + c


class Rotation(TriangularGroup):
    """Rotations of n dimensions under the matrix product; d = n(n−1)/2.

    Trained logarithms are kept shorter than √2·π, so that each is the principal one.
    """

    name = "rotation"
    _skew = True
    _fused_step = "ball"

    def log(self, elements: Tensor) -> Tensor:
        """In each plane of rotation, R's symmetric part is cos θ and its skew part is sin θ."""
        wide = elements.double()
        skew = (wide - wide.mT) / 2
        cosines, vectors = eigh(wide - skew)
        turned = skew @ vectors
        sines = torch.linalg.vector_norm(turned, dim=-2)
        if ((sines < 1e-12) & (cosines < 0)).any():
            raise InputError("a half turn or a reflection has no principal logarithm")
        ratios = 1 / torch.sinc(torch.atan2(sines, cosines) / math.pi)
        return self._coordinates((turned * ratios.unsqueeze(-2)) @ vectors.mT).to(elements)

    def projx(self, x: Tensor) -> Tensor:
        return within(ROTATION_RADIUS, x)
