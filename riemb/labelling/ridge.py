"""Ridge regression on dense and sparse features, by conjugate gradients.

It solves (XVXᵀ + 1 + λI) α = y for each column y of 0s and 1s, and the weights are VXᵀα. No n × n
matrix is formed, so the memory beyond the features grows only as the targets do.

V is the diagonal of the weights' prior variances. A sparse feature's grows with its squared naive
Bayes log-count ratio (Wang and Manning, 2012), the more so the more examples the class has.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

_TOLERANCE, _MOST_STEPS = 1e-2, 300
_COLUMNS_AT_ONCE = 64
_EXAMPLES_TO_TRUST = 100


class Features(NamedTuple):
    """The rows of X, on the CPU. Weights have the dense rows, the sparse ones, and then a bias."""

    dense: Tensor
    sparse: Any  # a SciPy CSR matrix

    def times(self, weights: Tensor) -> Tensor:
        return self.times_parts(*weights.split([self.dense.shape[1], self.sparse.shape[1], 1]))

    def times_parts(self, dense: Tensor, sparse: Tensor, bias: Tensor) -> Tensor:
        return _product(self.sparse, sparse).addmm_(self.dense, dense).add_(bias)


def fit_ridge(
    features: Features, targets: Tensor, folds: Tensor, penalty: float, on_step: Callable[[], Any]
) -> tuple[Tensor, Tensor]:
    """The weights for `(n, m)` targets, and each row's scores from the folds that it is not in."""
    # A sparse feature that no row has keeps the weight 0.
    split, width = features.dense.shape[1], features.sparse.shape[1]
    present = torch.from_numpy(features.sparse.getnnz(0) > 0)
    features = features._replace(sparse=features.sparse[:, present.numpy()])
    transposed = features.sparse.T.tocsr()
    # One pass over the features serves all the fits: the whole one, and one for each fold.
    held_out = folds[:, None] == torch.arange(-1, int(folds.max()) + 1)
    fits, weights, scores = held_out.shape[1], [], []
    row_weights = _balancing_weights(targets, ~held_out)
    for some in targets.split(max(1, _COLUMNS_AT_ONCE // fits), dim=1):
        used = row_weights.repeat_interleave(some.shape[1], dim=1)
        found = _solve(features, transposed, some.repeat(1, fits), used, penalty, on_step)
        weights.append(found[:, : some.shape[1]].clone())
        scores.append(features.times(found).unflatten(1, (fits, -1))[held_out])
        del found
    whole = torch.zeros(split + width + 1, targets.shape[1])
    whole[pad(present, (split, 1), value=True)] = torch.cat(weights, 1)
    return whole, torch.cat(scores, 1)


def _balancing_weights(targets: Tensor, used: Tensor) -> Tensor:
    """`(n, fits)` weights of the rows, under which each class weighs in a fold what it does in all.

    A class that a fold has left with fewer examples would otherwise lose to the others.
    """
    shortfalls = targets.sum(0)[:, None] / (targets.T @ used.float()).clamp_min(1)
    labels = targets.sum(1, keepdim=True)
    return used * torch.where(labels > 0, targets @ shortfalls / labels, 1 / used.float().mean(0))


def _solve(
    features: Features,
    transposed: Any,
    targets: Tensor,
    row_weights: Tensor,
    penalty: float,
    on_step: Callable[[], Any],
) -> Tensor:
    used = (row_weights > 0).float()
    penalties = penalty / torch.where(row_weights > 0, row_weights, 1)
    present, variances = transposed.sign(), torch.empty(transposed.shape[0], targets.shape[1])
    for own, *parts in zip(*(t.split(8, dim=1) for t in (variances, targets, used)), strict=True):
        own.copy_(_variances(present, *parts))
    del present

    def weights_of(dual: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        sparse = _product(transposed, dual).mul_(variances)
        return (dual.T @ features.dense).T, sparse, dual.sum(0, keepdim=True)

    means = (targets * row_weights).sum(0) / row_weights.sum(0).clamp_min(1)
    residual = (targets - means) * used
    dual, direction = torch.zeros_like(residual), residual.clone()
    enough = _TOLERANCE**2 * (square := residual.square().sum(0))
    for _ in range(_MOST_STEPS):
        if (square <= enough).all():
            break
        image = features.times_parts(*weights_of(direction)) * used + penalties * direction
        step = square / (direction * image).sum(0).clamp_min(1e-30)
        dual += step * direction
        residual -= step * image
        before, square = square, residual.square().sum(0)
        direction = residual + square / before.clamp_min(1e-30) * direction
        on_step()
    weights = torch.cat(weights_of(dual))
    weights[-1] += means
    return weights


def _product(sparse: Any, dense: Tensor) -> Tensor:
    """torch's sum of looked-up rows uses every thread, and SciPy's product only one."""
    places, starts, values = map(torch.from_numpy, (sparse.indices, sparse.indptr, sparse.data))
    rows = dense.contiguous()
    return embedding_bag(places, rows, starts[:-1], mode="sum", per_sample_weights=values)


def _variances(present: Any, targets: Tensor, used: Tensor) -> Tensor:
    """For each sparse feature and column, on average 1. They come from the `used` rows alone."""
    inside, outside = (_product(present, side * used) for side in (targets, 1 - targets))
    both = inside + outside
    share = (inside.sum(0) / both.sum(0).clamp_min(1)).clamp(1e-6, 1 - 1e-6)
    smoothing = 1 / share.minimum(1 - share)
    squares = ((inside / share + smoothing) / (outside / (1 - share) + smoothing)).log_().square_()
    usual = (squares * both).sum(0) / both.sum(0).clamp_min(1)
    examples = (targets * used).sum(0)
    trust = examples / (examples + _EXAMPLES_TO_TRUST) / 2
    return 1 - trust + trust * squares / usual.clamp_min(1e-6)
