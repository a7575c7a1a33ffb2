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
from riemb.geometry import Cosine, Geometry, Grassmann, ManifoldEmbedding, MatrixManifold, Sphere
from riemb.geometry.catalog import MANIFOLDS
from riemb.recipes.family import Family, Stage, Tables
from riemb.sampling.keyed import keyed_table
from riemb.text.corpus import Corpus


class _Schedule(NamedTuple):
    sphere_share: float  # of the epochs
    lr_share: float  # `optimizer.lr_after_sphere`, as a share of `optimizer.lr`
    column_length: float = 1  # of each added column, before the point is normalized


_LINES, _SUBSPACES = _Schedule(0.8, 1 / 6), _Schedule(0.9, 1 / 6)
# The added columns must learn a word's other senses, which takes more epochs and larger steps.
_COVARIANCES = _Schedule(0.7, 1, column_length=0.3)


class SpherePretraining(Family):
    def resolve(self, geometry: Geometry) -> None:
        """Afterwards, `train.sphere_epochs` is None only if the sphere shares `train.epochs`."""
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
        if train.sphere_epochs is None and not (is_possible and is_built_in and train.epochs != 1):
            train.sphere_epochs = 0
        if train.sphere_epochs == 0:
            optimizer.lr_after_sphere = None
        elif optimizer.lr_after_sphere is None:
            share = (self._schedule(geometry.words) or _LINES).lr_share
            optimizer.lr_after_sphere = float(f"{optimizer.lr * share:.3g}")

    def _schedule(self, words: MatrixManifold) -> _Schedule | None:
        """The default for such words, or None if `train.sphere_epochs` has a value."""
        if self.settings.train.sphere_epochs is not None:
            return None
        if words.rank == 1:
            return _LINES
        return _SUBSPACES if isinstance(words, Grassmann) else _COVARIANCES

    def recipe(self, geometry: Geometry, objective: Objective | None) -> Recipe:
        recipe, given = super().recipe(geometry, objective), self.settings.optimizer
        lr = given.lr_after_sphere if self.settings.train.sphere_epochs != 0 else None
        return _with_lr(recipe, lr or given.lr)

    def stages(self, recipe: Recipe, epochs: range) -> list[Stage]:
        first, last = self.settings.train.sphere_epochs or 0, len(epochs)
        if schedule := self._schedule(recipe.manifold(recipe.candidates)):
            first = min(round(last * schedule.sphere_share), last - 1)
        else:
            last += first
        own, lr = super().stages(recipe, range(first, last)), self.settings.optimizer.lr
        return [Stage(_with_lr(on_the_sphere(recipe), lr), range(first)), *own] if first else own

    def start(self, recipe: Recipe, execution: Execution, corpus: Corpus, last: Tables) -> Problem:
        problem = super().start(recipe, execution, corpus, last)
        schedule = self._schedule(recipe.manifold(recipe.candidates))
        for name, vectors in last.items():
            table = problem.tables[name]
            # A few last epochs would leave random columns as noise in every similarity. Many
            # epochs with the thesis's settings classify better from random ones.
            if schedule in (_LINES, _SUBSPACES):
                _fill_without_noise(table, vectors, self.settings.model.r1)
            table.points[..., :1] = vectors
            _onto_manifold(table, schedule.column_length if schedule else 1)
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
