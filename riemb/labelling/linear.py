"""Ridge regression and the squared hinge, on dense and sparse features, by conjugate gradients.

It solves (XVXᵀ + 1 + λI) α = y for each column y of 0s and 1s, and the weights are VXᵀα. The
squared hinge ignores a row that scores beyond its target, so it solves again without those (Keerthi
and DeCoste, 2005). No matrix larger than the features is formed.

V is the diagonal of the weights' prior variances. A sparse feature's grows with its squared naive
Bayes log-count ratio (Wang and Manning, 2012), the more so the more examples the class has.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

_TOLERANCE, _MOST_STEPS = 1e-2, 300
_MOST_ROUNDS, _STEPS_IN_A_ROUND, _SHARES = 12, 10, (1.0, 0.7, 0.4, 0.15, 0.0)
_COLUMNS_AT_ONCE = 64
_EXAMPLES_TO_TRUST = 100


class Features(NamedTuple):
    """The rows of X, on the CPU. Weights have the dense rows, the sparse ones, and then a bias."""

    dense: Tensor
    sparse: Any  # a SciPy CSR matrix

    def rows(self, mask: Any) -> "Features":
        return Features(self.dense[mask], self.sparse[mask])

    def times(self, weights: Tensor) -> Tensor:
        return self.times_parts(*weights.split([self.dense.shape[1], self.sparse.shape[1], 1]))

    def times_parts(self, dense: Tensor, sparse: Tensor, bias: Tensor) -> Tensor:
        return _product(self.sparse, sparse).addmm_(self.dense, dense).add_(bias)


def fit_linear(
    features: Features,
    targets: Tensor,
    folds: Tensor,
    penalty: float,
    hinge: bool,
    on_step: Callable[[], Any],
) -> tuple[Tensor, Tensor]:
    """The weights for `(n, m)` targets, and each row's scores from the folds that it is not in."""
    # A sparse feature that no row has keeps the weight 0.
    split, width = features.dense.shape[1], features.sparse.shape[1]
    present = torch.from_numpy(features.sparse.getnnz(0) > 0)
    features = features._replace(sparse=features.sparse[:, present.numpy()])
    kernel = Kernel(features)
    # One pass over the features serves all the fits: the whole one, and one for each fold.
    held_out = folds[:, None] == torch.arange(-1, int(folds.max()) + 1)
    fits, weights, scores = held_out.shape[1], [], []
    row_weights = _balancing_weights(targets, ~held_out)
    for some in targets.split(max(1, _COLUMNS_AT_ONCE // fits), dim=1):
        used = row_weights.repeat_interleave(some.shape[1], dim=1)
        found = _solve(kernel, some.repeat(1, fits), used, penalty, hinge, on_step)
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


class Kernel:
    """Multiplies by XVXᵀ + 1."""

    def __init__(self, features: Features) -> None:
        self.features, self.transposed = features, features.sparse.T.tocsr()
        dense = features.dense
        self._of_dense = dense @ dense.T if len(dense) <= dense.shape[1] else None

    def weights(self, dual: Tensor, variances: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        sparse = _product(self.transposed, dual).mul_(variances)
        return (dual.T @ self.features.dense).T, sparse, dual.sum(0, keepdim=True)

    def times(self, dual: Tensor, variances: Tensor) -> Tensor:
        if self._of_dense is None:
            return self.features.times_parts(*self.weights(dual, variances))
        sparse = _product(self.features.sparse, _product(self.transposed, dual).mul_(variances))
        return sparse.addmm_(self._of_dense, dual).add_(dual.sum(0))


def _solve(
    kernel: Kernel,
    targets: Tensor,
    row_weights: Tensor,
    penalty: float,
    hinge: bool,
    on_step: Callable[[], Any],
) -> Tensor:
    used = (row_weights > 0).float()
    penalties = penalty / torch.where(row_weights > 0, row_weights, 1)
    present = kernel.transposed.sign()
    variances = torch.empty(present.shape[0], targets.shape[1])
    for own, *parts in zip(*(t.split(8, dim=1) for t in (variances, targets, used)), strict=True):
        own.copy_(_variances(present, *parts))
    del present

    def times(dual: Tensor) -> Tensor:
        on_step()
        return kernel.times(dual, variances) + penalties * dual

    means = (targets * row_weights).sum(0) / row_weights.sum(0).clamp_min(1)
    wanted, signs = targets - means, 2 * targets - 1
    enough = _TOLERANCE**2 * (wanted * used).square().sum(0)
    if hinge:
        dual = _hinge_solution(wanted, signs * used, penalties, times, enough)
    else:
        dual = torch.zeros_like(wanted)
        _improve(dual, wanted.clone(), used, times, enough, _MOST_STEPS)
    weights = torch.cat(kernel.weights(dual, variances))
    weights[-1] += means
    return weights


def _hinge_solution(
    wanted: Tensor,
    signs: Tensor,
    penalties: Tensor,
    times: Callable[[Tensor], Tensor],
    enough: Tensor,
) -> Tensor:
    """Newton's method. A row whose sign is 0 is not used.

    Each round solves for the rows that fall short of their targets, and goes as far towards that
    solution as lowers the loss.
    """
    dual, scores, tried = (torch.zeros_like(wanted) for _ in range(3))

    def loss(dual: Tensor, scores: Tensor) -> Tensor:
        return ((signs * (wanted - scores)).relu_().square_() / penalties + dual * scores).sum(0)

    for _ in range(_MOST_ROUNDS):
        active = (signs * (wanted - scores) > 0).float()
        if ((active * (wanted - scores) - penalties * dual).square().sum(0) <= 4 * enough).all():
            break
        tried *= active
        residual = wanted - times(tried)
        _improve(tried, residual, active, times, enough, _STEPS_IN_A_ROUND)
        its_scores = wanted - residual - penalties * tried
        losses = [loss(dual.lerp(tried, t), scores.lerp(its_scores, t)) for t in _SHARES]
        shares = torch.tensor(_SHARES)[torch.stack(losses).argmin(0)]
        dual.lerp_(tried, shares)
        scores.lerp_(its_scores, shares)
    return dual


def _improve(
    dual: Tensor,
    residual: Tensor,
    active: Tensor,
    times: Callable[[Tensor], Tensor],
    enough: Tensor,
    steps: int,
) -> None:
    """Conjugate gradients on the `active` rows of each column, in place."""
    direction = residual * active
    square = direction.square().sum(0)
    for _ in range(steps):
        if (square <= enough).all():
            break
        image = times(direction)
        step = square / (direction * image).sum(0).clamp_min(1e-30)
        dual += step * direction
        residual -= step * image
        left = residual * active
        before, square = square, left.square().sum(0)
        direction = left + square / before.clamp_min(1e-30) * direction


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
