"""Lie groups, held as coordinates in their Lie algebra, with s(A, B) = ⟨log A, log B⟩."""

from abc import abstractmethod

import torch
from torch import Tensor

from riemb.geometry.manifold import MatrixManifold
from riemb.geometry.similarity import Similarity


class LogDot(Similarity):
    """φ(M) = M, the dot product of the logarithms. The distance is ‖log A − log B‖."""

    name = "log_dot"

    def of_gram(self, gram: Tensor) -> Tensor:
        return gram[..., 0, 0]


class LieGroup(MatrixManifold):
    """A group whose elements are trained as their logarithms (thesis, chapter 7).

    A point is a `dim × 1` matrix: the logarithm's coordinates in an orthonormal basis of the
    algebra. The algebra is flat, so a step is an addition. A subclass gives `name`, `exp` and
    `log`; `product` and `inverse` are those of matrices unless it overrides them.
    """

    vectors_only = True
    similarities = (LogDot,)
    is_group = True
    _fused_step = "flat"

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

    def start_from(self, noise: Tensor) -> Tensor:
        # Near the identity, with the variance of word2vec's start.
        return noise / (3**0.5 * self.dim)

    def projx(self, x: Tensor) -> Tensor:
        return x

    def proju(self, x: Tensor, u: Tensor) -> Tensor:
        return torch.broadcast_tensors(u, x)[0]

    def expmap(self, x: Tensor, u: Tensor) -> Tensor:
        return self.retr(x, u)

    def logmap(self, x: Tensor, y: Tensor) -> Tensor:
        return y - x

    def dist(self, x: Tensor, y: Tensor, *, keepdim: bool = False) -> Tensor:
        return torch.linalg.vector_norm(x - y, dim=-1, keepdim=keepdim)
