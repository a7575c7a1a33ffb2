"""Words as a few signed senses.

The weights add up to 1, so these matrices form a sphere. A word with fewer senses has zero columns.
Queries compare two words by the cosine of their senses' weighted means.
"""

import torch
from torch import Tensor

from riemb.geometry.grams import CosineQueries
from riemb.geometry.sphere import Sphere, UnitNorm


class MeanOfSenses(CosineQueries):
    """Training scores one sense at a time, as a vector."""

    name = "cosine"

    def of_gram(self, gram: Tensor) -> Tensor:
        return gram[..., 0, 0]


class SenseColumns(UnitNorm):
    """Column k of a point is √weightₖ times the unit vector of a word's sense k."""

    name = "senses"
    similarities = (MeanOfSenses,)

    def for_contexts(self) -> Sphere:
        return Sphere(self.dim)

    def vectors(self, points: Tensor) -> Tensor:
        return (points * torch.linalg.vector_norm(points, dim=-2, keepdim=True)).sum(-1)
