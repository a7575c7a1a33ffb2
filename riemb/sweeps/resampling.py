"""A run's scores on bootstrap samples of its test items.

In each sample, an item's weight is drawn from a Poisson distribution with mean 1. The weight
depends on the item's number alone, so the samples of any two runs are paired.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from riemb.text.labels import as_list

SAMPLES = 200
_BLOCK_ITEMS = 4096


def resampled_scores(predictions: Sequence[Mapping[str, Any]]) -> dict[str, list[float]]:
    """For each metric, its value on each sample. That of repeated splits is their mean."""
    found: dict[str, list[np.ndarray]] = {}
    for own in predictions:
        for metric, values in _scores(**own):
            found.setdefault(metric, []).append(values)
    return {metric: np.mean(each, 0).round(5).tolist() for metric, each in found.items()}


def _scores(
    statistics: dict[str, str], items: list[int], truth: list[Any], predicted: list[Any]
) -> Iterator[tuple[str, np.ndarray]]:
    if not items:
        return
    weights = np.stack([_block(item // _BLOCK_ITEMS)[item % _BLOCK_ITEMS] for item in items])
    weights = weights.astype(np.float32)
    for metric, statistic in statistics.items():
        if statistic == "mean":
            yield metric, _ratio(np.array(predicted) @ weights, weights.sum(0))
        elif statistic == "spearman":
            yield metric, _spearman(np.array(truth), np.array(predicted), weights)
        else:
            yield metric, _f1(truth, predicted, weights, is_macro=statistic == "macro_f1")


@lru_cache(maxsize=64)
def _block(number: int) -> np.ndarray:
    """`(items, samples)` weights. `RandomState` draws the same in every version of NumPy."""
    return np.random.RandomState(number).poisson(size=(_BLOCK_ITEMS, SAMPLES)).astype(np.uint8)


def _f1(truth: list[Any], predicted: list[Any], weights: np.ndarray, is_macro: bool) -> np.ndarray:
    """With one label to an item, micro-F1 is the accuracy."""
    from sklearn.preprocessing import MultiLabelBinarizer

    label_lists = [as_list(labels) for labels in (*truth, *predicted)]
    marks = sparse.csr_array(MultiLabelBinarizer(sparse_output=True).fit_transform(label_lists))
    true, given = marks[: len(truth)], marks[len(truth) :]
    right, sizes = 2 * (true * given).T @ weights, (true + given).T @ weights
    if is_macro:
        return _ratio(_ratio(right, sizes).sum(0), (sizes > 0).sum(0))
    return _ratio(right.sum(0), sizes.sum(0))


def _spearman(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> np.ndarray:
    a, b = _centred_ranks(first, weights), _centred_ranks(second, weights)
    spreads = (weights * a * a).sum(0) * (weights * b * b).sum(0)
    return _ratio((weights * a * b).sum(0), np.sqrt(spreads))


def _centred_ranks(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Equal values share the mean of their ranks."""
    distinct, places = np.unique(values, return_inverse=True)
    counts = np.zeros((len(distinct), SAMPLES))
    np.add.at(counts, places, weights)
    return (counts.cumsum(0) - counts / 2 - counts.sum(0) / 2)[places]


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return numerator / np.where(denominator > 0, denominator, 1)
