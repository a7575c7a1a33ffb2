"""What every task is: what it needs, whether it runs unasked, and its scores."""

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from riemb.config.settings import TaskSettings
from riemb.errors import InputError
from riemb.model import Model
from riemb.text.bags import Bags
from riemb.text.fields import FileOptions

logger = logging.getLogger(__name__)

Scores = dict[str, float]
SAMPLED = "sampled"  # among the scores of a sample: its number of documents


class Predictions(NamedTuple):
    """What a model said of each test item, so that two models can be compared item by item."""

    statistics: dict[str, str]  # for each score, how `sweeps/resampling.py` computes it
    items: list[int]  # the rows of documents, or the places of pairs or queries in their file
    truth: list[Any]
    predicted: list[Any]


class ItemScores(Scores):
    """Scores, with the predictions that they sum up."""

    def __init__(self, scores: Scores, *predictions: Predictions) -> None:
        super().__init__(scores)
        self.predictions = predictions

    @classmethod
    def of_labels(
        cls, scores: Scores, rows: list[int], truth: list[Any], predicted: list[Any]
    ) -> "ItemScores":
        statistics = {name: name for name in scores if name != SAMPLED}
        return cls(scores, Predictions(statistics, rows, truth, predicted))


def predictions_of(scores: Scores) -> tuple[Predictions, ...]:
    return scores.predictions if isinstance(scores, ItemScores) else ()


class Request(NamedTuple):
    task: str
    options: TaskSettings
    data: str | None = None  # one of the task's data sets
    file: Path | None = None  # or a file of the user's
    texts: Bags | None = None  # the model's documents, if they are at hand
    budget: float = math.inf  # multiply-adds; a task that would need more scores a sample
    reading: FileOptions = FileOptions()  # of a file of queries


class Task(ABC):
    needs_labels = False  # that is, a model with labelled documents
    has_baselines = False
    learns = False  # from a training split
    options: tuple[str, ...] = ()  # the `task.` keys that its scores depend on

    def runs_unasked(self, model: Model) -> bool:
        """Whether a training run that names no task ends with this one."""
        return False

    @abstractmethod
    def scores(self, model: Model, request: Request) -> dict[str, Scores]:
        """The scores on each data set."""

    def files(self, model: Model, request: Request) -> list[Path]:
        """The benchmark files that its scores depend on."""
        return []

    def stored_scores(self, model: Model, request: Request) -> Iterator[tuple[str, Scores]]:
        """The entries of `metrics.json`: by default, one figure for each data set."""
        flat: Scores = {}
        predictions = []
        for name, scores in self.scores(model, request).items():
            figures = {key: scores[key] for key in scores if key not in ("covered", "total")}
            stored = {key: name if len(figures) == 1 else f"{name}/{key}" for key in figures}
            flat |= {stored[key]: value for key, value in figures.items()}
            for own in predictions_of(scores):
                statistics = {stored[key]: kind for key, kind in own.statistics.items()}
                predictions.append(own._replace(statistics=statistics))
        yield request.task, ItemScores(flat, *predictions)


def refuse_data(request: Request) -> None:
    if request.data is not None or request.file is not None:
        raise InputError(f"{request.task} scores the model's own tables, and takes no data")


def available(
    request: Request, offered: Sequence[str], find: Callable[[str], Any]
) -> dict[str, Any]:
    """The data set that was asked for, or all that can be had."""
    if request.data is not None and request.data not in offered:
        raise InputError(
            f"{request.task} has the data sets {', '.join(offered)}, not {request.data!r}; a file "
            "of your own goes in data.path"
        )
    found, missing = {}, {}
    for name in [request.data] if request.data else offered:
        try:
            found[name] = find(name)
        except FileNotFoundError as error:
            missing[name] = error
    if not found:
        raise next(iter(missing.values()))
    for name, reason in missing.items():
        logger.warning("Leaving out %s: %s", name, reason)
    return found
