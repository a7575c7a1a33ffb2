"""Keeps a model's stored scores up to date.

Beside each task's scores lies a signature of the options and the files that gave them. Scores whose
signature is not the present one are dropped and made again.
"""

import hashlib
import json
import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from riemb.config.settings import TaskSettings
from riemb.errors import InputError, UserError
from riemb.evaluation.splits import choose_split
from riemb.evaluation.task import SAMPLED, Request, Scores, predictions_of
from riemb.evaluation.tasks import TASKS, find_task
from riemb.model import Model
from riemb.runtime.devices import using_threads
from riemb.store.folder import RunFolder
from riemb.store.run_files import finite_scores
from riemb.text.bags import Bags
from riemb.text.corpus import Corpus
from riemb.text.fields import FileOptions
from riemb.text.source import content_key
from riemb.training.plan import default_epochs

logger = logging.getLogger(__name__)

# The multiply-adds of an unasked task: about two seconds, or a third of a usual training.
_LEAST_BUDGET, _BUDGET_PER_TOKEN = 1e11, 2000


def check_tasks(options: TaskSettings, documents: Corpus | None) -> None:
    """Refuse, before any training, a task that was named and that the run cannot have."""
    for name in named_tasks(options):
        task = find_task(name)
        if not task.needs_labels:
            continue
        if documents is None or documents.annotations.labels is None:
            raise InputError(f"task={name} needs labelled data and model.with_documents=true")
        try:
            if task.learns:
                choose_split(documents.annotations, documents.lengths, seed=0)
        except InputError as reason:
            raise InputError(f"task={name} cannot be scored: {reason}") from None


def named_tasks(options: TaskSettings) -> list[str]:
    """The tasks of `task=A+B`; none for `auto`."""
    return [] if options.name == "auto" else options.name.split("+")


def store_scores(
    model: Model, folder: RunFolder | None, options: TaskSettings, **where: Any
) -> None:
    """Update the scores of a model, and of the folder that holds it."""
    signatures = folder.signatures() if folder else {}
    for found in update_scores(model, options, signatures, **where):
        if folder is not None:
            predictions = {
                entry: [own._asdict() for own in predictions_of(scores)]
                for entry, scores in found.items()
                if not entry.endswith("/validation")
            }
            folder.replace_metrics(model.metrics, signatures, predictions)


def update_scores(
    model: Model,
    options: TaskSettings,
    signatures: dict[str, str],
    texts: Bags | None = None,
    data: str | None = None,
    file: Path | None = None,
    reading: FileOptions = FileOptions(),  # noqa: B008
    threads: int | None = None,
) -> Iterator[dict[str, Scores]]:
    """Score the tasks that were named, or else those that run unasked.

    The model's metrics and the signatures change in place. Each task's new entries are yielded.
    """
    named = named_tasks(options)
    for name in named or [name for name, task in TASKS.items() if task.runs_unasked(model)]:
        budget = math.inf if named else _budget(model)
        request = Request(name, options, data, file, texts, budget, reading)
        try:
            if _is_current(model, request, signatures):
                continue
            with _limited(threads):
                found = dict(find_task(name).stored_scores(model, request))
        except (UserError, MemoryError) as reason:
            if named:
                message = f"the model is trained, but {name} cannot be scored: {reason}"
                raise InputError(message) from None
            logger.warning("%s is not scored: %s", name, reason)
            if not _entries(model, name):
                continue
            found = {}
        for key in _entries(model, name).keys() - found.keys():
            del model.metrics[key]
        if any(SAMPLED in scores for scores in found.values()):
            logger.info("%s is scored on a sample, to save time; task=%s scores all", name, name)
        model.metrics.update({entry: dict(scores) for entry, scores in found.items()})
        signatures[name] = _signature(model, request) if found else ""
        yield found


@contextmanager
def _limited(threads: int | None) -> Iterator[None]:
    """For torch, BLAS and OpenMP. Only the libraries that are loaded can be limited."""
    import sklearn  # noqa: F401
    from threadpoolctl import threadpool_limits

    with using_threads(threads), threadpool_limits(threads):
        yield


def _budget(model: Model) -> float:
    """It goes by the corpus alone, so that all runs on it are scored on the same sample."""
    tokens = 2 ** round(math.log2(max(1, model.vocabulary.counts.sum())))
    return max(_LEAST_BUDGET, _BUDGET_PER_TOKEN * tokens * default_epochs(tokens))


def _is_current(model: Model, request: Request, signatures: dict[str, str]) -> bool:
    entries = _entries(model, request.task)
    if request.budget == math.inf and any(SAMPLED in scores for scores in entries.values()):
        return False
    has_baselines = any(key.partition("/")[2] not in ("", "validation") for key in entries)
    lacks_baselines = request.options.baselines and find_task(request.task).has_baselines
    if not entries or (lacks_baselines and not has_baselines):
        return False
    return signatures.get(request.task) == _signature(model, request)


def _entries(model: Model, task: str) -> dict[str, Scores]:
    return {key: scores for key, scores in model.metrics.items() if key.split("/")[0] == task}


def _signature(model: Model, request: Request) -> str:
    task = find_task(request.task)
    options = [getattr(request.options, name) for name in task.options]
    if request.reading != FileOptions():
        options.append(request.reading)
    # With the scores in it, a signature cannot vouch for others that were written without it.
    scores = json.dumps(finite_scores(_entries(model, request.task)), sort_keys=True)
    key = content_key(task.files(model, request), options, request.data, scores)
    return hashlib.sha256(key.encode()).hexdigest()[:16]
