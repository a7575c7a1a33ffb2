"""Tests whether two cells differ by more than their seeds and their test items explain.

The variance of a difference has two parts. That of the seeds is pooled over the cells, as in an
analysis of variance. That of the test items comes from a paired bootstrap.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

ALPHA = 0.05


class Observed(NamedTuple):
    """A cell's runs, in the order of their seeds."""

    seeds: list[Any]
    scores: np.ndarray  # (runs,)
    resampled: np.ndarray | None  # (runs, bootstrap samples)


class Difference(NamedTuple):
    mean: float
    margin: float | None = None  # half the width of its confidence interval
    p_value: float | None = None  # None if there are too few seeds for a test


def margin_of_mean(scores: np.ndarray) -> float | None:
    """Half the width of the confidence interval of a cell's mean over its seeds."""
    if len(scores) < 2:
        return None
    return float(stats.t.ppf(1 - ALPHA / 2, len(scores) - 1) * stats.sem(scores))


def against(reference: int, cells: Sequence[Observed]) -> dict[int, Difference]:
    """Each other cell minus the reference, with p-values after Holm's correction."""
    pool = cells if _vary_alike(cells) else None
    found = {
        at: _difference(cell, cells[reference], pool)
        for at, cell in enumerate(cells)
        if at != reference
    }
    tested = sorted((own.p_value, at) for at, own in found.items() if own.p_value is not None)
    corrected = 0.0
    for rank, (p_value, at) in enumerate(tested):
        corrected = min(1.0, max(corrected, p_value * (len(tested) - rank)))
        found[at] = found[at]._replace(p_value=corrected)
    return found


def _difference(cell: Observed, other: Observed, pool: Sequence[Observed] | None) -> Difference:
    mean = float(cell.scores.mean() - other.scores.mean())
    if min(len(cell.seeds), len(other.seeds)) < 2:
        return Difference(mean)
    pool = pool or (cell, other)
    residuals, freedom = _residuals([own.scores for own in pool], _seeds_matter(pool))
    of_seeds = _variance_of_difference(residuals, freedom, cell, other)
    variance = of_seeds + _item_variance(cell, other)
    if variance < 1e-20:
        return Difference(mean, 0.0, float(abs(mean) < 1e-10))
    # Satterthwaite's degrees of freedom. Only the seeds' part is uncertain.
    distribution = stats.t(freedom * (variance / max(of_seeds, variance / 1000)) ** 2)
    error = math.sqrt(variance)
    margin = float(distribution.ppf(1 - ALPHA / 2) * error)
    return Difference(mean, margin, float(2 * distribution.sf(abs(mean) / error)))


def _item_variance(cell: Observed, other: Observed) -> float:
    """The part that all seeds share. What differs by seed is in the seeds' variance already."""
    if cell.resampled is None or other.resampled is None:
        return 0.0
    first, second = (own - own.mean(1, keepdims=True) for own in (cell.resampled, other.resampled))
    residuals, freedom = _residuals([first, second], _share_seeds([cell, other]))
    by_seed = _variance_of_difference(residuals, freedom, cell, other)
    return max(0.0, float(np.var(first.mean(0) - second.mean(0))) - by_seed)


def _variance_of_difference(
    residuals: list[np.ndarray], freedom: int, cell: Observed, other: Observed
) -> float:
    of_one_run = float(np.square(np.concatenate(residuals)).sum(0).mean()) / freedom
    return of_one_run * (1 / len(cell.seeds) + 1 / len(other.seeds))


def _residuals(cells: list[np.ndarray], share_seeds: bool) -> tuple[list[np.ndarray], int]:
    """Each run's distance from what its cell predicts, and the degrees of freedom.

    A seed also draws a random split, so what it adds to all cells alike is taken out.
    """
    residuals = [runs - runs.mean(0) for runs in cells]
    freedom = sum(len(runs) - 1 for runs in cells)
    if not share_seeds:
        return residuals, freedom
    of_seed = np.mean(residuals, 0)
    return [own - of_seed for own in residuals], freedom - (len(of_seed) - 1)


def _share_seeds(cells: Sequence[Observed]) -> bool:
    return all(cell.seeds == cells[0].seeds for cell in cells)


def _seeds_matter(cells: Sequence[Observed]) -> bool:
    """Whether a seed moves all cells alike, by an F-test. If not, pairing would only lose power."""
    if not _share_seeds(cells):
        return False
    scores = [cell.scores for cell in cells]
    residuals, freedom = _residuals(scores, share_seeds=True)
    within = float(np.square(residuals).sum()) / freedom
    between = len(cells) * float(np.var(np.mean(scores, 0), ddof=1))
    return bool(between > within * stats.f.ppf(1 - ALPHA, len(scores[0]) - 1, freedom))


def _vary_alike(cells: Sequence[Observed]) -> bool:
    """By Bartlett's test. If they do not, each pair of cells is judged by its own seeds."""
    repeated = [cell.scores for cell in cells if len(cell.seeds) > 1]
    if len(repeated) < 2 or any(np.ptp(scores) == 0 for scores in repeated):
        return False
    return bool(stats.bartlett(*repeated).pvalue >= ALPHA)
