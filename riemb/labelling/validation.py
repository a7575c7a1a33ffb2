"""Cross-validated scores for each class, and those of TF-IDF with a linear SVM beside them."""

import warnings
from collections.abc import Callable, Iterable
from itertools import compress
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from riemb.labelling.calibration import calibrate

# With fewer examples of a class than this, each of them gets a fold of its own.
_USUAL_FOLDS, _FEW_EXAMPLES = 5, 10


def stratified_folds(truth: Tensor, groups: np.ndarray, seed: int) -> Tensor:
    """Each row's fold. Rows of one group, such as the copies of a text, share a fold.

    The groups that have the same rarest label are dealt out in turn. A fold should hold out the
    same share of every class, or else it scores just the classes that it has weakened. So with few
    labels there are as many folds as a typical class has groups.
    """
    firsts, members = np.unique(groups, return_index=True, return_inverse=True)[1:]
    # The groups are taken in the order of the rows, whatever their numbers.
    places = torch.from_numpy(firsts).argsort()
    order = places[torch.randperm(len(firsts), generator=torch.Generator().manual_seed(int(seed)))]
    labels = truth[firsts][order]
    examples = labels.sum(0)
    typical = int(examples.median())
    count = max(2, typical) if typical < _FEW_EXAMPLES else _USUAL_FOLDS
    rarest = (labels / examples.clamp_min(1)).argmax(1)
    folds = torch.empty_like(order)
    folds[order[rarest.argsort(stable=True)]] = torch.arange(len(order)) % count
    return folds[members]


def held_out_f1(scores: Tensor, truth: Tensor, folds: Tensor, several: bool) -> list[float]:
    """For cross-validated scores. Each fold is calibrated on the others."""
    given, always = torch.zeros_like(truth), bool(truth.any(1).all())
    for fold in folds.unique():
        own = folds == fold
        calibration = calibrate(scores[~own], truth[~own], several)
        given[own] = calibration.chosen(calibration.probabilities(scores[own]), always)
    return f1_scores(truth, given)


def svm_f1(
    features: Any, truth: Tensor, folds: Tensor, several: bool, on_fit: Callable[[], Any]
) -> list[float]:
    """One against the rest. With several labels, it gets the same kind of thresholds."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    scores = torch.zeros(truth.shape)
    for fold in folds.unique():
        own = (folds == fold).numpy()
        present = features[~own].getnnz(0) > 0
        # liblinear works in float64, and would convert the features again for each class.
        train, test = (features[rows][:, present].astype(np.float64) for rows in (~own, own))
        for column, wanted in enumerate(truth.numpy()[~own].T):
            if wanted.all() or not wanted.any():
                margins = np.full(own.sum(), 2.0 * wanted[0] - 1)
            else:
                with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                    svm = LinearSVC(dual=True, tol=1e-2, random_state=0).fit(train, wanted)
                margins = svm.decision_function(test)
            scores[own, column] = torch.from_numpy((margins + 1) / 2).float()
            on_fit()
    if several:
        return held_out_f1(scores, truth, folds, several)
    return f1_scores(truth, torch.arange(truth.shape[1]) == scores.argmax(1, keepdim=True))


def test_scores(labels: Iterable[list[Any]], classes: list[Any], given: np.ndarray) -> list[list]:
    """Each class of the held-out texts, with its number of examples and its F1.

    `given` marks the predicted `classes`. A class that was never trained scores 0.
    """
    lists = list(labels)
    names = [*classes, *sorted({label for own in lists for label in own} - set(classes))]
    truth = torch.tensor([[name in own for name in names] for own in lists])
    predicted = pad(torch.from_numpy(given), (0, len(names) - len(classes)))
    columns = names, truth.sum(0).tolist(), f1_scores(truth, predicted)
    is_present = (truth | predicted).any(0).tolist()
    return [list(row) for row in compress(zip(*columns, strict=True), is_present)]


def f1_scores(truth: Tensor, given: Tensor) -> list[float]:
    """For `(texts, classes)` masks."""
    sizes = (truth.sum(0) + given.sum(0)).clamp_min(1)
    return (2 * (truth & given).sum(0).double() / sizes).tolist()
