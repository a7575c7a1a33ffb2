"""kNN classification of documents, in the manifold's own metric."""

from collections import Counter

import torch

from riemb.evaluation.document_task import DocumentTask
from riemb.evaluation.spaces import Documents, Space
from riemb.evaluation.splits import Split, over_splits
from riemb.evaluation.task import Scores
from riemb.runs.settings import TaskSettings

NEIGHBORS = 3
_BLOCK_DISTANCES = 1 << 22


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

    train, test = map(torch.tensor, split)
    parts = test.split(max(1, _BLOCK_DISTANCES // len(train)))
    nearest = [space.distances(part, train).topk(NEIGHBORS, largest=False)[1] for part in parts]
    rows = train[torch.cat(nearest).cpu()].tolist()
    votes = (Counter(sorted(str(labels[row]) for row in some)) for some in rows)
    predicted = [vote.most_common(1)[0][0] for vote in votes]
    truth = [labels[row] for row in split.test]
    return {
        f"{average}_f1": float(f1_score(truth, predicted, average=average, zero_division=0))
        for average in ("macro", "micro")
    }


TASK = DocumentTask("classification", score, range(1, 2**31), most_unasked=200_000)
