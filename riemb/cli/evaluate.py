"""Score a model on its documents, on a task's public data sets, or on a file of your own.

  riemb evaluate checkpoint=runs/mine task=word_similarity data=men vectors=sum
  riemb evaluate checkpoint=runs/mine task=analogy data.path=questions.txt
  riemb evaluate checkpoint=runs/mine task=clustering baselines=true
  riemb evaluate checkpoint=glove.txt task=sts encoder=sif
  riemb evaluate checkpoint=runs/papers task=retrieval data=scifact baselines=true

For words: word_similarity, analogy, categorization, contextual_similarity, isotropy.
For documents and sentences: retrieval, probe, classification, clustering, spectral_clustering,
sentiment, sts.
"""

import json
import logging
import math
from dataclasses import asdict, dataclass, field
from pathlib import Path

import riemb
from riemb.cli.arguments import parse
from riemb.cli.printing import print_scores
from riemb.cli.query import Query
from riemb.errors import InputError
from riemb.runs.settings import TaskSettings, one_of, setting

logger = logging.getLogger(__name__)


@dataclass
class Data:
    name: str | None = setting(None, "one of the task's data sets, as data=NAME; null: all")
    path: str | None = setting(None, "a file of your own")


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
    task, model = query.task.name, query.load()
    if query.output is not None and task != "isotropy":
        raise InputError(
            "output names the image of task=isotropy; for scores, redirect format=json"
        )
    results = riemb.evaluate(
        model, task, query.data.name, path=query.data.path, **asdict(query.task)
    )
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
        from riemb.reporting.figures import draw_isotropy

        path = Path(
            query.output or f"{Path(query.checkpoint or '').resolve().name}-isotropy.png"
        ).expanduser()
        draw_isotropy(model.vectors, model.vocabulary.counts, path)
        logger.info("The spectrum and the top two components are drawn in %s", path)
