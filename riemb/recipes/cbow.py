"""CBOW and PV-DM (Mikolov et al., 2013; Le and Mikolov, 2014).

The centre word u and its negatives are scored against one point: the mean of the window's words
and, in PV-DM, of the document.
"""

from dataclasses import replace

from riemb.engines.losses import Objective
from riemb.engines.recipe import Recipe
from riemb.errors import InputError
from riemb.geometry import Geometry
from riemb.recipes.family import Family


class Cbow(Family):
    def recipe(self, geometry: Geometry, objective: Objective | None) -> Recipe:
        recipe = super().recipe(geometry, objective)
        manifolds = [table.manifold for table in recipe.tables]
        if not all(m.has_vectors and m.rank == 1 and not m.extra_rows for m in manifolds):
            raise InputError("model.pooled takes the mean of the window, so points must be vectors")
        if recipe.joint:
            raise InputError("model.pooled averages the document in, so it has no joint_hinge")
        return replace(recipe, pooled=True)
