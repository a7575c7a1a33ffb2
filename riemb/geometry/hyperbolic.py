"""The similarities of Poincaré GloVe (Tifrea et al., 2019).

    s(a, b) = −h(distance) + bias(a) + bias(b),   with h(x) = x² or cosh² x

Queries use −distance. In a product of discs, the discs' squared distances add up.
"""

from torch import Tensor

from riemb.geometry.adapters import DistanceSimilarity
from riemb.geometry.grams import GramSimilarity
from riemb.geometry.mobius import distance_from
from riemb.geometry.similarity import Similarity


class _Hyperbolic(Similarity):
    name = "squared_distance"

    def of_distance(self, distance: Tensor) -> Tensor:
        return -distance.square()

    def query(self, a: Tensor, b: Tensor) -> Tensor:
        return -self.distance(a, b)

    def pairwise_query(self, a: Tensor, b: Tensor) -> Tensor:
        return -self.pairwise_distance(a, b)


class SquaredDistance(_Hyperbolic, GramSimilarity):
    def of_grams(
        self, ab: Tensor, aa: Tensor, bb: Tensor, extra_a: Tensor, extra_b: Tensor
    ) -> Tensor:
        return (self.of_distance(distance_from(ab, aa, bb)) + extra_a + extra_b)[..., 0, 0]

    def distance(self, a: Tensor, b: Tensor) -> Tensor:
        return distance_from(*self._grams(a, b)[:3])[..., 0, 0]

    def pairwise_distance(self, a: Tensor, b: Tensor) -> Tensor:
        return distance_from(*self._pairwise_grams(a, b)[:3])[..., 0, 0]


class CoshSquared(SquaredDistance):
    name = "cosh_squared"

    def of_distance(self, distance: Tensor) -> Tensor:
        return -distance.cosh().square()


class DiscsSquaredDistance(_Hyperbolic, DistanceSimilarity):
    def distance(self, a: Tensor, b: Tensor) -> Tensor:
        a, b = (points[..., :-1, 0].unflatten(-1, (-1, 2)) for points in (a, b))
        return distance_from(*((x * y).sum(-1) for x, y in ((a, b), (a, a), (b, b)))).norm(dim=-1)

    def __call__(self, a: Tensor, b: Tensor) -> Tensor:
        return super().__call__(a, b) + a[..., -1, 0] + b[..., -1, 0]

    def pairwise(self, a: Tensor, b: Tensor) -> Tensor:
        return self(a.unsqueeze(-3), b.unsqueeze(-4))


class DiscsCoshSquared(DiscsSquaredDistance):
    name = "cosh_squared"
    of_distance = CoshSquared.of_distance
