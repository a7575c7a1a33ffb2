"""The tasks by name: `riemb.evaluate`, and the scores that end a training run."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from riemb.errors import InputError, UserError
from riemb.evaluation import (
    analogy,
    categorization,
    classification,
    clustering,
    contextual_similarity,
    probe,
    retrieval,
    sentiment,
    sts,
    word_similarity,
)
from riemb.evaluation.task import Request, Scores, Task
from riemb.evaluation.word_task import Isotropy
from riemb.model import Model
from riemb.runs.settings import TaskSettings, check
from riemb.text.bags import Bags

logger = logging.getLogger(__name__)

TASKS: dict[str, Task] = {
    "word_similarity": word_similarity.TASK,
    "analogy": analogy.TASK,
    "categorization": categorization.TASK,
    "contextual_similarity": contextual_similarity.TASK,
    "classification": classification.TASK,
    "clustering": clustering.K_MEANS,
    "spectral_clustering": clustering.SPECTRAL,
    "sentiment": sentiment.TASK,
    "probe": probe.TASK,
    "retrieval": retrieval.Retrieval(),
    "sts": sts.SentenceSimilarity(),
    "isotropy": Isotropy(),
}


def find_task(name: str) -> Task:
    if name not in TASKS:
        raise InputError(f"task must be one of {', '.join(TASKS)}; got {name!r}")
    return TASKS[name]


def evaluate(
    model: Model,
    task: str,
    data: str | None = None,
    *,
    path: str | os.PathLike[str] | None = None,
    **options: Any,
) -> dict[str, Scores]:
    """`{data set: {metric: value}}` for all the task's data sets, one of them, or a file.

    Word tasks leave out what the vocabulary does not cover, and report `covered` and `total`.
    A score is NaN where too little is covered. `options` are the command line's `task.` keys.
    """
    found, known = find_task(task), list(vars(TaskSettings()))
    if unknown := options.keys() - known:
        raise InputError(f"unknown option {min(unknown)!r}; there are {', '.join(known[1:])}")
    if isinstance(options.get("score_column"), int):
        options["score_column"] = str(options["score_column"])
    chosen = TaskSettings(**options)
    check(chosen)
    file = None if path is None else Path(path).expanduser()
    if file is not None and data is not None:
        raise InputError("give the name of a data set or the path of a file, not both")
    return found.scores(model, Request(task, chosen, data, file))


def check_tasks(options: TaskSettings, has_labelled_documents: bool) -> None:
    """Refuse, before any training, a task that was named and that the run cannot have."""
    for name in _named(options):
        if find_task(name).needs_labels and not has_labelled_documents:
            raise InputError(f"task={name} needs labelled data and model.with_documents=true")


def missing_scores(
    model: Model, options: TaskSettings, texts: Bags
) -> Iterator[tuple[str, Scores]]:
    """Entries for `metrics.json`: of the tasks that were named, or else those that run unasked."""
    named = _named(options)
    for name in named or [name for name, task in TASKS.items() if task.runs_unasked(model)]:
        try:
            yield from TASKS[name].missing_metrics(model, Request(name, options, texts=texts))
        except (UserError, MemoryError) as reason:
            if named:
                message = f"the model is trained, but {name} cannot be scored: {reason}"
                raise InputError(message) from None
            logger.warning("%s is not scored: %s", name, reason)


def _named(options: TaskSettings) -> list[str]:
    """The tasks of `task=A+B`; none for `auto`."""
    return [] if options.name == "auto" else options.name.split("+")
