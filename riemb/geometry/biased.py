"""GloVe's points: a vector with a bias below it (Pennington et al., 2014).

s(a, b) = aᵀb + bias(a) + bias(b)
"""

from torch import Tensor

from riemb.geometry.flat import Flat
from riemb.geometry.grams import CosineQueries, GramSimilarity


class BiasedDot(CosineQueries, GramSimilarity):
    name = "biased_dot"

    def of_grams(
        self, ab: Tensor, aa: Tensor, bb: Tensor, extra_a: Tensor, extra_b: Tensor
    ) -> Tensor:
        return (ab + extra_a + extra_b)[..., 0, 0]


class Biased(Flat):
    """GloVe's space: a `(d + 1, 1)` point is a vector with a bias below it."""

    name = "biased"
    similarities = (BiasedDot,)
    vectors_only = True
    extra_rows = 1

    def vectors(self, points: Tensor) -> Tensor:
        return points[..., :-1, 0]
