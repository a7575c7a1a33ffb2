"""From a linear model's scores to probabilities and labels.

A class's logit is a · score + b, fitted on cross-validated scores. With one label to a text the
probabilities are the logits' softmax, and with several each is its own logit's sigmoid.

A softmax is sure of the best of many poor scores. So it has one more logit, for a text of none of
the classes, whose probability is spread over them all.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, softplus

# Normal priors keep the classes' logits alike until the data says otherwise. They are on the log
# of the slope that the classes share, on each one's log slope beside it, and on each one's bias.
_USUAL_SLOPE = 8.0
_SHARED_DEVIATION, _SLOPE_DEVIATION, _BIAS_DEVIATION = 1.0, 0.1, 0.3
_OTHER_ODDS = 0.25  # of a text that belongs to no class


class Calibration(NamedTuple):
    """Each is `(classes,)`, but there are no thresholds where a text has one label."""

    slopes: Tensor
    biases: Tensor
    thresholds: Tensor
    other: Tensor  # `(1,)`, the logit of a text that belongs to no class; or empty

    def probabilities(self, scores: Tensor) -> Tensor:
        logits = (scores * self.slopes + self.biases).double()
        if len(self.thresholds):
            return logits.sigmoid()
        shares = torch.cat([logits, self.other.double().expand(len(logits), -1)], 1).softmax(1)
        classes, other = shares.tensor_split([logits.shape[1]], 1)
        return classes + other.sum(1, keepdim=True) / logits.shape[1]

    def chosen(self, probabilities: Tensor, at_least_one: bool) -> Tensor:
        """Which classes each row is given."""
        best = torch.arange(len(self.slopes)) == probabilities.argmax(1, keepdim=True)
        if not len(self.thresholds):
            return best
        given = probabilities >= self.thresholds
        return given | (best & ~given.any(1, keepdim=True)) if at_least_one else given


@torch.enable_grad()
def calibrate(scores: Tensor, truth: Tensor, several: bool) -> Calibration:
    scores, targets = scores.double(), truth.double()
    shared = torch.zeros(2, 1, dtype=torch.float64, requires_grad=True)
    own = torch.zeros(2, scores.shape[1], dtype=torch.float64, requires_grad=True)
    loss_of = binary_cross_entropy_with_logits if several else cross_entropy

    def line() -> tuple[Tensor, Tensor]:
        slopes = (math.log(_USUAL_SLOPE) + shared[0] + _SLOPE_DEVIATION * own[0]).exp()
        # The classes turn around a score of ½, where a label is as likely as not.
        return slopes, shared[1] + _BIAS_DEVIATION * own[1] - slopes / 2

    def loss() -> Tensor:
        optimizer.zero_grad()
        slopes, biases = line()
        prior = ((shared / _SHARED_DEVIATION).square().sum() + own.square().sum()) / 2
        total = (loss_of(scores * slopes + biases, targets, reduction="sum") + prior) / len(scores)
        total.backward()
        return total

    optimizer = torch.optim.LBFGS([shared, own], max_iter=60, line_search_fn="strong_wolfe")
    optimizer.step(loss)
    slopes, biases = (part.detach() for part in line())
    thresholds = _thresholds((scores * slopes + biases).sigmoid()) if several else torch.zeros(0)
    has_other = not several and scores.shape[1] > 2  # two classes' scores only mirror each other
    other = _other_logit(scores * slopes + biases, truth) if has_other else torch.zeros(0)
    return Calibration(slopes.float(), biases.float(), thresholds.float(), other.float())


def _other_logit(logits: Tensor, truth: Tensor) -> Tensor:
    """A text without its own class's logit stands for a text of a class that was left out."""
    known, left_out = logits.logsumexp(1), logits.masked_fill(truth, -math.inf).logsumexp(1)
    tried = torch.linspace(float(left_out.min()) - 5, float(known.max()), 200)[:, None]
    losses = softplus(tried - known).mean(1) + _OTHER_ODDS * softplus(left_out - tried).mean(1)
    return tried[losses.argmin()]


def _thresholds(probabilities: Tensor) -> Tensor:
    """A label's F1 is highest at a threshold of half that F1 (Lipton et al., 2014)."""
    found = probabilities.sort(0, descending=True)[0].cumsum(0)
    return (found / (torch.arange(1, len(found) + 1)[:, None] + found[-1])).amax(0)
