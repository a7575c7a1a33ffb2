"""The base of similarities that need more than AᵀB."""

from abc import abstractmethod
from collections.abc import Callable
from itertools import groupby

import torch
from torch import Tensor

from riemb.geometry.manifold import MatrixManifold
from riemb.geometry.similarity import Similarity, check_points, pairwise_grams
from riemb.geometry.sphere import Cosine

_BLOCK_ENTRIES = 1 << 22


class GramSimilarity(Similarity):
    """A function of AᵀB, AᵀA and BᵀB, and of the extra numbers that lie below A and B in a point.

    A subclass gives `of_grams`, and may use `self.dim`, the rows of A. The fused engines trace it.
    Queries use it as it is.

    With `parts`, A's rows are cut into parts of these lengths, such as the factors of a product.
    Each part has its own three products, which then have the shape `(..., parts, r, r)`.
    """

    dim = extra_rows = 0
    parts: tuple[int, ...] | None = None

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
        return self._for_all_pairs(self.of_grams, a, b)

    def query(self, a: Tensor, b: Tensor) -> Tensor:
        return self(a, b)

    def pairwise_query(self, a: Tensor, b: Tensor) -> Tensor:
        return self.pairwise(a, b)

    def _grams(self, a: Tensor, b: Tensor) -> tuple[Tensor, ...]:
        (a, extra_a), (b, extra_b) = self._split(a, b)
        if self.parts is None:
            return a.mT @ b, a.mT @ a, b.mT @ b, extra_a, extra_b
        products = (self._by_part(_product, x, y) for x, y in ((a, b), (a, a), (b, b)))
        return *products, extra_a, extra_b

    def _for_all_pairs(self, function: Callable[..., Tensor], a: Tensor, b: Tensor) -> Tensor:
        """The function of each pair's arguments of `of_grams`."""
        if self.parts is None or a.ndim > 3:
            return function(*self._pairwise_grams(a, b))
        # Each part makes a tensor of all the pairs, so take few rows at a time.
        blocks = a.split(max(1, _BLOCK_ENTRIES // max(1, len(b) * len(self.parts))))
        return torch.cat([function(*self._pairwise_grams(some, b)) for some in blocks], -2)

    def _pairwise_grams(self, a: Tensor, b: Tensor) -> tuple[Tensor, ...]:
        (a, extra_a), (b, extra_b) = self._split(a, b)
        if self.parts is None:
            aa, bb = (a.mT @ a).unsqueeze(-3), (b.mT @ b).unsqueeze(-4)
            ab = pairwise_grams(a, b)
        else:
            aa = self._by_part(_product, a, a).unsqueeze(-4)
            bb = self._by_part(_product, b, b).unsqueeze(-5)
            ab = self._by_part(_pairwise_product, a, b)
        return ab, aa, bb, extra_a.unsqueeze(-3), extra_b.unsqueeze(-4)

    def _by_part(self, product: Callable[[Tensor, Tensor], Tensor], a: Tensor, b: Tensor) -> Tensor:
        """`product` takes neighbouring parts of one length, as `(..., parts, length, r)`."""
        runs = [(len(list(same)), length) for length, same in groupby(self.parts or ())]
        sides = (x.split([count * length for count, length in runs], -2) for x in (a, b))
        found = [
            product(x.unflatten(-2, run), y.unflatten(-2, run))
            for run, x, y in zip(runs, *sides, strict=True)
        ]
        return torch.cat(found, -3)

    def _split(self, a: Tensor, b: Tensor) -> list[tuple[Tensor, ...]]:
        check_points(a, b)
        return [
            torch.tensor_split(points, [a.shape[-2] - self.extra_rows], -2) for points in (a, b)
        ]


def _product(a: Tensor, b: Tensor) -> Tensor:
    if a.shape[-1] == b.shape[-1] == 1:  # a matrix product of two vectors is slow
        return (a * b).sum(-2, keepdim=True)
    return a.mT @ b


def _pairwise_product(a: Tensor, b: Tensor) -> Tensor:
    if a.ndim > 4 and a.shape[-1] == b.shape[-1] == 1:  # a batch of few pairs each, as in training
        return _product(a.unsqueeze(-4), b.unsqueeze(-5))
    return pairwise_grams(a.movedim(-3, -4), b.movedim(-3, -4)).movedim(-5, -3)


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
