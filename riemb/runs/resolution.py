"""Turns the model's settings into a geometry and a recipe, or refuses what makes no sense."""

import copy
from typing import NamedTuple

from riemb.errors import InputError
from riemb.geometry import Geometry
from riemb.geometry.catalog import MANIFOLDS, find_manifold
from riemb.recipes.cbow import cbow
from riemb.recipes.glove import glove
from riemb.recipes.losses import HINGE, LOGISTIC, Loss, Objective, OwnLoss
from riemb.recipes.recipe import Cooccurrences, Recipe, Step, Windows
from riemb.recipes.senses import one_sense
from riemb.recipes.skip_gram import skip_gram
from riemb.recipes.subwords import with_subwords
from riemb.runs.own_parts import OwnParts, imported
from riemb.runs.settings import ModelSettings, Settings, check

_LOSSES = {"hinge": HINGE, "joint_hinge": HINGE, "logistic": LOGISTIC}


class Resolved(NamedTuple):
    settings: Settings  # a copy, with the model's blanks filled in
    geometry: Geometry
    recipe: Recipe
    objective: Objective | None  # the user's own


def resolve(given: Settings, own: OwnParts = OwnParts()) -> Resolved:  # noqa: B008
    check(given)
    settings = copy.deepcopy(given)
    geometry = _resolve_geometry(settings, own)
    _resolve_margins(settings.model, geometry)
    _resolve_signed_start(settings, geometry)
    objective = own.objective or imported("model.objective", settings.model.objective)
    recipe, model = recipe_of(settings, geometry, objective), settings.model
    if model.sum_tables and not geometry.words.is_unbounded:
        raise InputError(f"model.sum_tables adds points, which {geometry.words.name} cannot do")
    if model.subwords and settings.train.sphere_epochs:
        raise InputError("train.sphere_epochs and model.subwords do not go together")
    if model.buckets and not model.subwords:
        raise InputError("model.buckets is for model.subwords=true")
    if geometry.words.has_sense_columns:
        if model.subwords or geometry.similarity.is_own:
            raise InputError("the senses manifold takes neither subwords nor another similarity")
        one_sense(recipe)  # refuses the rest
    recipe = with_subwords(recipe) if model.subwords else recipe
    return Resolved(settings, geometry, recipe, objective)


def recipe_of(settings: Settings, geometry: Geometry, objective: Objective | None) -> Recipe:
    """The recipe for settings that are resolved, as a run's stored ones are, over whole words."""
    model, train, optimizer = settings.model, settings.train, settings.optimizer
    rate = optimizer.lr if train.sphere_epochs == 0 else optimizer.lr_after_sphere or optimizer.lr
    step = Step(optimizer.name, rate, optimizer.max_gradient_norm)
    if model.objective == "weighted_squares":
        if model.pooled or train.sphere_epochs:
            raise InputError("weighted_squares takes neither model.pooled nor train.sphere_epochs")
        return glove(geometry, Cooccurrences(train.window), model.x_max, step)
    recipe = skip_gram(
        geometry,
        Windows(train.window, train.negatives, train.subsample, train.shuffle),
        _loss(model.objective, objective, train.negatives),
        step,
        margins=(model.margin or 0.0, model.document_margin or 0.0),
        joint=model.objective == "joint_hinge",
        candidates=model.negatives_from,
    )
    return cbow(recipe) if model.pooled else recipe


def _loss(name: str, objective: Objective | None, negatives: int) -> Loss:
    if name in _LOSSES:
        return _LOSSES[name]
    if objective is None:
        raise InputError(
            f"this model was trained with the objective {name}, which fitting a text needs too; "
            "give it again, as riemb.load(path, objective=...) or model.objective=MODULE.FUNCTION"
        )
    return OwnLoss.of(name, objective, negatives)


