"""kNN classification of documents, in the manifold's own metric."""

import logging
from collections import Counter
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from riemb.analysis.search import top_scores
from riemb.geometry import Similarity
from riemb.text.annotations import Annotations

logger = logging.getLogger(__name__)

NEIGHBORS = 3
_TEST_SHARE = 0.2


class Split(NamedTuple):
    """Document rows."""

    train: list[int]
    test: list[int]


def choose_split(annotations: Annotations, lengths: np.ndarray, seed: int) -> Split:
    """The labelled, non-empty documents of the given split, or of a seeded 80/20 one.

    Raises a ValueError that says why, if the data allows no classification.
    """
    labels, splits = annotations.labels or [], annotations.splits
    rows = [row for row, label in enumerate(labels) if label is not None and lengths[row] > 0]
    if len({labels[row] for row in rows}) < 2:
        raise ValueError("the documents have fewer than two labels")
    if splits is None:
        order = np.random.RandomState(seed).permutation(rows).tolist()
        cut = round(len(rows) * _TEST_SHARE)
        split = Split(sorted(order[cut:]), sorted(order[:cut]))
    else:
        names = [(splits[row] or "").casefold() for row in rows]
        sides = (
            [r for r, n in zip(rows, names, strict=True) if n == side] for side in Split._fields
        )
        split = Split(*sides)
        if others := Counter(name for name in names if name not in Split._fields):
            logger.info("Left out of the score, being neither train nor test: %s", dict(others))
    if len(split.train) < NEIGHBORS or not split.test:
        given = "" if splits is None else f"; the split column holds {sorted(set(names))[:10]}"
        raise ValueError(
            f"kNN needs {NEIGHBORS} labelled train documents and one test document, but there are "
            f"{len(split.train)} and {len(split.test)}{given}"
        )
    return split


def classify(
    similarity: Similarity, documents: Tensor, labels: list[str | None], split: Split
) -> dict[str, float]:
    """Macro- and micro-F1 of a vote among the three nearest training documents.

    A tied vote goes to the label that sorts first, as in scikit-learn.
    """
    from sklearn.metrics import f1_score

    def nearness(a: Tensor, b: Tensor) -> Tensor:
        return -similarity.pairwise_distance(a, b)

    train, test = (documents[torch.tensor(rows, device=documents.device)] for rows in split)
    _, nearest = top_scores(nearness, test, train, NEIGHBORS)
    votes = (
        Counter(sorted(str(labels[split.train[at]]) for at in row)) for row in nearest.tolist()
    )
    predicted = [vote.most_common(1)[0][0] for vote in votes]
    truth = [labels[row] for row in split.test]
    return {
        f"{average}_f1": float(f1_score(truth, predicted, average=average, zero_division=0))
        for average in ("macro", "micro")
    }
