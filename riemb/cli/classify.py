"""Learn labels from a table's labelled rows, and predict the other rows.

  riemb classify data.path=tickets.csv output=runs/triage
  riemb classify data.path=reviews.csv data.label_column=stars output=runs/stars

It trains word vectors on all the rows, unless it is given a checkpoint or an encoder. The folder
gets scores.csv, map.html, map.png, and predictions.csv for the unlabelled rows. There, label_next
marks the rows to label next. Type their labels into that file, and run the command again. Rows of
a test split are held out and scored. `riemb predict` applies the folder to new rows.
"""

from dataclasses import dataclass
from statistics import fmean
from typing import Any

import riemb
from riemb.cli.arguments import parse
from riemb.cli.own_words import Labelling
from riemb.cli.printing import print_table
from riemb.io.settings import between, setting


@dataclass
class Classify(Labelling):
    label_next: int = setting(20, "how many rows to mark for labelling", between(0))
    skip_rare: bool = setting(False, "leave out a label that has only one example")
    penalty: float = setting(1.0, "the L2 penalty of the linear model")
    min_probability: float = setting(0.0, "leave a row unlabelled below this", between(0, 1))


def run(arguments: list[str]) -> None:
    query = parse(Classify, arguments, __doc__)
    output, data = query.target("FOLDER"), query.data.like(None)
    classifier = riemb.Classifier(
        query.given_model(),
        encoder=query.encoder,
        penalty=query.penalty,
        min_probability=query.min_probability,
        skip_rare=query.skip_rare,
        seed=query.seed or 0,
        threads=query.threads,
        device=query.device,
        settings=query.keywords,
    )
    riemb.classify_table(
        data,
        output,
        classifier,
        label_next=query.label_next,
        map=query.map,
        overwrite=query.overwrite,
    )
    folds = classifier.head_.facts["folds"]
    has_grams = classifier.head_.facts["block_weights"]["characters"] > 0
    baseline = "words, pairs and character n-grams" if has_grams else "words and pairs"
    print(f"F1 in {folds}-fold cross-validation, beside a linear SVM on TF-IDF of {baseline}")
    _print_scores(classifier.scores_, ["riemb", "TF-IDF"])
    if classifier.test_scores_:
        print("\nF1 on the test split, which was held out")
        _print_scores(classifier.test_scores_, ["riemb"])
    query.print_files("predictions.csv", "classifier")


def _print_scores(scores: dict[Any, dict[str, float]], systems: list[str]) -> None:
    """Each class has its number of examples, and then an F1 for each system."""
    lines: list[list[Any]] = [[label, *figures.values()] for label, figures in scores.items()]
    _, examples, *columns = zip(*lines, strict=True)
    lines.append(["macro average", sum(examples), *map(fmean, columns)])
    shown = ([str(name), f"{count:,}", *(f"{f1:.3f}" for f1 in f1s)] for name, count, *f1s in lines)
    print_table([["label", "examples", *systems], *shown])
