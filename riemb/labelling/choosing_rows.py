"""Which rows to label next, and which given labels to look at again."""

from typing import Any, NamedTuple

import numpy as np

from riemb.labelling.linear import Features

# A given label is doubted if cross-validation is at least this sure of another answer.
_SURE = 0.8


class Doubt(NamedTuple):
    """A labelled text that cross-validation labels otherwise."""

    row: int  # its place among the texts that `fit` was given
    given: Any
    suggested: Any
    probability: float  # of the suggestion


def rows_to_label(
    features: Features, probabilities: np.ndarray, several: bool, count: int
) -> list[int]:
    """Uncertain rows that resemble many other uncertain rows, and not one another.

    The least certain rows of all tend to be odd ones, whose labels teach nothing about the rest.
    """
    if several:
        doubt = 1 - np.abs(2 * probabilities - 1).min(1)
    else:
        doubt = 1 - np.diff(np.sort(probabilities)[:, -2:])[:, 0]
    kernel = (features.sparse @ features.sparse.T).toarray() + (
        features.dense @ features.dense.T
    ).numpy()
    lengths = np.sqrt(kernel.diagonal()).clip(1e-6)
    cosines = (kernel / lengths / lengths[:, None]).clip(0, 1)
    np.fill_diagonal(cosines, 0)
    # The cube leaves the near neighbours, and drops what all texts share.
    closeness = cosines**3
    picks: list[int] = []
    for _ in range(min(count, len(doubt))):
        gains = doubt * (closeness @ doubt.astype(np.float32) + 1e-9)
        gains[picks] = -1
        picks.append(int(gains.argmax()))
        doubt = doubt * (1 - cosines[picks[-1]]) ** 2
        doubt[picks[-1]] = 0
    return picks


def doubts(
    probabilities: np.ndarray, truth: np.ndarray, rows: list[int], classes: list[Any], several: bool
) -> list[Doubt]:
    """From the labelled rows' cross-validated probabilities, the surest first."""
    wrong = np.abs(probabilities - truth) if several else probabilities * ~truth
    found = []
    for at in np.flatnonzero(wrong.max(1) >= _SURE):
        given, surest = [classes[own] for own in np.flatnonzero(truth[at])], float(wrong[at].max())
        if several:
            suggested = [classes[own] for own in np.flatnonzero(truth[at] ^ (wrong[at] >= _SURE))]
            found.append(Doubt(rows[at], given, suggested, surest))
        else:
            found.append(Doubt(rows[at], given[0], classes[wrong[at].argmax()], surest))
    return sorted(found, key=lambda doubt: -doubt.probability)
