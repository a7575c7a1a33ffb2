"""`riemb.evaluate`: runs a task on a model's documents, on public data sets or on a user's file."""

import logging
import os
import statistics
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from riemb.analysis import isotropy
from riemb.evaluation import (
    analogy,
    categorization,
    classification,
    clustering,
    contextual_similarity,
    sentiment,
    sts,
    word_similarity,
)
from riemb.evaluation.baselines import baseline_spaces, training_texts
from riemb.evaluation.spaces import Documents, PointSpace
from riemb.evaluation.splits import Scores
from riemb.model import Model
from riemb.settings import TaskSettings, check
from riemb.text.annotations import Annotations
from riemb.text.bags import Bags
from riemb.text.downloads import find_data_file
from riemb.text.lines import plain_name

logger = logging.getLogger(__name__)

# Each has DATA_SETS, and a score(model, path) that gives metrics by section; "" is the whole.
_WORD_TASKS: dict[str, ModuleType] = {
    "word_similarity": word_similarity,
    "analogy": analogy,
    "categorization": categorization,
    "contextual_similarity": contextual_similarity,
}
DOCUMENT_TASKS: dict[str, Callable[[Documents, TaskSettings], Scores]] = {
    "classification": classification.score,
    "clustering": clustering.score_k_means,
    "spectral_clustering": clustering.score_spectral,
    "sentiment": sentiment.score,
    "sts": sts.score_documents,
}
TASKS = [*_WORD_TASKS, *DOCUMENT_TASKS, "isotropy"]


def check_task(task: str) -> None:
    if task not in TASKS:
        raise ValueError(f"task must be one of {', '.join(TASKS)}; got {task!r}")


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
    check_task(task)
    known = list(vars(TaskSettings()))
    if unknown := options.keys() - known:
        raise ValueError(f"unknown option {min(unknown)!r}; there are {', '.join(known[1:])}")
    chosen = TaskSettings(**options)
    check(chosen)
    file = None if path is None else Path(path).expanduser()
    if file is not None and data is not None:
        raise ValueError("give the name of a data set or the path of a file, not both")
    if task in _WORD_TASKS:
        return _score_words(model, task, data, file)
    if task == "sts" and not (
        uses_documents(model, chosen) and data in (None, sts.BENCHMARK) and not file
    ):
        return _score_sentences(model, chosen, data, file)
    if task != "sts" and (data is not None or file is not None):
        raise ValueError(f"{task} scores the model's own tables, and takes no data")
    if task == "isotropy":
        return {"words": isotropy.measure(model.vectors)}
    name = model.settings.get("data", {}).get("name", "documents")
    return {name + suffix: scores for suffix, scores in score_documents(model, task, chosen)}


def uses_documents(model: Model, options: TaskSettings) -> bool:
    """Whether `sts` scores the model's own documents."""
    return sts.was_trained_on_benchmark(model) and options.encoder in ("auto", "documents")


def score_documents(
    model: Model, task: str, options: TaskSettings, texts: Bags | None = None
) -> Iterator[tuple[str, Scores]]:
    """The model's scores under "", then each baseline's under "/NAME"."""
    if model.documents is None or (model.document_labels is None and task != "sts"):
        raise ValueError(f"{task} needs a model trained with labelled documents")
    annotations = Annotations(None, model.document_labels, model.document_splits)
    space = PointSpace(model.documents.manifold, model.geometry.similarity, model.documents.points)
    documents = Documents(
        space, annotations, model.document_lengths.cpu().numpy(), model.settings.get("seed", 0)
    )
    yield "", DOCUMENT_TASKS[task](documents, options)
    if options.baselines:
        for name, other in baseline_spaces(model, texts or training_texts(model)):
            yield f"/{name}", DOCUMENT_TASKS[task](documents._replace(space=other), options)


def _score_words(model: Model, task: str, data: str | None, file: Path | None) -> dict[str, Scores]:
    offered = _WORD_TASKS[task].DATA_SETS
    if file is not None:
        paths = {plain_name(file).stem: file}
    else:
        paths = _available(task, list(offered), data, lambda name: find_data_file(offered[name]))
    return {
        f"{name}/{section}" if section else name: scores
        for name, path in paths.items()
        for section, scores in _WORD_TASKS[task].score(model, path).items()
    }


def _score_sentences(
    model: Model, options: TaskSettings, data: str | None, file: Path | None
) -> dict[str, Scores]:
    if file is not None:
        groups = {"": list(sts.read_file(file))}
    else:
        groups = _available("sts", sts.DATA_SETS, data, lambda name: list(sts.read_sets(name)))
    results = {
        name: sts.score_encoder(model, pairs, options)
        for sets in groups.values()
        for name, pairs in sets
    }
    if groups.keys() >= set(sts.DATA_SETS[1:]):
        yearly = [scores for name, scores in results.items() if not name.startswith(sts.BENCHMARK)]
        results["sts12-16/mean"] = {
            key: (statistics.fmean if key == "pearson" else sum)([scores[key] for scores in yearly])
            for key in yearly[0]
        }
    return results


def _available(
    task: str, offered: Sequence[str], data: str | None, find: Callable[[str], Any]
) -> dict[str, Any]:
    """The data set that was asked for, or all that can be had."""
    if data is not None and data not in offered:
        raise ValueError(
            f"{task} has the data sets {', '.join(offered)}, not {data!r}; a file of your own goes "
            "in data.path"
        )
    found, missing = {}, {}
    for name in [data] if data else offered:
        try:
            found[name] = find(name)
        except FileNotFoundError as error:
            missing[name] = error
    if not found:
        raise next(iter(missing.values()))
    for name, reason in missing.items():
        logger.warning("Leaving out %s: %s", name, reason)
    return found
