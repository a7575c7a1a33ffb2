"""Tasks that score a model's own documents, and then the baselines of the same documents."""

import logging
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from typing import Any

from riemb.errors import InputError
from riemb.evaluation.baselines import TF_IDF, baseline_spaces, training_texts
from riemb.evaluation.spaces import Documents, PointSpace
from riemb.evaluation.task import Request, Scores, Task, refuse_data
from riemb.model import Model
from riemb.runs.settings import TaskSettings
from riemb.text.annotations import Annotations
from riemb.text.labels import as_list

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class DocumentTask(Task):
    name: str
    score: Callable[[Documents, TaskSettings], Scores]
    # It runs unasked with these numbers of distinct labels, on up to so many documents.
    unasked_labels: Container[int] = ()
    most_unasked: int = 0
    needs_labels: bool = True
    takes_label_lists: bool = False  # and then it runs unasked on those alone

    def runs_unasked(self, model: Model) -> bool:
        if model.documents is None or model.document_labels is None:
            return False
        lists = [as_list(label) for label in model.document_labels]
        if any(len(labels) > 1 for labels in lists) != self.takes_label_lists:
            return False
        if len({label for labels in lists for label in labels}) not in self.unasked_labels:
            return False
        if len(model.documents) > self.most_unasked:
            logger.info("With this many documents, %s must be asked for with task=", self.name)
        return len(model.documents) <= self.most_unasked

    def scores(self, model: Model, request: Request) -> dict[str, Scores]:
        refuse_data(request)
        name = model.settings.get("data", {}).get("name", "documents")
        return {name + suffix: scores for suffix, scores in self._by_space(model, request)}

    def missing_metrics(self, model: Model, request: Request) -> Iterator[tuple[str, Scores]]:
        wanted = {self.name, f"{self.name}/{TF_IDF}"} if request.options.baselines else {self.name}
        if not wanted <= model.metrics.keys():
            yield from ((self.name + suffix, s) for suffix, s in self._by_space(model, request))

    def _labels(self, model: Model) -> list[Any] | None:
        if self.takes_label_lists or model.document_labels is None:
            return model.document_labels
        lists = [as_list(label) for label in model.document_labels]
        if any(len(labels) > 1 for labels in lists):
            raise InputError(
                f"{self.name} needs one label for each document; task=probe takes several"
            )
        return [labels[0] if labels else None for labels in lists]

    def _by_space(self, model: Model, request: Request) -> Iterator[tuple[str, Scores]]:
        """The model's scores under "", then each baseline's under "/NAME"."""
        if model.documents is None or (self.needs_labels and model.document_labels is None):
            raise InputError(f"{self.name} needs a model trained with labelled documents")
        documents = Documents(
            PointSpace(
                model.documents.manifold, model.geometry.of_documents, model.documents.points
            ),
            Annotations(None, self._labels(model), model.document_splits),
            model.document_lengths.cpu().numpy(),
            model.settings.get("seed", 0),
        )
        yield "", self.score(documents, request.options)
        if request.options.baselines:
            for name, other in baseline_spaces(model, request.texts or training_texts(model)):
                yield f"/{name}", self.score(documents._replace(space=other), request.options)
