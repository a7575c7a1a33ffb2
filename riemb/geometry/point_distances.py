"""Similarities of a distance that needs the points themselves. The torch engine trains them."""

from abc import abstractmethod

import torch
from torch import Tensor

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


class ManifoldDistance(DistanceSimilarity):
    """Minus the manifold's own `dist`."""

    name = "distance"

    def attach(self, manifold: MatrixManifold) -> None:
        self._manifold = manifold

    def distance(self, a: Tensor, b: Tensor) -> Tensor:
        return self._manifold.dist(self._manifold.flatten(a), self._manifold.flatten(b))


class SquaredManifoldDistance(ManifoldDistance):
    name = "squared_distance"

    def of_distance(self, distance: Tensor) -> Tensor:
        return -distance.square()
