"""Cross-validated scores for each class, and those of TF-IDF with a linear SVM beside them."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from riemb.labelling.calibration import calibrate

FOLDS = 5


def stratified_folds(truth: Tensor, seed: int) -> Tensor:
    """Each row's fold. The rows that have the same rarest label are dealt out in turn."""
    order = torch.randperm(len(truth), generator=torch.Generator().manual_seed(seed))
    rarest = (truth[order] / truth.sum(0)).argmax(1)
    folds = torch.empty_like(order)
    folds[order[rarest.argsort(stable=True)]] = torch.arange(len(order)) % FOLDS
    return folds


def held_out_f1(scores: Tensor, truth: Tensor, folds: Tensor, several: bool) -> list[float]:
    """For cross-validated scores. Each fold is calibrated on the others."""
    given, always = torch.zeros_like(truth), bool(truth.any(1).all())
    for fold in folds.unique():
        own = folds == fold
        calibration = calibrate(scores[~own], truth[~own], several)
        given[own] = calibration.chosen(calibration.probabilities(scores[own]), always)
    return _f1(truth, given)


def svm_f1(
    features: Any, truth: Tensor, folds: Tensor, several: bool, on_fit: Callable[[], Any]
) -> list[float]:
    """One against the rest. With several labels, it gets the same kind of thresholds."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    scores = torch.zeros(truth.shape)
    for fold in folds.unique():
        own = (folds == fold).numpy()
        train, test = features[~own], features[own]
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
    return _f1(truth, torch.arange(truth.shape[1]) == scores.argmax(1, keepdim=True))


def _f1(truth: Tensor, given: Tensor) -> list[float]:
    return (2 * (truth & given).sum(0).double() / (truth.sum(0) + given.sum(0))).tolist()
