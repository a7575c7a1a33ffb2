"""Hashes of what a user's own similarity and objective compute, so that an edit makes a new run."""

import hashlib
import inspect
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from riemb.config.identity import MANIFOLD, OBJECTIVE, SIMILARITY
from riemb.config.settings import Settings
from riemb.engines.losses import Objective, OwnLoss
from riemb.engines.recipe import Recipe
from riemb.engines.tracing.programs import fingerprint
from riemb.errors import InputError
from riemb.geometry.geoopt_manifolds import WrappedManifold
from riemb.text.tokenizer import own_name


def function_hashes(recipe: Recipe) -> dict[str, str]:
    manifold, similarity = recipe.manifold(recipe.window), recipe.similarity
    # A user's own manifold may have the name of a built-in one.
    hashes = {MANIFOLD: "built-in" if type(manifold).__module__.startswith("riemb.") else "own"}
    if isinstance(manifold, WrappedManifold) and manifold.needs_own_code:
        hashes[MANIFOLD] = _manifold_hash(manifold.given)
    if similarity.is_own:
        hashes[SIMILARITY] = "".join(
            fingerprint(similarity.of_gram, [(a, b)])
            if similarity.is_function_of_gram
            else fingerprint(similarity.pairwise, [(1, a + b, a), (1, a + b, b)], type(similarity))
            for a, b in recipe.gram_shapes
        )
    if isinstance(recipe.loss, OwnLoss):
        hashes[OBJECTIVE] = _objective_hash(recipe.loss.objective, recipe.sampling.negatives)
    return hashes


def _manifold_hash(base: Any) -> str:
    """Of the code and the numbers of a geoopt manifold of the user's."""
    text = repr({name: value.tolist() for name, value in base.state_dict().items()})
    for part in base.modules():
        text += repr({k: v for k, v in vars(part).items() if isinstance(v, float | int | str)})
        if not type(part).__module__.startswith(("geoopt.", "torch.")):
            with suppress(OSError, TypeError):
                text += inspect.getsource(type(part))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _objective_hash(objective: Objective, negatives: int) -> str:
    return fingerprint(objective, [(), (negatives,)])


def check_objective(settings: Settings, identity: Mapping[str, Any], given: Objective) -> None:
    """Refuse a function that has neither the name nor the arithmetic of the run's objective."""
    stored = settings.model.objective
    *module, name = re.split("[.:]", stored)
    if module and callable(given):
        if name == own_name(given).rpartition(".")[2]:
            return
        if identity.get(OBJECTIVE) == _objective_hash(given, settings.train.negatives):
            return
    shown = own_name(given) if callable(given) else repr(given)
    raise InputError(f"this model was trained with the objective {stored}, not with {shown}")
