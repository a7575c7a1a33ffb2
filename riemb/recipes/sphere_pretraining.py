"""Subspaces and covariances spend their first epochs on the sphere, as unit vectors.

That costs a fraction of a matrix's epoch. It also gives words a sign. From a random start, words of
rank 1 settle on either side of an axis by chance, and a contrast such as good against bad is lost.
"""

from dataclasses import replace
from typing import NamedTuple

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


class _Schedule(NamedTuple):
    """A manifold's defaults. None of them depends on the rank."""

    sphere_share: float
    lr_factor: float  # `optimizer.lr_after_sphere`, over `optimizer.lr`
    added_columns: str
    column_length: float


# A few last epochs would leave random columns as noise in every similarity.
_SUBSPACES = _Schedule(0.9, 1 / 6, "shifted", 1.0)
# The added columns must learn a word's other senses, which takes more epochs and larger steps.
_COVARIANCES = _Schedule(0.5, 4 / 3, "random", 1.0)


class SpherePretraining(Family):
    def resolve(self, geometry: Geometry) -> None:
        """If `train.sphere_epochs` stays unset, `stages` makes it a share of the epochs."""
        super().resolve(geometry)
        train, optimizer = self.settings.train, self.settings.optimizer
        is_possible = geometry.words.ignores_basis and not self.settings.warm_start
        if train.sphere_epochs and not is_possible:
            raise InputError(
                "train.sphere_epochs pretrains points that have no sign, so it is for the "
                "grassmann and spectahedron manifolds, and not for a warm start"
            )
        # The sphere's stage uses the cosine, which would take the place of a user's own geometry.
        is_built_in = type(geometry.words) in MANIFOLDS.values() and not geometry.similarity.is_own
        if train.sphere_epochs is None and not (is_possible and is_built_in):
            train.sphere_epochs = 0
        if train.sphere_epochs == 0:
            self._clear_unused()
            return
        usual = _SUBSPACES if isinstance(geometry.words, Grassmann) else _COVARIANCES
        if train.sphere_share is None:
            train.sphere_share = usual.sphere_share
        if optimizer.lr_after_sphere is None:
            optimizer.lr_after_sphere = float(f"{optimizer.lr * usual.lr_factor:.3g}")
        train.added_columns = train.added_columns or usual.added_columns
        train.column_length = train.column_length or usual.column_length

    def _clear_unused(self) -> None:
        """Without epochs on the sphere, these keys must not tell two runs apart."""
        self.settings.optimizer.lr_after_sphere = None
        self.settings.train.added_columns = self.settings.train.column_length = None

    def stages(self, recipe: Recipe, epochs: range) -> list[Stage]:
        train, optimizer = self.settings.train, self.settings.optimizer
        if train.sphere_epochs is None:
            share = round(len(epochs) * (train.sphere_share or 0))
            train.sphere_epochs = min(share, len(epochs) - 1)
        if train.sphere_epochs >= len(epochs):
            raise InputError(
                f"train.sphere_epochs is {train.sphere_epochs}, which leaves none of the "
                f"{len(epochs)} epochs for the matrices; raise train.epochs, which counts them all"
            )
        if train.sphere_epochs == 0:
            self._clear_unused()
            return super().stages(recipe, epochs)
        first = Stage(on_the_sphere(recipe), epochs[: train.sphere_epochs])
        later_recipe = _with_lr(recipe, optimizer.lr_after_sphere or optimizer.lr)
        return [first, *super().stages(later_recipe, epochs[train.sphere_epochs :])]

    def start(self, recipe: Recipe, execution: Execution, corpus: Corpus, last: Tables) -> Problem:
        problem, train = super().start(recipe, execution, corpus, last), self.settings.train
        for name, vectors in last.items():
            table = problem.tables[name]
            if train.added_columns == "shifted":
                _fill_without_noise(table, vectors, self.settings.model.r1)
            table.points[..., :1] = vectors
            _onto_manifold(table, train.column_length or 1)
        return problem

    def fitting_recipe(self, geometry: Geometry, objective: Objective | None) -> Recipe:
        recipe, optimizer = super().fitting_recipe(geometry, objective), self.settings.optimizer
        usual = optimizer.lr / 2 if self.settings.train.sphere_epochs else optimizer.lr
        return _with_lr(recipe, optimizer.fitting_lr or usual)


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


def _fill_without_noise(table: ManifoldEmbedding, vectors: Tensor, word_rank: int) -> None:
    """Give `(rows, d, 1)` vectors further columns that keep their similarities.

    Column k is the vector with its coordinates shifted cyclically by k. Then AᵀB is close to the
    two vectors' cosine times the identity. Columns beyond the words' rank are the same in all rows.
    """
    if table.manifold.rank > word_rank:
        table.points[:] = keyed_table(table.manifold, torch.tensor([0])).points.to(vectors)
    for k in range(1, min(word_rank, table.manifold.rank)):
        table.points[..., k] = vectors[..., 0].roll(k, 1)


def _onto_manifold(table: ManifoldEmbedding, column_length: float) -> None:
    """Orthonormalise each row's columns, scale all but the first, and project the row."""
    manifold = table.manifold
    for rows in table.weight.detach().split(1 << 14):
        basis = Grassmann(manifold.dim, manifold.rank).projx(rows)
        manifold.unflatten(basis)[..., 1:] *= column_length
        rows.copy_(manifold.projx(basis))
