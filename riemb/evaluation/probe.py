"""A linear classifier on a manifold's invariant features, for one label or several.

Each label gets a linear SVM with the squared hinge, and its two classes weigh the same. With one
label to a document, the highest score wins. With several, a label is given where its score passes a
threshold, which is set for the best F1 on cross-validation within the training split.
"""

import logging
from itertools import compress
from typing import Any

import numpy as np
import torch
from torch import Tensor

from riemb.config.settings import TaskSettings
from riemb.evaluation.document_task import DocumentTask
from riemb.evaluation.spaces import Documents
from riemb.evaluation.splits import Split, over_splits
from riemb.evaluation.task import ItemScores, Scores
from riemb.text.labels import as_list

logger = logging.getLogger(__name__)

_FOLDS = 4
_MOST_ITERATIONS = 80
_BLOCK_ROWS = 4096


def score(documents: Documents, options: TaskSettings) -> Scores:
    lists = [as_list(label) for label in documents.annotations.labels or []]
    names = sorted({name for labels in lists for name in labels})
    several = any(len(labels) > 1 for labels in lists)
    if not several and (joined := next((n for n in names if ";" in n or "|" in n), None)):
        logger.warning("%r counts as one label; data.label_separator would split it", joined)
    truth = np.zeros((len(lists), len(names)), bool)
    columns = {name: column for column, name in enumerate(names)}
    for row, labels in enumerate(lists):
        truth[row, [columns[name] for name in labels]] = True

    def on_split(split: Split) -> Scores:
        features = documents.space.features(torch.tensor(split.train))
        known = torch.from_numpy(truth[split.train])
        weights, thresholds = _fit(features, known, options.penalty, several, documents.seed)
        parts = map(documents.space.features, torch.tensor(split.test).split(_BLOCK_ROWS))
        scores = torch.cat([_times(part, weights[:-1]) + weights[-1] for part in parts])
        given = scores > thresholds if several else scores == scores.amax(1, keepdim=True)
        found = _f1(truth[split.test], given.numpy())
        predicted = [list(compress(names, row)) for row in given.tolist()]
        return ItemScores.of_labels(
            found, split.test, [lists[row] for row in split.test], predicted
        )

    return over_splits(documents, options.repeats, on_split)


def _fit(
    features: Any, known: Tensor, penalty: float, several: bool, seed: int
) -> tuple[Tensor, Tensor]:
    """The `(features + 1, labels)` weights, whose last row is the bias, and the thresholds."""
    count, labels = known.shape
    folds = torch.randperm(count, generator=torch.Generator().manual_seed(seed)) % _FOLDS
    # One pass over the features serves all the classifiers: the whole one, and one for each fold.
    held_out = folds[:, None] == torch.arange(-1, _FOLDS if several else 0)
    used = ~held_out[..., None].expand(-1, -1, labels).flatten(1)
    weights = _train_svms(features, known.repeat(1, held_out.shape[1]), used, penalty)
    if not several:
        return weights, torch.zeros(labels)
    scores = (_times(features, weights[:-1]) + weights[-1]).unflatten(1, (-1, labels))[held_out]
    return weights[:, :labels], _best_thresholds(scores, known)


def _train_svms(features: Any, known: Tensor, used: Tensor, penalty: float) -> Tensor:
    """For each column, minimise ½‖w‖² + C Σ weight · max(0, 1 − y · score)², by L-BFGS."""
    signs = 2 * known.float() - 1
    with_it, without = ((side & used).sum(0).clamp_min(1) for side in (known, ~known))
    shares = penalty * used * used.sum(0) / (2 * torch.where(known, with_it, without))
    # Features that share a large mean would make the problem slow to solve, so they are centred.
    mean = _times(features.T, torch.full((len(known), 1), 1 / len(known))).T
    weights = torch.zeros(features.shape[1] + 1, known.shape[1])
    bias_scale = features.shape[1] ** -0.25

    def bias() -> Tensor:
        return bias_scale * weights[-1] - mean @ weights[:-1]

    def loss() -> float:
        shortfall = (1 - signs * (_times(features, weights[:-1]) + bias())).relu()
        slopes = -2 * shares * shortfall * signs
        total = slopes.sum(0, keepdim=True)
        gradient = weights[:-1] + _times(features.T, slopes) - mean.T * total
        weights.grad = torch.cat([gradient, bias_scale * total])
        return float(weights[:-1].square().sum() / 2 + (shares * shortfall.square()).sum())

    options = {"max_iter": _MOST_ITERATIONS, "history_size": 8, "line_search_fn": "strong_wolfe"}
    torch.optim.LBFGS([weights], **options).step(loss)  # type: ignore[arg-type]
    return torch.cat([weights[:-1], bias()])


def _times(features: Any, weights: Tensor) -> Tensor:
    """The product on the CPU, for features on any device or in a SciPy matrix."""
    if isinstance(features, Tensor):
        return (features @ weights.to(features.device)).cpu()
    return torch.from_numpy(features @ weights.numpy()).float()


def _best_thresholds(scores: Tensor, known: Tensor) -> Tensor:
    """For each label, halfway between the two scores at which a cut gives the best F1."""
    scores, order = scores.sort(0, descending=True)
    found = known.gather(0, order).cumsum(0)
    best = (found / (torch.arange(1, len(known) + 1)[:, None] + found[-1])).argmax(0, keepdim=True)
    middle = (scores.gather(0, best) + scores.gather(0, (best + 1).clamp_max(len(known) - 1))) / 2
    return torch.where(found[-1] > 0, middle[0], torch.inf)


def _f1(truth: np.ndarray, given: np.ndarray) -> Scores:
    """Labels that are neither true of a test document nor given to one are left out."""
    right, sizes = 2 * (truth & given).sum(0), truth.sum(0) + given.sum(0)
    return {
        "macro_f1": float(np.mean(right[sizes > 0] / sizes[sizes > 0])) if sizes.any() else 0.0,
        "micro_f1": float(right.sum() / max(sizes.sum(), 1)),
    }


TASK = DocumentTask(
    "probe",
    score,
    range(2, 101),
    most_unasked=20_000,
    takes_label_lists=True,
    options=("repeats", "validation", "penalty"),
)
