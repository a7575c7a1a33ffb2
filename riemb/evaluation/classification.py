"""kNN classification of documents, in the manifold's own metric."""

from collections import Counter

import torch
from torch import Tensor

from riemb.analysis.search import top_scores
from riemb.evaluation.spaces import Documents, Space
from riemb.evaluation.splits import Scores, Split, over_splits
from riemb.settings import TaskSettings

NEIGHBORS = 3


def score(documents: Documents, options: TaskSettings) -> Scores:
    labels = documents.annotations.labels or []
    return over_splits(
        documents, options.repeats, lambda split: classify(documents.space, labels, split)
    )


def classify(space: Space, labels: list[str | None], split: Split) -> Scores:
    """Macro- and micro-F1 of a vote among the three nearest training documents.

    A tied vote goes to the label that sorts first, as in scikit-learn.
    """
    from sklearn.metrics import f1_score

    def nearness(a: Tensor, b: Tensor) -> Tensor:
        return -space.distances(a.flatten().long(), b.flatten().long()).double().cpu()

    train, test = (torch.tensor(rows, dtype=torch.float64)[:, None, None] for rows in split)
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
