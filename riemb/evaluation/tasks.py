"""The tasks by name, and `riemb.evaluate`."""

import os
from pathlib import Path
from typing import Any

from riemb.config.settings import TaskSettings, check
from riemb.errors import InputError
from riemb.evaluation import (
    analogy,
    categorization,
    classification,
    clustering,
    contextual_similarity,
    edges,
    entailment,
    probe,
    retrieval,
    sense_induction,
    sentiment,
    sts,
    word_similarity,
)
from riemb.evaluation.task import Request, Scores, Task
from riemb.evaluation.word_task import Isotropy
from riemb.model import Model
from riemb.search.index import Index
from riemb.text.fields import FileOptions

TASKS: dict[str, Task] = {
    "word_similarity": word_similarity.TASK,
    "analogy": analogy.TASK,
    "entailment": entailment.TASK,
    "sense_induction": sense_induction.TASK,
    "categorization": categorization.TASK,
    "contextual_similarity": contextual_similarity.TASK,
    "classification": classification.TASK,
    "clustering": clustering.K_MEANS,
    "spectral_clustering": clustering.SPECTRAL,
    "sentiment": sentiment.TASK,
    "probe": probe.TASK,
    "retrieval": retrieval.Retrieval(),
    "sts": sts.SentenceSimilarity(),
    "reconstruction": edges.Reconstruction(),
    "link_prediction": edges.LinkPrediction(),
    "isotropy": Isotropy(),
}


def find_task(name: str) -> Task:
    if name not in TASKS:
        raise InputError(f"task must be one of {', '.join(TASKS)}; got {name!r}")
    return TASKS[name]


def evaluate(
    model: Model | Index | None,
    task: str,
    data: str | None = None,
    *,
    path: str | os.PathLike[str] | None = None,
    **options: Any,
) -> dict[str, Scores]:
    """`{data set: {metric: value}}` for all the task's data sets, one of them, or a file.

    Word tasks leave out what the vocabulary does not cover, and report `covered` and `total`.
    A score is NaN where too little is covered. `options` are the command line's `task.` keys and,
    for retrieval's file of queries, its `data.` keys. With `run`, retrieval scores a TREC run
    in place of a model.
    """
    found, known = find_task(task), [*vars(TaskSettings()), *vars(FileOptions())]
    if unknown := options.keys() - known:
        raise InputError(f"unknown option {min(unknown)!r}; there are {', '.join(known[1:])}")
    for key, value in options.items():
        options[key] = str(value) if key.endswith("_column") and value is not None else value
    reading = FileOptions(**{key: options.pop(key) for key in vars(FileOptions()).keys() & options})
    if reading != FileOptions() and task != "retrieval":
        raise InputError(f"the keys for reading a file apply to retrieval's queries, not to {task}")
    chosen = TaskSettings(**options)
    check(chosen)
    file = None if path is None else Path(path).expanduser()
    if file is not None and data is not None:
        raise InputError("give the name of a data set or the path of a file, not both")
    if chosen.run is not None:
        if model is not None or task != "retrieval":
            raise InputError("a TREC run is scored by the retrieval task, and in place of a model")
        return retrieval.score_run(chosen, data, file)
    if model is None:
        raise InputError("give a model to score")
    scored: Any = model.to_model() if isinstance(model, Index) and task != "retrieval" else model
    results = found.scores(scored, Request(task, chosen, data, file, reading=reading))
    return {name: dict(scores) for name, scores in results.items()}
