"""The scores that end a training run, as `metrics.json` holds them: `{task: {metric: value}}`."""

import logging
from collections.abc import Iterator
from dataclasses import asdict

from riemb.evaluation import sts
from riemb.evaluation.baselines import TF_IDF
from riemb.evaluation.splits import Scores
from riemb.evaluation.tasks import (
    DOCUMENT_TASKS,
    check_task,
    evaluate,
    score_documents,
    uses_documents,
)
from riemb.model import Model
from riemb.settings import Settings, TaskSettings
from riemb.text.annotations import Annotations
from riemb.text.bags import Bags

logger = logging.getLogger(__name__)

# Beyond these numbers of documents a task is too slow or too large to run unasked.
_MOST_UNASKED = {"classification": 200_000, "clustering": 200_000, "sentiment": 10_000}
_MOST_UNASKED_CLUSTERS = 100


def named_tasks(options: TaskSettings) -> list[str]:
    """The tasks of `task=A+B`; none for `auto`."""
    tasks = [] if options.name == "auto" else options.name.split("+")
    for task in tasks:
        check_task(task)
    return tasks


def check_tasks(settings: Settings, annotations: Annotations) -> None:
    """Refuse, before any training, a task that was named and that the run cannot have."""
    for task in named_tasks(settings.task) if settings.evaluate else []:
        if (
            task in DOCUMENT_TASKS
            and task != "sts"
            and not (settings.model.with_documents and annotations.labels)
        ):
            raise ValueError(f"task={task} needs labelled data and model.with_documents=true")


def missing_scores(
    model: Model, options: TaskSettings, texts: Bags
) -> Iterator[tuple[str, Scores]]:
    """Scores for the tasks that were named, or that the data allows, unless the model has them."""
    named = named_tasks(options)
    for task in named or _allowed_tasks(model):
        of_documents = task in DOCUMENT_TASKS and (task != "sts" or uses_documents(model, options))
        if task in model.metrics and not (
            of_documents and options.baselines and f"{task}/{TF_IDF}" not in model.metrics
        ):
            continue
        try:
            if of_documents:
                yield from (
                    (task + suffix, scores)
                    for suffix, scores in score_documents(model, task, options, texts)
                )
            else:
                yield task, _flatten(evaluate(model, task, **asdict(options)))
        except (ValueError, MemoryError) as reason:
            if named:
                raise ValueError(
                    f"the model is trained, but {task} cannot be scored: {reason}"
                ) from None
            logger.warning("%s is not scored: %s", task, reason)


def _allowed_tasks(model: Model) -> list[str]:
    if sts.was_trained_on_benchmark(model):
        return ["sts"]
    if model.documents is None or model.document_labels is None:
        return []
    classes = len(set(model.document_labels) - {None})
    tasks = ["classification"]
    tasks += ["clustering"] * (2 <= classes <= _MOST_UNASKED_CLUSTERS) + ["sentiment"] * (
        classes == 2
    )
    if large := [task for task in tasks if len(model.documents) > _MOST_UNASKED[task]]:
        logger.info(
            "With this many documents, %s must be asked for with task=", " and ".join(large)
        )
    return [task for task in tasks if task not in large]


def _flatten(results: dict[str, Scores]) -> Scores:
    """One figure for each data set; where a set has several, they keep their names."""
    flat: Scores = {}
    for name, scores in results.items():
        figures = {key: value for key, value in scores.items() if key not in ("covered", "total")}
        flat |= {
            name if len(figures) == 1 else f"{name}/{key}": value for key, value in figures.items()
        }
    return flat
