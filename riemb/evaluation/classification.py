"""kNN classification of documents, in the manifold's own metric."""

from collections import Counter

import torch

from riemb.config.settings import TaskSettings
from riemb.evaluation.document_task import DocumentTask
from riemb.evaluation.spaces import Documents, Space
from riemb.evaluation.splits import Split, over_splits
from riemb.evaluation.task import SAMPLED, ItemScores, Scores

NEIGHBORS = 3


def score(documents: Documents, options: TaskSettings) -> Scores:
    labels = documents.annotations.labels or []

    def of_split(split: Split) -> Scores:
        test = documents.affordable(split.test, len(split.train))
        scores = classify(documents.space, labels, split._replace(test=test))
        if len(test) < len(split.test):
            scores[SAMPLED] = len(test)
        return scores

    return over_splits(documents, options.repeats, of_split)


def classify(space: Space, labels: list[str | None], split: Split) -> Scores:
    """Macro- and micro-F1 of a vote among the three nearest training documents.

    A tied vote goes to the label that sorts first, as in scikit-learn.
    """
    from sklearn.metrics import f1_score

    train, test = map(torch.tensor, split)
    rows = train[space.nearest(test, train, NEIGHBORS).cpu()].tolist()
    votes = (Counter(sorted(str(labels[row]) for row in some)) for some in rows)
    predicted = [vote.most_common(1)[0][0] for vote in votes]
    truth = [labels[row] for row in split.test]
    scores = {
        f"{average}_f1": float(f1_score(truth, predicted, average=average, zero_division=0))
        for average in ("macro", "micro")
    }
    return ItemScores.of_labels(scores, split.test, truth, predicted)


TASK = DocumentTask("classification", score, range(1, 2**31), most_unasked=200_000)
