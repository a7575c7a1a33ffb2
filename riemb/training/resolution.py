"""Turns the model's settings into a geometry, a family and a recipe, or refuses them."""

import copy
import inspect
from typing import Any, NamedTuple

import geoopt

from riemb.config.custom import CustomCode, imported
from riemb.config.settings import ModelSettings, Settings, check
from riemb.engines.recipe import Recipe
from riemb.errors import InputError
from riemb.geometry import Geometry
from riemb.geometry.catalog import find_manifold, instance_of, is_geoopt_class
from riemb.geometry.geoopt_manifolds import WrappedManifold
from riemb.recipes.family import Family
from riemb.recipes.registry import choose_family

# Tuned within the training split of 20 Newsgroups.
_HYPERBOLIC_LR_SHARE = 1 / 6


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
        manifold=custom.manifold
        or _targeted(settings.manifold._target_, settings.manifold.arguments),
        similarity=custom.similarity or imported("model.similarity", model.similarity),
        objective=custom.objective or imported("model.objective", model.objective),
        family=custom.family or imported("model.family", model.family),
    )
    kind = find_manifold(custom.manifold or settings.manifold.name)
    settings.manifold.arguments = None  # the manifold's name holds them from here on
    if issubclass(kind, WrappedManifold) and isinstance(kind.given, geoopt.ProductManifold):
        if model.dim not in (None, ModelSettings.dim, kind.given.n_elements):
            raise InputError(
                f"the factors of this product have {kind.given.n_elements} numbers in all, and "
                f"model.dim is {model.dim}; leave it unset"
            )
        model.dim = kind.given.n_elements
    if hasattr(kind, "algebra_dim") and model.matrix_size is not None:
        dim = kind.algebra_dim(model.matrix_size)
        if model.dim not in (None, dim) and custom.manifold is None:
            raise InputError(f"{kind.name} takes model.matrix_size in place of model.dim")
        model.dim = dim
    elif custom.manifold is not None:
        if model.dim is None and issubclass(kind, WrappedManifold):
            model.dim = ModelSettings.dim
        # This size came with the built-in group that the user's manifold replaces.
        model.matrix_size = None
    elif model.matrix_size is not None:
        raise InputError(f"{kind.name} takes model.dim, not model.matrix_size")
    if model.dim is None:
        raise InputError(f"set model.dim for the {kind.name} manifold")
    family = choose_family(settings, kind, custom.family)
    if settings.optimizer.lr_is_borrowed and kind.is_hyperbolic and not family.trains_on_edges:
        settings.optimizer.lr = float(f"{settings.optimizer.lr * _HYPERBOLIC_LR_SHARE:.3g}")
    settings.optimizer.lr_is_borrowed = False
    shape = kind.point_shapes(
        model.dim, model.r1, family.document_rank if model.with_documents else None
    )
    geometry = Geometry.named(kind, *shape, custom.similarity or model.similarity)
    settings.manifold.name, model.similarity = kind.name, geometry.describe()["similarity"]
    family.resolve(geometry)
    return Resolved(family, geometry, family.recipe(geometry, custom.objective), custom)


def _targeted(target: str | None, arguments: dict[str, Any] | None) -> Any:
    """What a `_target_` that the user typed stands for. An argument may have a `_target_` too."""

    def made(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(made, value))
        if isinstance(value, dict) and "_target_" in value:
            return _targeted(value["_target_"], {k: v for k, v in value.items() if k != "_target_"})
        return value

    kind = imported("manifold._target_", target)
    if is_geoopt_class(kind) or inspect.isfunction(kind):
        return instance_of(kind, {key: made(value) for key, value in (arguments or {}).items()})
    if arguments:
        raise InputError(f"only a geoopt manifold takes arguments, such as {next(iter(arguments))}")
    return kind
