"""Accuracy of an SVM on the kernel tr(XXᵀYYᵀ), or on the model's own similarity.

The kernel is scaled to a mean of 1 on its diagonal, so that the SVM's C means the same at every
rank. The training documents' kernel is held once, in the float64 that libsvm takes.
"""

import torch

from riemb.config.settings import TaskSettings
from riemb.errors import InputError
from riemb.evaluation.document_task import DocumentTask
from riemb.evaluation.spaces import Documents, blocks
from riemb.evaluation.splits import Split, over_splits
from riemb.evaluation.task import ItemScores, Scores
from riemb.runtime.devices import check_memory_for


def score(documents: Documents, options: TaskSettings) -> Scores:
    return over_splits(documents, options.repeats, lambda split: _score(documents, options, split))


def _score(documents: Documents, options: TaskSettings, split: Split) -> Scores:
    from sklearn.metrics import accuracy_score
    from sklearn.svm import SVC

    space, labels = documents.space, documents.annotations.labels or []
    train, test = map(torch.tensor, split)
    if len({labels[row] for row in split.train}) < 2:
        raise InputError("the training documents all have the same label")
    check_memory_for(8 * len(train) ** 2, f"an SVM on {len(train):,} documents")
    kernel = torch.empty(len(train), len(train), dtype=torch.float64)
    for target, part in zip(blocks(kernel), blocks(train), strict=True):
        target.copy_(space.kernel(part, train, options.kernel))
    scale = float(kernel.diagonal().mean().abs()) or 1.0
    machine = SVC(C=options.penalty, kernel="precomputed")
    machine.fit(kernel.div_(scale).numpy(), [labels[row] for row in split.train])
    del kernel, target

    predicted = []
    for part in blocks(test):
        similarities = space.kernel(part, train, options.kernel).cpu().double().numpy()
        predicted += machine.predict(similarities / scale).tolist()
    truth = [labels[row] for row in split.test]
    scores = {"accuracy": float(accuracy_score(truth, predicted))}
    return ItemScores.of_labels(scores, split.test, truth, predicted)


TASK = DocumentTask(
    "sentiment",
    score,
    [2],
    most_unasked=10_000,
    options=("repeats", "validation", "kernel", "penalty"),
)
