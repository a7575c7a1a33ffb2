"""GloVe's points: a vector with a bias below it (Pennington et al., 2014).

s(a, b) = aᵀb + bias(a) + bias(b)
"""

from torch import Tensor

from riemb.geometry.flat import Flat
from riemb.geometry.grams import CosineQueries, GramSimilarity


class BiasedDot(CosineQueries, GramSimilarity):
    name = "biased_dot"

    def of_grams(
        self, ab: Tensor, aa: Tensor, bb: Tensor, free_a: Tensor, free_b: Tensor
    ) -> Tensor:
        return (ab + free_a + free_b)[..., 0, 0]


class Biased(Flat):
    name = "biased"
    similarities = (BiasedDot,)
    vectors_only = True
    free = 1

    def vectors(self, points: Tensor) -> Tensor:
        return points[..., :-1, 0]
