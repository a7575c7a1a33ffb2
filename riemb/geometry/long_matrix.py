"""Long matrices, with s(A, B) = the mean of the entries of AᵀB (thesis, chapter 5)."""

import math

from torch import Tensor

from riemb.geometry.similarity import Side, Similarity
from riemb.geometry.sphere import UnitNorm


class ColumnMean(Similarity):
    """φ(M) = the mean of M's entries, which is the dot product of the two column means.

    The squared distance is the mean of ‖aᵢ − bⱼ‖² over all pairs of columns (equation 5.3).
    It is not zero from a point to itself, and it ranks neighbours as the similarity does.
    Queries use the similarity as it is.
    """

    name = "column_mean"

    @property
    def is_column_mean(self) -> bool:
        kind = type(self)
        return kind.of_gram is ColumnMean.of_gram and kind.pairwise is ColumnMean.pairwise

    def of_gram(self, gram: Tensor) -> Tensor:
        return gram.mean((-2, -1))

    def pairwise(self, a: Tensor, b: Tensor) -> Tensor:
        if self.is_column_mean:
            a, b = a.mean(-1, keepdim=True), b.mean(-1, keepdim=True)
        return super().pairwise(a, b)

    def upper_bound(self, rank_a: int, rank_b: int) -> float:
        return 1 / math.sqrt(rank_a * rank_b)

    def _normalize(self, score: Tensor, a: Side, b: Side) -> Tensor:
        return score.clamp(-1, 1)

    def _squared_distance(self, score: Tensor, a: Side, b: Side) -> Tensor:
        return 1 / a.rank + 1 / b.rank - 2 * score


class LongMatrix(UnitNorm):
    """`dim × rank` matrices with ‖X‖_F = 1, and the geometry of the sphere that they form."""

    name = "long_matrix"
    similarities = (ColumnMean,)

    def vectors(self, points: Tensor) -> Tensor:
        return points.mean(-1)
