"""The similarities of Poincaré GloVe (Tifrea et al., 2019).

    s(a, b) = −h(distance) + bias(a) + bias(b),   with h(x) = x² or cosh² x

Queries use −distance. In a product of discs, the discs' squared distances add up.
"""

from torch import Tensor

from riemb.geometry.distances import GramDistance
from riemb.geometry.manifold import MatrixManifold
from riemb.geometry.mobius import distance_from


class SquaredDistance(GramDistance):
    name = "squared_distance"

    def distance_of_grams(self, ab: Tensor, aa: Tensor, bb: Tensor) -> Tensor:
        return distance_from(ab, aa, bb)[..., 0, 0]

    def of_distance(self, distance: Tensor) -> Tensor:
        return -distance.square()


class CoshSquared(SquaredDistance):
    name = "cosh_squared"

    def of_distance(self, distance: Tensor) -> Tensor:
        return -distance.cosh().square()


class DiscsSquaredDistance(SquaredDistance):
    def attach(self, manifold: MatrixManifold) -> None:
        super().attach(manifold)
        self.parts = (2,) * (self.dim // 2)

    def distance_of_grams(self, ab: Tensor, aa: Tensor, bb: Tensor) -> Tensor:
        return super().distance_of_grams(ab, aa, bb).norm(dim=-1)


class DiscsCoshSquared(DiscsSquaredDistance):
    name = "cosh_squared"
    of_distance = CoshSquared.of_distance
