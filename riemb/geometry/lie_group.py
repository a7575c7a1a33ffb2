"""Lie groups, held as coordinates in their Lie algebra, with s(A, B) = ⟨log A, log B⟩."""

from abc import abstractmethod

import torch
from torch import Tensor

from riemb.geometry.flat import Flat
from riemb.geometry.similarity import Similarity


class LogDot(Similarity):
    """φ(M) = M, the dot product of the logarithms. The distance is ‖log A − log B‖."""

    name = "log_dot"

    def of_gram(self, gram: Tensor) -> Tensor:
        return gram[..., 0, 0]


class LieGroup(Flat):
    """A group whose elements are trained as their logarithms (thesis, chapter 7).

    A point is a `dim × 1` matrix: the logarithm's coordinates in an orthonormal basis of the
    algebra. The algebra is flat, so a step is an addition. A subclass gives `name`, `exp` and
    `log`; `product` and `inverse` are those of matrices unless it overrides them.
    """

    vectors_only = True
    similarities = (LogDot,)

    @abstractmethod
    def exp(self, points: Tensor) -> Tensor:
        """The group elements of `(..., dim, 1)` points."""

    @abstractmethod
    def log(self, elements: Tensor) -> Tensor:
        """The `(..., dim, 1)` points of group elements."""

    def product(self, a: Tensor, b: Tensor) -> Tensor:
        return a @ b

    def inverse(self, elements: Tensor) -> Tensor:
        return torch.linalg.inv(elements)

    def analogy(self, a: Tensor, b: Tensor, c: Tensor) -> Tensor:
        """The point of B ⊙ A⁻¹ ⊙ C, for points a, b and c."""
        first, second, third = (self.exp(points.double()) for points in (a, b, c))
        return self.log(self.product(self.product(second, self.inverse(first)), third)).to(a)

    def vectors(self, points: Tensor) -> Tensor:
        return points[..., 0]
