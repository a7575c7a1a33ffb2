"""Score a model on its documents, on a task's public data sets, or on a file of your own.

  riemb evaluate checkpoint=runs/mine task=word_similarity data=men vectors=sum
  riemb evaluate checkpoint=runs/mine task=analogy data.path=questions.txt
  riemb evaluate checkpoint=runs/mine task=clustering baselines=true
  riemb evaluate checkpoint=glove.txt task=sts encoder=sif
  riemb evaluate checkpoint=runs/grid task=clustering      every cell, which keeps its scores
  riemb evaluate checkpoint=runs/papers task=retrieval data=scifact baselines=true
  riemb evaluate task=retrieval run=theirs.trec judgments=qrels.txt

For words: word_similarity, analogy, categorization, contextual_similarity, entailment,
sense_induction, isotropy.
For documents and sentences: retrieval, probe, classification, clustering, spectral_clustering,
sentiment, sts.
For edges: reconstruction, link_prediction.
"""

import json
import logging
import math
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import riemb
from riemb.cli.arguments import parse
from riemb.cli.printing import print_scores
from riemb.cli.query import Query
from riemb.config.inputs import file_options
from riemb.config.settings import ReadingSettings, TaskSettings
from riemb.errors import InputError, UserError
from riemb.io.settings import one_of, setting
from riemb.text.fields import FileOptions

logger = logging.getLogger(__name__)


@dataclass
class Data(ReadingSettings):
    name: str | None = setting(None, "one of the task's data sets, as data=NAME; null: all")
    path: str | None = setting(None, "a file of your own, or the model's texts if they have moved")


@dataclass
class Task(TaskSettings):
    name: str = setting("word_similarity", "chosen with task=NAME")


@dataclass
class Evaluate(Query):
    task: Task = field(default_factory=Task)
    data: Data = field(default_factory=Data)
    format: str = setting("table", "how to print", one_of("table", "json"))
    output: str | None = setting(None, "isotropy's image; null: CHECKPOINT-isotropy.png, here")


def run(arguments: list[str]) -> None:
    query = parse(Evaluate, arguments, __doc__)
    folder = Path(query.checkpoint or "").expanduser()
    if query.checkpoint and folder.is_dir() and next(folder.glob("*/**/model.json"), None):
        _evaluate_grid(query, folder)
        return
    task = query.task.name
    texts, path, reading = _meaning_of_data(query)
    is_run = query.task.run is not None and not query.checkpoint
    model: Any = None if is_run else query.open(texts)
    if query.output is not None and task != "isotropy":
        raise InputError(
            "output names the image of task=isotropy; for scores, redirect format=json"
        )
    options = asdict(query.task) | vars(reading)
    results = riemb.evaluate(model, task, query.data.name, path=path, **options)
    if all(scores.get("covered") == 0 for scores in results.values()):
        raise InputError(f"the model's vocabulary covers nothing in {', '.join(results)}")
    if query.format == "json":
        valid = {
            name: {key: None if math.isnan(value) else value for key, value in scores.items()}
            for name, scores in results.items()
        }
        print(json.dumps(valid, indent=2))
    else:
        print_scores("data", results)
    if task == "isotropy":
        from riemb.sweeps.figures import draw_isotropy

        image = Path(
            query.output or f"{Path(query.checkpoint or '').resolve().name}-isotropy.png"
        ).expanduser()
        words = query.load(stored=model) if isinstance(model, riemb.Index) else model
        draw_isotropy(words.vectors, words.vocabulary.counts, image)
        logger.info("The spectrum and the top two components are drawn in %s", image)


def _meaning_of_data(query: Evaluate) -> tuple[Data | None, Path | None, FileOptions]:
    """Where the model's own texts are, the file to score it on, and how to read queries."""
    from riemb.evaluation.tasks import TASKS

    data, task = query.data, query.task
    if task.queries:
        return Data(data.path), None, file_options(data)
    if all(name in TASKS and TASKS[name].needs_labels for name in task.name.split("+")):
        return data, None, FileOptions()
    return None, Path(data.path).expanduser() if data.path else None, file_options(data)


def _evaluate_grid(query: Evaluate, folder: Path) -> None:
    """Score each run in a sweep's folder, and store the scores there for `riemb report`."""
    from riemb.evaluation.scoring import store_scores
    from riemb.store.folder import claim
    from riemb.store.run_files import finite_scores
    from riemb.sweeps.grids import finished_runs

    if query.vectors != "words" or query.limit or query.output:
        raise InputError(
            "a grid stores each run's own scores, so it takes no vectors, limit or output"
        )
    texts, file, reading = _meaning_of_data(query)
    results, failures = {}, 0
    for path in finished_runs(folder):
        name = path.relative_to(folder).as_posix()
        try:
            with claim(path) as claimed:
                model = replace(query, checkpoint=str(path)).load(texts)
                store_scores(
                    model, claimed, query.task, data=query.data.name, file=file, reading=reading
                )
        except UserError as error:
            logger.warning("%s: %s", name, error)
            failures += 1
            continue
        for key, scores in model.metrics.items():
            if {"auto", key.split("/")[0]} & set(query.task.name.split("+")):
                results[f"{name} {key}"] = scores
    if query.format == "json":
        print(json.dumps(finite_scores(results), indent=2))
    elif results:
        print_scores("run", results)
    if failures:
        raise InputError(f"{failures} of the runs in {folder} could not be scored")
