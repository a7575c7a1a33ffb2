"""Subwords (Bojanowski et al., 2017): a word is the mean of its own row and its n-grams' rows.

Those rows are plain matrices, and their mean is projected onto the words' manifold.
"""

from dataclasses import replace

from torch import Tensor

from riemb.geometry import MatrixManifold
from riemb.geometry.flat import Flat
from riemb.recipes.recipe import Recipe, Role, Table


class Pieces(Flat):
    """The space of the rows, which start as points of the words' manifold."""

    name = "pieces"

    def __init__(self, of: MatrixManifold) -> None:
        super().__init__(of.dim, of.rank)
        self.of = of

    def start_from(self, noise: Tensor) -> Tensor:
        return self.of.start_from(noise)


def with_subwords(recipe: Recipe) -> Recipe:
    """In place of `words` it has the table `subwords`: the words' own rows, then the buckets."""
    manifold = recipe.table("words").manifold
    pieces = Table("subwords", "pieces", Pieces(manifold))

    def pooled(role: Role) -> Role:
        return replace(role, table="subwords", onto=manifold) if role.table == "words" else role

    return replace(
        recipe,
        tables=tuple(pieces if table.name == "words" else table for table in recipe.tables),
        candidates=pooled(recipe.candidates),
        window=pooled(recipe.window),
    )
