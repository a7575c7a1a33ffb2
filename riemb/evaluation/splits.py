"""Which documents a task learns from, and which it is scored on."""

import logging
import statistics
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from riemb.errors import InputError
from riemb.evaluation.spaces import Documents
from riemb.evaluation.task import ItemScores, Scores, predictions_of
from riemb.text.annotations import Annotations
from riemb.text.labels import as_list, plain_split

logger = logging.getLogger(__name__)

_TEST_SHARE = 0.2
_LEAST_TRAIN = 3


class Split(NamedTuple):
    """Document rows."""

    train: list[int]
    test: list[int]


def labelled_rows(annotations: Annotations, lengths: np.ndarray) -> list[int]:
    """The documents that have a label and a known word."""
    labels = annotations.labels or []
    rows = [row for row, label in enumerate(labels) if label is not None and lengths[row] > 0]
    if len({label for row in rows for label in as_list(labels[row])}) < 2:
        raise InputError("the documents have fewer than two labels")
    return rows


def choose_split(annotations: Annotations, lengths: np.ndarray, seed: int) -> Split:
    """The labelled rows of the given split, or of a seeded 80/20 one."""
    rows, splits = labelled_rows(annotations, lengths), annotations.splits
    if splits is None:
        split = _cut(rows, _TEST_SHARE, seed)
    else:
        names = [plain_split(splits[row]) for row in rows]
        sides = (
            [r for r, n in zip(rows, names, strict=True) if n == side] for side in Split._fields
        )
        split = Split(*sides)
        if others := Counter(n for n in names if n not in (*Split._fields, "validation")):
            logger.info("Left out of the score, being neither train nor test: %s", dict(others))
    if len(split.train) < _LEAST_TRAIN or not split.test:
        given = "" if splits is None else f"; the split column holds {sorted(set(names))[:10]}"
        raise InputError(
            f"it needs {_LEAST_TRAIN} labelled train documents and one test document, but there "
            f"are {len(split.train)} and {len(split.test)}{given}"
        )
    return split


def _cut(rows: list[int], share: float, seed: int) -> Split:
    order = np.random.RandomState(seed % 2**32).permutation(rows).tolist()
    cut = round(len(rows) * share)
    return Split(sorted(order[cut:]), sorted(order[:cut]))


def for_validation(documents: Documents, share: float) -> Documents | None:
    """The documents with the validation split as their test split, and no test label left.

    Data that has no such split gives this share of its training split, or None if that is 0.
    """
    annotations, lengths = documents.annotations, documents.lengths
    labels = annotations.labels or []
    names = list(map(plain_split, annotations.splits or ()))
    known = [row for row, label in enumerate(labels) if label is not None and lengths[row] > 0]
    train = [row for row in known if names and names[row] == "train"]
    held_out = [row for row in known if names and names[row] == "validation"]
    if not held_out and share and known:
        train = train if names else _cut(known, _TEST_SHARE, documents.seed).train
        train, held_out = _cut(train, share, documents.seed + 1)
    if not held_out:
        return None
    sides = dict.fromkeys(train, "train") | dict.fromkeys(held_out, "test")
    kept = [label if row in sides else None for row, label in enumerate(labels)]
    splits = list(map(sides.get, range(len(labels))))
    return documents._replace(annotations=replace(annotations, labels=kept, splits=splits))


def over_splits(
    documents: Documents, repeats: int | None, score: Callable[[Split], Scores]
) -> Scores:
    """The score on the given split, or its mean over `repeats` random ones."""
    count = 1 if documents.annotations.splits is not None else repeats or 1
    seeds = range(documents.seed, documents.seed + count)
    return summarize([score(choose_split(*documents[1:3], seed)) for seed in seeds])


def summarize(repeats: list[Scores]) -> Scores:
    """Each metric's mean and, given several repeats, its sample deviation as `METRIC_sd`."""
    summary = {}
    for name in repeats[0]:
        values = [scores[name] for scores in repeats]
        summary[name] = statistics.fmean(values)
        if len(values) > 1:
            summary[f"{name}_sd"] = statistics.stdev(values)
    return ItemScores(summary, *(own for scores in repeats for own in predictions_of(scores)))
