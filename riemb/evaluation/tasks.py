"""`riemb.evaluate`: runs a task on its public data sets, or on a user's file."""

import os
from pathlib import Path
from types import ModuleType

from riemb.evaluation import analogy, categorization, contextual_similarity, word_similarity
from riemb.evaluation.classification import choose_split, classify
from riemb.model import Model
from riemb.text.annotations import Annotations
from riemb.text.datasets import find_data_file
from riemb.text.lines import plain_name

# Each has DATA_SETS, and a score(model, path) that gives metrics by section; "" is the whole.
_WORD_TASKS: dict[str, ModuleType] = {
    "word_similarity": word_similarity,
    "analogy": analogy,
    "categorization": categorization,
    "contextual_similarity": contextual_similarity,
}


def evaluate(
    model: Model,
    task: str,
    data: str | None = None,
    *,
    path: str | os.PathLike[str] | None = None,
) -> dict[str, dict[str, float]]:
    """`{data set: {metric: value}}` for all the task's data sets, one of them, or a file.

    Word tasks leave out what the vocabulary does not cover, and report `covered` and `total`.
    A score is NaN where too little is covered.
    """
    if task == "classification":
        if data is not None or path is not None:
            raise ValueError("classification scores the model's own documents, and takes no data")
        return _classification(model)
    if task not in _WORD_TASKS:
        raise ValueError(
            f"task must be one of {', '.join(_WORD_TASKS)}, classification; got {task!r}"
        )
    offered = _WORD_TASKS[task].DATA_SETS
    if path is not None:
        if data is not None:
            raise ValueError("give the name of a data set or the path of a file, not both")
        paths = {plain_name(Path(path)).stem: Path(path).expanduser()}
    elif data is None or data in offered:
        paths = {name: find_data_file(offered[name]) for name in ([data] if data else offered)}
    else:
        raise ValueError(
            f"{task} has the data sets {', '.join(offered)}, not {data!r}; a file of your own goes "
            "in data.path"
        )
    return {
        f"{name}/{section}" if section else name: scores
        for name, file in paths.items()
        for section, scores in _WORD_TASKS[task].score(model, file).items()
    }


def _classification(model: Model) -> dict[str, dict[str, float]]:
    if model.documents is None or model.document_labels is None:
        raise ValueError("classification needs a model trained with labelled documents")
    annotations = Annotations(None, model.document_labels, model.document_splits)
    split = choose_split(annotations, model.document_lengths.cpu().numpy(), model.settings["seed"])
    scores = classify(
        model.geometry.similarity, model.documents.points, model.document_labels, split
    )
    return {model.settings["data"]["name"]: scores}
