"""A signed start for subspaces and covariances.

They have no sign, so from a random start words settle on either side of an axis by chance, and a
contrast such as good against bad is lost. Training on the sphere first fixes the sides.
"""

from dataclasses import replace

from torch import Tensor

from riemb.geometry import Cosine, Grassmann, ManifoldEmbedding, Sphere
from riemb.recipes.recipe import Recipe

_SPHERE_SHARE = 0.8


def split_epochs(epochs: int, sphere_epochs: int | None) -> tuple[int, int]:
    """The epochs on the sphere, and those after them. With None, the two share `epochs`."""
    if sphere_epochs is not None:
        return sphere_epochs, epochs
    first = min(round(epochs * _SPHERE_SHARE), epochs - 1)
    return first, epochs - first


def on_the_sphere(recipe: Recipe, rate: float) -> Recipe:
    """The same recipe for unit vectors. Margins keep their share of the largest similarity."""
    tables = tuple(replace(t, manifold=Sphere(t.manifold.dim)) for t in recipe.tables)
    window, *document = (
        replace(role, margin=role.margin / recipe.similarity.upper_bound(*shape))
        for role, shape in zip(recipe.partners, recipe.gram_shapes, strict=True)
    )
    parts = {"window": window, "document": document[0] if document else None}
    step = replace(recipe.step, rate=rate)
    return replace(recipe, tables=tables, similarity=Cosine(), step=step, **parts)  # type: ignore[arg-type]


def widen(table: ManifoldEmbedding, vectors: Tensor, *, share_columns: bool) -> None:
    """Make `(rows, d, 1)` vectors the first columns of a random table, and orthonormalise it.

    With `share_columns`, all rows start from the same other columns. A row that is seldom trained
    then differs from the rest by its vector alone, and not by noise.
    """
    manifold = table.manifold
    if share_columns:
        table.points[1:] = table.points[:1].clone()
    table.points[..., :1] = vectors
    for rows in table.weight.detach().split(1 << 14):
        rows.copy_(manifold.projx(Grassmann(manifold.dim, manifold.rank).projx(rows)))
