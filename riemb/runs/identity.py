"""A run's identity, and what to do with a folder that already holds a run."""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any, Literal

from riemb.engines.tracing.programs import fingerprint
from riemb.errors import InputError
from riemb.recipes.losses import OwnLoss
from riemb.recipes.recipe import Recipe
from riemb.runs.folder import RunFolder
from riemb.runs.settings import Settings, identity, walk

_DATA, _WARM_START = "data.content", "warm_start.content"
_SIMILARITY, _OBJECTIVE = "model.similarity.content", "model.objective.content"
_CONTENTS = {
    _DATA: "the data differs",
    _WARM_START: "the model of warm_start differs",
    _SIMILARITY: "the similarity's code differs",
    _OBJECTIVE: "the objective's code differs",
}


def function_hashes(recipe: Recipe) -> dict[str, str]:
    """What the user's own similarity and objective compute, so that an edit makes another run."""
    hashes, similarity = {}, recipe.similarity
    if similarity.is_own:
        hashes[_SIMILARITY] = "".join(
            fingerprint(similarity.of_gram, [(a, b)])
            if similarity.is_function_of_gram
            else fingerprint(similarity.pairwise, [(1, a + b, a), (1, a + b, b)], type(similarity))
            for a, b in recipe.gram_shapes
        )
    if isinstance(recipe.loss, OwnLoss):
        shapes = [(), (recipe.sampling.negatives,)]
        hashes[_OBJECTIVE] = fingerprint(recipe.loss.objective, shapes)
    return hashes


def run_identity(settings: Settings, corpus: str, warm_start: str | None) -> dict[str, Any]:
    """The content of the corpus and of any starting model, and the settings that shape a run."""
    return {_DATA: corpus, _WARM_START: warm_start, **identity(settings)}


def folder_name(settings: Settings, wanted: dict[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps(wanted, sort_keys=True).encode()).hexdigest()
    return re.sub(r"[^\w.-]+", "_", f"{settings.data.name[:50]}-{settings.model.name}-{digest[:8]}")


def decide(
    folder: RunFolder, wanted: Mapping[str, Any], overwrite: bool
) -> Literal["keep", "resume", "train"]:
    """Raises a ValueError that names the differences, if the folder holds another run."""
    finished, unfinished = folder.finished(), folder.unfinished()
    if finished is not None and not overwrite and not _differences(finished, wanted):
        return "keep"
    if unfinished is not None and not _differences(unfinished.identity, wanted):
        return "resume"
    other = finished if finished is not None else unfinished and unfinished.identity
    if other and not overwrite:
        raise InputError(
            f"{folder.path} holds another run: {'; '.join(_differences(other, wanted))}. "
            "Choose another output, or set overwrite=true to replace it"
        )
    return "train"


def differing_keys(
    stored: Mapping[str, Any], wanted: Mapping[str, Any]
) -> dict[str, tuple[Any, Any]]:
    """Each key in which two identities differ, with its two values."""
    if _DATA not in stored:
        return {_DATA: (None, wanted[_DATA])}
    # A setting that an identity lacks is at its default. A hash that it lacks cannot be compared.
    defaults = {key: value for key, value, _ in walk(Settings())}
    there, here = {**defaults, **stored}, {**defaults, **wanted}
    shared = (key for key in {**wanted, **stored} if key in there and key in here)
    return {key: (there[key], here[key]) for key in shared if there[key] != here[key]}


def _differences(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> list[str]:
    if _DATA not in stored:
        return ["it was not made by training, or was changed since"]
    return [
        _CONTENTS.get(key) or f"{key} is {there} there and {here} here"
        for key, (there, here) in differing_keys(stored, wanted).items()
    ]