def _resolve_geometry(settings: Settings, own: OwnParts) -> Geometry:
    model = settings.model
    manifold = own.manifold or imported("manifold._target_", settings.manifold._target_)
    kind = find_manifold(manifold or settings.manifold.name)
    if hasattr(kind, "algebra_dim") and model.matrix_size is not None:
        dim = kind.algebra_dim(model.matrix_size)
        if model.dim not in (None, dim) and manifold is None:
            raise InputError(f"{kind.name} takes model.matrix_size in place of model.dim")
        model.dim = dim
    elif manifold is not None:
        # This size came with the built-in group that the user's manifold replaces.
        model.matrix_size = None
    elif model.matrix_size is not None:
        raise InputError(f"{kind.name} takes model.dim, not model.matrix_size")
    if model.dim is None:
        raise InputError(f"set model.dim for the {kind.name} manifold")
    # Documents that end as densities are trained as the words are, which helps the words.
    r2 = (model.r1 if model.densities else model.r2) if model.with_documents else None
    similarity = own.similarity or imported("model.similarity", model.similarity)
    ranks = model.r1 + kind.extra_columns, r2 and r2 + kind.extra_columns
    geometry = Geometry.named(kind, model.dim + kind.free, *ranks, similarity or model.similarity)
    settings.manifold.name, model.similarity = kind.name, geometry.describe()["similarity"]
    if model.densities:
        Geometry.of_densities(model.dim, model.r2)  # refuses a rank before any training
        if not geometry.words.has_vectors:
            raise InputError(f"densities need word vectors, and {kind.name} points have no sign")
    return geometry


def _resolve_signed_start(settings: Settings, geometry: Geometry) -> None:
    """Afterwards, `train.sphere_epochs` is None only if the sphere takes a share of the epochs."""
    model, train, optimizer = settings.model, settings.train, settings.optimizer
    is_possible = geometry.words.ignores_basis and not settings.warm_start
    if train.sphere_epochs and not is_possible:
        raise InputError(
            "train.sphere_epochs gives a signed start to points that have no sign, so it is for "
            "the grassmann and spectahedron manifolds, and not for a warm start"
        )
    # The sphere's stage uses the cosine, which would take the place of a user's own geometry.
    is_built_in = type(geometry.words) in MANIFOLDS.values() and not geometry.similarity.is_own
    # Words of a higher rank find sentiment from a random start, and score lower from a signed one.
    is_needed = is_possible and is_built_in and model.r1 == 1 and not model.subwords
    if train.sphere_epochs is None and (not is_needed or train.epochs == 1):
        train.sphere_epochs = 0
    if train.sphere_epochs == 0:
        optimizer.lr_after_sphere = None
    elif optimizer.lr_after_sphere is None:
        optimizer.lr_after_sphere = float(f"{optimizer.lr / 6:.3g}")


def _resolve_margins(model: ModelSettings, geometry: Geometry) -> None:
    bound = geometry.similarity.upper_bound
    word_margin = model.relative_margin * bound(model.r1, model.r1)
    document_margin = model.relative_document_margin * bound(
        model.r1, model.r1 if model.densities else model.r2
    )
    if model.objective == "hinge":
        model.margin = model.margin or word_margin
        if model.with_documents:
            model.document_margin = model.document_margin or document_margin
    elif model.objective == "joint_hinge":
        if not model.with_documents:
            raise InputError(
                "model.objective=joint_hinge scores words and their document together, so it "
                "needs model.with_documents=true; use model.objective=hinge for words alone"
            )
        if model.document_margin is not None:
            raise InputError("joint_hinge has one margin, model.margin, and no document_margin")
        model.margin = model.margin or word_margin + document_margin
    else:
        has_free_scores = geometry.words.is_unbounded or geometry.similarity.is_own
        if model.objective in ("logistic", "weighted_squares") and not has_free_scores:
            raise InputError(
                f"the {model.objective} objective needs scores of any size and sign, which the "
                f"{geometry.words.name} manifold cannot give; use a hinge, or model=lie"
            )
        if model.margin or model.document_margin:
            raise InputError(f"the {model.objective} objective has no margins")
