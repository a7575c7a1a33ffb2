"""Score a model on a task's public data sets, or on a file of your own.

  riemb evaluate checkpoint=runs/mine task=word_similarity
  riemb evaluate checkpoint=runs/mine task=word_similarity data=men vectors=sum
  riemb evaluate checkpoint=runs/mine task=analogy data.path=questions.txt

The tasks are word_similarity, analogy, categorization, contextual_similarity and classification.
"""

import json
import math
from dataclasses import dataclass, field

import riemb
from riemb.cli.arguments import parse
from riemb.cli.query import Query, print_table
from riemb.settings import one_of, setting


@dataclass
class Data:
    name: str | None = setting(None, "one of the task's data sets, as data=NAME; null: all")
    path: str | None = setting(None, "a file of your own")


@dataclass
class Evaluate(Query):
    task: str = setting("word_similarity", "what to score")
    data: Data = field(default_factory=Data)
    format: str = setting("table", "how to print", one_of("table", "json"))


def run(arguments: list[str]) -> None:
    query = parse(Evaluate, arguments, __doc__)
    results = riemb.evaluate(query.load(), query.task, query.data.name, path=query.data.path)
    if all(scores.get("covered") == 0 for scores in results.values()):
        raise ValueError(f"the model's vocabulary covers nothing in {', '.join(results)}")
    if query.format == "json":
        valid = {
            name: {key: None if math.isnan(value) else value for key, value in scores.items()}
            for name, scores in results.items()
        }
        print(json.dumps(valid, indent=2))
        return
    rows = [{"data": name, **_cells(scores)} for name, scores in results.items()]
    print_table([list(rows[0]), *(list(row.values()) for row in rows)])


def _cells(scores: dict[str, float]) -> dict[str, str]:
    cells = {
        key: "-" if math.isnan(value) else f"{value:.4f}"
        for key, value in scores.items()
        if key not in ("covered", "total")
    }
    if "covered" in scores:
        covered, total = scores["covered"], scores["total"]
        cells["coverage"] = f"{covered}/{total} ({covered / max(total, 1):.0%})"
    return cells
