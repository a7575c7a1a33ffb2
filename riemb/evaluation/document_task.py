"""Tasks that score a model's own documents, and then the baselines of the same documents."""

import logging
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, replace
from typing import Any

from riemb.config.settings import TaskSettings
from riemb.errors import InputError
from riemb.evaluation.baselines import baseline_spaces, training_texts
from riemb.evaluation.spaces import Documents, PointSpace
from riemb.evaluation.splits import for_validation
from riemb.evaluation.task import Request, Scores, Task, refuse_data
from riemb.model import Model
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
    options: tuple[str, ...] = ("repeats", "validation")
    learns: bool = True  # from a training split
    has_baselines = True

    def runs_unasked(self, model: Model) -> bool:
        if model.documents is None or model.document_labels is None:
            return False
        lists = {tuple(as_list(label)) for label in model.document_labels}
        if any(len(labels) > 1 for labels in lists) != self.takes_label_lists:
            return False
        if len({label for labels in lists for label in labels}) not in self.unasked_labels:
            return False
        if len(model.documents) > self.most_unasked:
            logger.info("With this many documents, %s must be asked for with task=", self.name)
        return len(model.documents) <= self.most_unasked

    def scores(self, model: Model, request: Request) -> dict[str, Scores]:
        refuse_data(request)
        name = model.data.name
        return {name + suffix: scores for suffix, scores in self._by_space(model, request)}

    def stored_scores(self, model: Model, request: Request) -> Iterator[tuple[str, Scores]]:
        refuse_data(request)
        return ((self.name + suffix, scores) for suffix, scores in self._by_space(model, request))

    def _on_validation(self, documents: Documents) -> Documents:
        """A task that learns nothing from labels sees the validation documents alone."""
        if self.learns:
            return documents
        notes = documents.annotations
        pairs = zip(notes.labels or (), notes.splits or (), strict=True)
        labels = [label if split == "test" else None for label, split in pairs]
        return documents._replace(annotations=replace(notes, labels=labels))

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
        """The model's scores under "" and "/validation", then each baseline's under "/NAME"."""
        if model.documents is None or (self.needs_labels and model.document_labels is None):
            raise InputError(f"{self.name} needs a model trained with labelled documents")
        table = model.documents
        documents = Documents(
            PointSpace(table.manifold, model.geometry.of_documents, table.points),
            Annotations(None, self._labels(model), model.document_splits),
            model.document_lengths.cpu().numpy(),
            model.settings.seed,
            request.budget,
        )
        yield "", self.score(documents, request.options)
        if held_out := for_validation(documents, request.options.validation):
            try:
                yield "/validation", self.score(self._on_validation(held_out), request.options)
            except InputError as reason:
                logger.warning("%s is not scored on the validation split: %s", self.name, reason)
        if request.options.baselines:
            for name, other in baseline_spaces(model, request.texts or training_texts(model)):
                yield f"/{name}", self.score(documents._replace(space=other), request.options)
