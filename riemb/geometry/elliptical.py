"""Words as elliptical distributions: a mean a and a covariance LLᵀ (Muzellec and Cuturi, 2018).

    s([a L], [b K]) = aᵀb + the sum of the singular values of LᵀK

That is the inner product that goes with the 2-Wasserstein distance.
"""

from collections.abc import Callable

from torch import Tensor

from riemb.errors import InputError
from riemb.geometry.flat import Flat
from riemb.geometry.similarity import Similarity
from riemb.geometry.spectahedron import Bures
from riemb.geometry.sphere import Cosine


class Wasserstein(Similarity):
    """Queries take the mean of the means' cosine and the normalised Bures similarity."""

    name = "wasserstein"
    mean_columns = 1

    @property
    def sums_singular_values(self) -> bool:
        return type(self).of_gram is Wasserstein.of_gram

    def of_gram(self, gram: Tensor) -> Tensor:
        return gram[..., 0, 0] + Bures().of_gram(gram[..., 1:, 1:])

    def closed_form(self, shape: tuple[int, int]) -> Callable[[Tensor], Tensor] | None:
        bures = Bures().closed_form((shape[0] - 1, shape[1] - 1))
        return bures and (lambda gram: gram[..., 0, 0] + bures(gram[..., 1:, 1:]))

    def of_self(self, points: Tensor) -> Tensor:
        return points.square().sum((-2, -1))

    def query(self, a: Tensor, b: Tensor) -> Tensor:
        return (Cosine().query(a[..., :1], b[..., :1]) + Bures().query(a[..., 1:], b[..., 1:])) / 2

    def pairwise_query(self, a: Tensor, b: Tensor) -> Tensor:
        means = Cosine().pairwise_query(a[..., :1], b[..., :1])
        return (means + Bures().pairwise_query(a[..., 1:], b[..., 1:])) / 2


class Elliptical(Flat):
    """Elliptical distributions: a mean, and then the columns of L, for the covariance LLᵀ."""

    name = "elliptical"
    similarities = (Wasserstein,)
    extra_columns = 1

    def __init__(self, dim: int, rank: int = 2) -> None:
        if rank < 2:
            raise InputError("an elliptical point needs a mean and at least one more column")
        super().__init__(dim, rank)

    def vectors(self, points: Tensor) -> Tensor:
        return points[..., 0]

    def entailment(self, narrow: Tensor, broad: Tensor, ranked: Tensor) -> Tensor:
        """The normalised Bures similarity, which can find a relation but not its direction."""
        return Bures().query(narrow[..., 1:], broad[..., 1:])

    def start_from(self, noise: Tensor) -> Tensor:
        return noise / (2 * self.dim**0.5)
