"""Learn labels from a table's labelled rows, and predict the other rows.

  riemb classify data.path=tickets.csv output=runs/triage
  riemb classify data.path=reviews.csv data.label_column=stars output=runs/stars

It trains word vectors on all the rows, unless it is given a checkpoint or an encoder. The folder
gets scores.csv, map.html, map.png, and predictions.csv for the unlabelled rows. There, label_next
marks the least certain rows. Type their labels into that file, and run the command again. Rows of
a test split are held out and scored. `riemb predict` applies the folder to new rows.
"""

from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np

import riemb
from riemb.cli.arguments import parse
from riemb.cli.labelled_rows import (
    Labelling,
    map_writers,
    predicted_cells,
    predicted_columns,
    report_unknown,
)
from riemb.cli.printing import print_table
from riemb.config.inputs import find_source
from riemb.errors import InputError
from riemb.io.settings import between, setting
from riemb.io.table_writers import Column, write_table
from riemb.text.fields import RowOptions
from riemb.text.labels import as_text
from riemb.text.rows import Rows

_SCORES = [Column("label", "typed"), Column("examples", "integer")]
_SCORES += [Column("f1", "number"), Column("tfidf_f1", "number")]


@dataclass
class Classify(Labelling):
    label_next: int = setting(20, "how many of the least certain rows to mark", between(0))
    skip_rare: bool = setting(False, "leave out a label that has only one example")
    penalty: float = setting(1.0, "the L2 penalty of the ridge regression")


def run(arguments: list[str]) -> None:
    query = parse(Classify, arguments, __doc__)
    from riemb.labelling.saving import commit_fitted
    from riemb.labelling.typed_labels import TypedLabels

    with query.folder("predictions.csv", "scores.csv") as folder:
        data = query.data.like(None)
        typed = TypedLabels(folder.path, find_source(data, RowOptions), data)
        # Newly typed labels ask for a new fit, and so need no overwrite=true.
        folder.check_empty(query.overwrite or typed.are_new, spared=typed.file_to_keep)
        rows = Rows(typed.labelled_source(), with_labels=True, for_learning=True)
        if (labels := rows.labels) is None:
            raise InputError(
                f"{rows.source.origin} has no labels; name their column with data.label_column, or "
                "group the texts with riemb cluster"
            )
        classifier = riemb.Classifier(
            query.given_model(),
            encoder=query.encoder,
            penalty=query.penalty,
            skip_rare=query.skip_rare,
            seed=query.seed or 0,
            threads=query.threads,
            device=query.device,
            settings=query.keywords,
        ).fit(rows.texts(), labels, rows.splits)
        query.remember_data(classifier.model_, data)
        scores = [[label, *own.values()] for label, own in classifier.scores_.items()]
        rounded = [[*row[:2], *(round(score, 4) for score in row[2:])] for row in scores]
        writers = {"scores.csv": partial(write_table, kind="csv", columns=_SCORES, rows=rounded)}
        cells = _predicted(classifier, rows, query.label_next)
        unlabelled = (
            one for one, own in zip(rows.source.read(), labels, strict=True) if own is None
        )
        columns = [*predicted_columns(classifier), Column("label_next"), Column("row", "integer")]
        predicted = zip(unlabelled, cells.values(), strict=True)
        writers["predictions.csv"] = partial(rows.write, kind="csv", added=columns, rows=predicted)

        def groupings(shown: list[int]) -> dict[str, list[Any]]:
            names = [as_text(cells[row][0] if row in cells else labels[row]) for row in shown]
            sources = ["predicted" if row in cells else "given" for row in shown]
            return {"label": names} | ({"given or predicted": sources} if cells else {})

        drawn = map_writers(query, rows, classifier.model_, groupings)
        typed.keep()
        commit_fitted(folder, classifier.model_, classifier.head_, writers | drawn)
    _print_scores(scores, classifier.head_.facts["folds"])
    if classifier.test_scores_:
        _print_test_scores(classifier.test_scores_)
    print(f"\n{len(cells):,} unlabelled rows: {folder.path / 'predictions.csv'}")
    print(f"map: {folder.path / 'map.html'}\n" * query.map + f"classifier: {query.output}")


def _predicted(classifier: Any, rows: Rows, marked: int) -> dict[int, list[Any]]:
    """The new cells of each unlabelled row."""
    from riemb.labelling.passes import in_blocks

    unlabelled = [row for row, label in enumerate(rows.labels or ()) if label is None]
    texts = (text for text, own in zip(rows.texts(), rows.labels or (), strict=True) if own is None)
    cells: list[list[Any]] = []
    certainties: list[float] = []
    for block in in_blocks(texts, "predicting", True, len(unlabelled)):
        probabilities, _, known = found = classifier.predictions(block)
        cells += ([*own, None] for own in predicted_cells(classifier, found))
        if classifier.head_.facts["form"] == "one":
            certainty = probabilities.max(1)
        else:  # the probability of the likeliest set of labels
            certainty = np.maximum(probabilities, 1 - probabilities).prod(1)
        certainties += np.where(known, certainty, np.inf).tolist()
    report_unknown(unknown := certainties.count(np.inf), "label")
    for at in np.argsort(certainties, kind="stable")[: min(marked, len(cells) - unknown)]:
        cells[at][-1] = "yes"
    return {row: [*own, row + 1] for row, own in zip(unlabelled, cells, strict=True)}


def _print_scores(scores: list[list[Any]], folds: int) -> None:
    _, examples, *columns = zip(*scores, strict=True)
    lines = [*scores, ["macro average", sum(examples), *map(fmean, columns)]]
    print(f"F1 in {folds}-fold cross-validation, beside TF-IDF with a linear SVM")
    shown = ([str(name), f"{count:,}", f"{a:.3f}", f"{b:.3f}"] for name, count, a, b in lines)
    print_table([["label", "examples", "riemb", "TF-IDF"], *shown])


def _print_test_scores(scores: dict[Any, dict[str, Any]]) -> None:
    lines = [[str(label), own["examples"], own["f1"]] for label, own in scores.items()]
    _, examples, f1 = zip(*lines, strict=True)
    lines.append(["macro average", sum(examples), fmean(f1)])
    print("\nF1 on the test split, which was held out")
    shown = ([name, f"{count:,}", f"{score:.3f}"] for name, count, score in lines)
    print_table([["label", "examples", "riemb"], *shown])
