"""A signed start for subspaces and covariances.

They have no sign, so from a random start words settle on either side of an axis by chance, and a
contrast such as good against bad is lost. Training on the sphere first fixes the sides.
"""

from dataclasses import replace

import torch
from torch import Tensor

from riemb.engines.losses import Objective
from riemb.engines.problem import Execution, Problem
from riemb.engines.recipe import Recipe
from riemb.errors import InputError
from riemb.geometry import Cosine, Geometry, Grassmann, ManifoldEmbedding, Sphere
from riemb.geometry.catalog import MANIFOLDS
from riemb.recipes.family import Family, Stage, Tables
from riemb.sampling.keyed import keyed_table
from riemb.text.corpus import Corpus

_SPHERE_SHARE = 0.8


class SignedStart(Family):
    def resolve(self, geometry: Geometry) -> None:
        """Afterwards, `train.sphere_epochs` is None only if the sphere shares `train.epochs`."""
        super().resolve(geometry)
        train, optimizer = self.settings.train, self.settings.optimizer
        is_possible = geometry.words.ignores_basis and not self.settings.warm_start
        if train.sphere_epochs and not is_possible:
            raise InputError(
                "train.sphere_epochs gives a signed start to points that have no sign, so it is "
                "for the grassmann and spectahedron manifolds, and not for a warm start"
            )
        # The sphere's stage uses the cosine, which would take the place of a user's own geometry.
        is_built_in = type(geometry.words) in MANIFOLDS.values() and not geometry.similarity.is_own
        # Words of a higher rank find sentiment from a random start, and lose by a signed one.
        is_needed = is_possible and is_built_in and self.settings.model.r1 == 1
        if train.sphere_epochs is None and (not is_needed or train.epochs == 1):
            train.sphere_epochs = 0
        if train.sphere_epochs == 0:
            optimizer.lr_after_sphere = None
        elif optimizer.lr_after_sphere is None:
            optimizer.lr_after_sphere = float(f"{optimizer.lr / 6:.3g}")

    def recipe(self, geometry: Geometry, objective: Objective | None) -> Recipe:
        recipe, given = super().recipe(geometry, objective), self.settings.optimizer
        lr = given.lr_after_sphere if self.settings.train.sphere_epochs != 0 else None
        return _with_lr(recipe, lr or given.lr)

    def stages(self, recipe: Recipe, epochs: range) -> list[Stage]:
        first, last = self.settings.train.sphere_epochs, len(epochs)
        if first is None:
            first = min(round(last * _SPHERE_SHARE), last - 1)
        else:
            last += first
        own, lr = super().stages(recipe, range(first, last)), self.settings.optimizer.lr
        return [Stage(_with_lr(on_the_sphere(recipe), lr), range(first)), *own] if first else own

    def start(self, recipe: Recipe, execution: Execution, corpus: Corpus, last: Tables) -> Problem:
        problem = super().start(recipe, execution, corpus, last)
        # The default's few last epochs would leave random columns as noise. Many epochs with the
        # thesis's recipe classify better from random ones.
        is_default = self.settings.train.sphere_epochs is None
        for name, vectors in last.items():
            widen(problem.tables[name], vectors, share_columns=is_default and name == "documents")
        return problem

    def fitting_recipe(self, geometry: Geometry, objective: Objective | None) -> Recipe:
        recipe = super().fitting_recipe(geometry, objective)
        # A new text starts at random, and a short one would barely move at the last stage's
        # learning rate.
        is_default = self.settings.train.sphere_epochs is None
        return _with_lr(recipe, self.settings.optimizer.lr / 2) if is_default else recipe


def _with_lr(recipe: Recipe, lr: float) -> Recipe:
    return replace(recipe, optimizer=replace(recipe.optimizer, lr=lr))


def on_the_sphere(recipe: Recipe) -> Recipe:
    """The same recipe for unit vectors. Margins keep their share of the largest similarity."""
    tables = tuple(replace(t, manifold=Sphere(t.manifold.dim)) for t in recipe.tables)
    window, *document = (
        replace(role, target=role.target / recipe.similarity.upper_bound(*shape))
        for role, shape in zip(recipe.contexts, recipe.gram_shapes, strict=True)
    )
    recipe = replace(recipe, window=window, document=document[0] if document else None)
    return replace(recipe, tables=tables, similarity=Cosine())


def widen(table: ManifoldEmbedding, vectors: Tensor, *, share_columns: bool) -> None:
    """Make `(rows, d, 1)` vectors the first columns of a random table, and orthonormalise it.

    With `share_columns`, all rows start from the same other columns. A row that is seldom trained
    then differs from the rest by its vector alone, and not by noise.
    """
    manifold = table.manifold
    if share_columns:
        table.points[:] = keyed_table(manifold, torch.tensor([0])).points.to(vectors)
    table.points[..., :1] = vectors
    for rows in table.weight.detach().split(1 << 14):
        rows.copy_(manifold.projx(Grassmann(manifold.dim, manifold.rank).projx(rows)))
