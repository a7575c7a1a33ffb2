"""Turns the model's settings into a geometry, a family and a recipe, or refuses them."""

import copy
from typing import NamedTuple

from riemb.config.custom import CustomCode, imported
from riemb.config.settings import Settings, check
from riemb.engines.recipe import Recipe
from riemb.errors import InputError
from riemb.geometry import Geometry
from riemb.geometry.catalog import find_manifold
from riemb.recipes.family import Family
from riemb.recipes.registry import choose_family


class Resolved(NamedTuple):
    family: Family  # its settings are a copy, with the model's blanks filled in
    geometry: Geometry
    recipe: Recipe
    custom: CustomCode  # also what the settings name by an import path


def resolve(given: Settings, custom: CustomCode = CustomCode()) -> Resolved:  # noqa: B008
    check(given)
    settings = copy.deepcopy(given)
    model = settings.model
    custom = custom._replace(
        manifold=custom.manifold or imported("manifold._target_", settings.manifold._target_),
        similarity=custom.similarity or imported("model.similarity", model.similarity),
        objective=custom.objective or imported("model.objective", model.objective),
        family=custom.family or imported("model.family", model.family),
    )
    kind = find_manifold(custom.manifold or settings.manifold.name)
    if hasattr(kind, "algebra_dim") and model.matrix_size is not None:
        dim = kind.algebra_dim(model.matrix_size)
        if model.dim not in (None, dim) and custom.manifold is None:
            raise InputError(f"{kind.name} takes model.matrix_size in place of model.dim")
        model.dim = dim
    elif custom.manifold is not None:
        # This size came with the built-in group that the user's manifold replaces.
        model.matrix_size = None
    elif model.matrix_size is not None:
        raise InputError(f"{kind.name} takes model.dim, not model.matrix_size")
    if model.dim is None:
        raise InputError(f"set model.dim for the {kind.name} manifold")
    family = choose_family(settings, kind, custom.family)
    r2 = family.document_rank + kind.extra_columns if model.with_documents else None
    shape = model.dim + kind.extra_rows, model.r1 + kind.extra_columns, r2
    geometry = Geometry.named(kind, *shape, custom.similarity or model.similarity)
    settings.manifold.name, model.similarity = kind.name, geometry.describe()["similarity"]
    family.resolve(geometry)
    return Resolved(family, geometry, family.recipe(geometry, custom.objective), custom)
