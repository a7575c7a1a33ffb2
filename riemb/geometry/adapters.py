"""Bases for a user's own geometry, where it is not a function of AᵀB or already is in geoopt."""

from abc import abstractmethod

import geoopt
import torch
from torch import Tensor

from riemb.errors import InputError
from riemb.geometry.manifold import MatrixManifold
from riemb.geometry.similarity import Similarity


class DistanceSimilarity(Similarity):
    """A similarity that falls with a distance. A subclass gives `name` and `distance`.

    Training and queries use `of_distance`, which is −distance unless it is overridden.
    """

    @abstractmethod
    def distance(self, a: Tensor, b: Tensor) -> Tensor:
        """Of broadcastable `(..., d, r)` points."""

    def of_distance(self, distance: Tensor) -> Tensor:
        return -distance

    def of_gram(self, gram: Tensor) -> Tensor:
        raise TypeError(f"the {self.name} similarity is not a function of AᵀB")

    def __call__(self, a: Tensor, b: Tensor) -> Tensor:
        return self.of_distance(self.distance(a, b))

    def query(self, a: Tensor, b: Tensor) -> Tensor:
        return self(a, b)

    def pairwise(self, a: Tensor, b: Tensor) -> Tensor:
        return self.of_distance(self.pairwise_distance(a, b))

    def pairwise_query(self, a: Tensor, b: Tensor) -> Tensor:
        return self.pairwise(a, b)

    def pairwise_distance(self, a: Tensor, b: Tensor) -> Tensor:
        # Broadcasting makes a tensor of d numbers for each pair, so take few rows at a time.
        rows = a.split(max(1, (1 << 22) // max(1, b.numel())), -3) if a.ndim == 3 else [a]
        return torch.cat([self.distance(some.unsqueeze(-3), b.unsqueeze(-4)) for some in rows], -2)


class GeooptManifold(MatrixManifold):
    """One of geoopt's manifolds of vectors. A subclass gives `name`, `similarities` and `base`."""

    vectors_only = True

    def __init__(self, dim: int, rank: int = 1) -> None:
        super().__init__(dim, rank)
        self._base = self.base().requires_grad_(False)
        if self._base.ndim != 1:
            raise InputError(
                f"points of {self._base.name} are not vectors; subclass MatrixManifold"
            )

    @abstractmethod
    def base(self) -> geoopt.Manifold: ...

    def start_from(self, noise: Tensor) -> Tensor:
        """Near the origin, or the nearest point to it."""
        return self.projx(noise / (10 * self.dim**0.5))

    def projx(self, x: Tensor) -> Tensor:
        return self._base.projx(x)

    def proju(self, x: Tensor, u: Tensor) -> Tensor:
        return self._base.proju(x, u)

    def egrad2rgrad(self, x: Tensor, u: Tensor) -> Tensor:
        return self._base.egrad2rgrad(x, u)

    def inner(
        self, x: Tensor, u: Tensor, v: Tensor | None = None, *, keepdim: bool = False
    ) -> Tensor:
        return self._base.inner(x, u, v, keepdim=keepdim)

    def retr(self, x: Tensor, u: Tensor) -> Tensor:
        return self._base.retr(x, u)

    def transp(self, x: Tensor, y: Tensor, v: Tensor) -> Tensor:
        return self._base.transp(x, y, v)

    def expmap(self, x: Tensor, u: Tensor) -> Tensor:
        return self._base.expmap(x, u)

    def logmap(self, x: Tensor, y: Tensor) -> Tensor:
        return self._base.logmap(x, y)

    def dist(self, x: Tensor, y: Tensor, *, keepdim: bool = False) -> Tensor:
        return self._base.dist(x, y, keepdim=keepdim)
