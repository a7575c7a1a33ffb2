"""A run's identity, and what to do with a folder that already holds a run."""

import hashlib
import json
import logging
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from riemb.engines.tracing.programs import fingerprint
from riemb.errors import InputError, UserError
from riemb.recipes.losses import Objective, OwnLoss
from riemb.recipes.recipe import Recipe
from riemb.runs.folder import RunFolder
from riemb.runs.migration import FORMAT_2_READING, STOPPED
from riemb.runs.run_files import Run
from riemb.runs.settings import Settings, identity
from riemb.text.tokenizer import own_name

logger = logging.getLogger(__name__)

_DATA, _WARM_START = "data.content", "warm_start.content"
_SIMILARITY, _OBJECTIVE = "model.similarity.content", "model.objective.content"
_MANIFOLD = "manifold.content"
_CONTENTS = {
    _MANIFOLD: "the manifold's class differs",
    _DATA: "the data differs",
    _WARM_START: "the model of warm_start differs",
    _SIMILARITY: "the similarity's code differs",
    _OBJECTIVE: "the objective's code differs",
}


def function_hashes(recipe: Recipe) -> dict[str, str]:
    """What the user's own similarity and objective compute, so that an edit makes another run."""
    manifold, similarity = recipe.manifold(recipe.window), recipe.similarity
    # A user's own manifold may have the name of a built-in one.
    hashes = {_MANIFOLD: "built-in" if type(manifold).__module__.startswith("riemb.") else "own"}
    if similarity.is_own:
        hashes[_SIMILARITY] = "".join(
            fingerprint(similarity.of_gram, [(a, b)])
            if similarity.is_function_of_gram
            else fingerprint(similarity.pairwise, [(1, a + b, a), (1, a + b, b)], type(similarity))
            for a, b in recipe.gram_shapes
        )
    if isinstance(recipe.loss, OwnLoss):
        hashes[_OBJECTIVE] = _objective_hash(recipe.loss.objective, recipe.sampling.negatives)
    return hashes


def _objective_hash(objective: Objective, negatives: int) -> str:
    return fingerprint(objective, [(), (negatives,)])


def check_objective(run: Run, given: Objective) -> None:
    """Refuse a function that has neither the name nor the arithmetic of the run's objective."""
    stored = str(run.settings.get("model", {}).get("objective"))
    *module, name = re.split("[.:]", stored)
    if module and callable(given):
        if name == own_name(given).rpartition(".")[2]:
            return
        negatives = run.settings["train"]["negatives"]
        if run.identity.get(_OBJECTIVE) == _objective_hash(given, negatives):
            return
    shown = own_name(given) if callable(given) else repr(given)
    raise InputError(f"this model was trained with the objective {stored}, not with {shown}")


def run_identity(settings: Settings, corpus: str, warm_start: str | None) -> dict[str, Any]:
    """The content of the corpus and of any starting model, and the settings that shape a run."""
    return {_DATA: corpus, _WARM_START: warm_start, **identity(settings)}


def folder_name(settings: Settings, wanted: dict[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps(wanted, sort_keys=True).encode()).hexdigest()
    return re.sub(r"[^\w.-]+", "_", f"{settings.data.name[:50]}-{settings.model.name}-{digest[:8]}")


def default_folder(parent: Path, name: str, wanted: Mapping[str, Any]) -> Path:
    """The folder of this name, unless an earlier release keeps the same run under another hash."""
    if (parent / name).exists():
        return parent / name
    for path in sorted(parent.glob(f"{name[:-8]}{'?' * 8}/")):
        with suppress(UserError):
            folder = RunFolder(path)
            finished, unfinished = folder.finished(), folder.unfinished()
            stored = finished or (unfinished and unfinished.identity)
            if stored and not _differences(stored, wanted):
                return path
            if stored and not finished and folder.is_from_earlier_release():
                keys = _keys_of(folder, stored, wanted)
                logger.info("%s holds an unfinished run; %s may resume it", path, keys)
    return parent / name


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
        keys = _keys_of(folder, other, wanted)
        advice = f" To {'keep' if finished else 'resume'} that run, set {keys}." if keys else ""
        raise InputError(
            f"{folder.path} holds another run: {'; '.join(_differences(other, wanted))}.{advice} "
            "Choose another output, or set overwrite=true to replace it"
        )
    return "train"


def differing_keys(
    stored: Mapping[str, Any], wanted: Mapping[str, Any]
) -> dict[str, tuple[Any, Any]]:
    """Each key in which two identities differ, with its two values."""
    if _DATA not in stored:
        return {_DATA: (None, wanted[_DATA])}
    # A hash that only one of them has cannot be compared.
    shared = (key for key in wanted if key in stored)
    return {key: (stored[key], wanted[key]) for key in shared if stored[key] != wanted[key]}


def _differences(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> list[str]:
    if _DATA not in stored:
        return ["it was not made by training, or was changed since"]
    if STOPPED in stored:
        return [f"a callback stopped it after epoch {stored[STOPPED]}"]
    return [
        _CONTENTS.get(key) or f"{key} is {there} there and {here} here"
        for key, (there, here) in differing_keys(stored, wanted).items()
    ]


def _keys_of(folder: RunFolder, stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> str:
    """For a run of an earlier release, the keys that give back its settings and its defaults."""
    if _DATA not in stored or STOPPED in stored or not folder.is_from_earlier_release():
        return ""
    values = {key: there for key, (there, _) in differing_keys(stored, wanted).items()}
    if _DATA in values:
        values |= FORMAT_2_READING | {"data.beir": stored["model.densities"]}
    return " ".join(
        f"{key}={shlex.quote(value) if isinstance(value, str) else json.dumps(value)}"
        for key, value in values.items()
        if key not in _CONTENTS
    )
