"""The base of similarities that need more than AᵀB."""

from abc import abstractmethod

import torch
from torch import Tensor

from riemb.geometry.manifold import MatrixManifold
from riemb.geometry.similarity import Similarity, check_points, pairwise_grams
from riemb.geometry.sphere import Cosine


class GramSimilarity(Similarity):
    """A function of AᵀB, AᵀA and BᵀB, and of the extra numbers that lie below A and B in a point.

    A subclass gives `of_grams`, and may use `self.dim`, the rows of A. The fused engines trace it
    where the points are vectors. Queries use it as it is.
    """

    dim = extra_rows = 0

    def attach(self, manifold: MatrixManifold) -> None:
        self.dim, self.extra_rows = manifold.dim - manifold.extra_rows, manifold.extra_rows

    @property
    def is_function_of_grams(self) -> bool:
        return type(self).pairwise is GramSimilarity.pairwise

    @abstractmethod
    def of_grams(
        self, ab: Tensor, aa: Tensor, bb: Tensor, extra_a: Tensor, extra_b: Tensor
    ) -> Tensor:
        """The `(...)` scores. The arguments broadcast; extra numbers are `(..., free, r)`."""

    def of_gram(self, gram: Tensor) -> Tensor:
        raise TypeError(f"the {self.title} similarity is not a function of AᵀB alone")

    def __call__(self, a: Tensor, b: Tensor) -> Tensor:
        return self.of_grams(*self._grams(a, b))

    def pairwise(self, a: Tensor, b: Tensor) -> Tensor:
        return self.of_grams(*self._pairwise_grams(a, b))

    def query(self, a: Tensor, b: Tensor) -> Tensor:
        return self(a, b)

    def pairwise_query(self, a: Tensor, b: Tensor) -> Tensor:
        return self.pairwise(a, b)

    def _grams(self, a: Tensor, b: Tensor) -> tuple[Tensor, ...]:
        (a, extra_a), (b, extra_b) = self._split(a, b)
        return a.mT @ b, a.mT @ a, b.mT @ b, extra_a, extra_b

    def _pairwise_grams(self, a: Tensor, b: Tensor) -> tuple[Tensor, ...]:
        (a, extra_a), (b, extra_b) = self._split(a, b)
        aa, bb = (a.mT @ a).unsqueeze(-3), (b.mT @ b).unsqueeze(-4)
        return pairwise_grams(a, b), aa, bb, extra_a.unsqueeze(-3), extra_b.unsqueeze(-4)

    def _split(self, a: Tensor, b: Tensor) -> list[tuple[Tensor, ...]]:
        check_points(a, b)
        return [
            torch.tensor_split(points, [a.shape[-2] - self.extra_rows], -2) for points in (a, b)
        ]


class CosineQueries(Similarity):
    """For a similarity whose queries compare the points' vectors, and ignore the rest."""

    def attach(self, manifold: MatrixManifold) -> None:
        super().attach(manifold)
        self._manifold = manifold

    def query(self, a: Tensor, b: Tensor) -> Tensor:
        return Cosine().query(*self._vectors(a, b))

    def pairwise_query(self, a: Tensor, b: Tensor) -> Tensor:
        return Cosine().pairwise_query(*self._vectors(a, b))

    def distance(self, a: Tensor, b: Tensor) -> Tensor:
        return Cosine().distance(*self._vectors(a, b))

    def pairwise_distance(self, a: Tensor, b: Tensor) -> Tensor:
        return Cosine().pairwise_distance(*self._vectors(a, b))

    def _vectors(self, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
        check_points(a, b)
        return self._manifold.vectors(a)[..., None], self._manifold.vectors(b)[..., None]
