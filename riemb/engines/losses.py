"""The losses. Each is one PyTorch function of one pair's scores, from which every engine works.

`positive` is the centre word's similarity to a word of its window, or to its document. `negatives`
are the negative samples' similarities to it. `target` is what the pair should reach: a hinge's
margin over the negatives, or the score itself in a regression.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, softplus

from riemb.errors import InputError

# A user's loss: from a 0-d positive score and the `(negatives,)` scores to the loss.
Objective = Callable[[Tensor, Tensor], Tensor]


def hinge(target: Tensor | float, positive: Tensor, negatives: Tensor) -> Tensor:
    return torch.relu(target - positive.unsqueeze(-1) + negatives).sum(-1)


def logistic(target: Tensor | float, positive: Tensor, negatives: Tensor) -> Tensor:
    return -logsigmoid(positive) - logsigmoid(-negatives).sum(-1)


@dataclass(frozen=True)
class Loss:
    """A built-in loss: a sum over the negatives, whose function takes any leading axes."""

    name: str
    of_scores: Callable[..., Tensor]

    def takes(self, negatives: int) -> bool:
        """Whether a pair has a loss if only so many of its negatives count; else it is left out."""
        return True

    def of_pairs(
        self, target: Tensor | float, positive: Tensor, negatives: Tensor, counted: Tensor
    ) -> Tensor:
        """The `(...)` losses of many pairs. `counted` marks the `(..., k)` negatives that count."""
        alone = self.of_scores(target, positive, negatives[..., :0])
        if negatives.shape[-1] == 0:
            return alone
        each = self.of_scores(target, positive.unsqueeze(-1), negatives.unsqueeze(-1))
        return alone + torch.where(counted, each - alone.unsqueeze(-1), 0).sum(-1)


HINGE, LOGISTIC = Loss("hinge", hinge), Loss("logistic", logistic)


def softmax(scale: Tensor | float, positive: Tensor, negatives: Tensor) -> Tensor:
    return softplus((scale * negatives).logsumexp(-1) - scale * positive)


# The loss of edges. A child's parents share its negatives, so the kernels have it written out.
SOFTMAX = Loss("edge_softmax", softmax)


def group_softmax(scale: float, scores: Tensor, kinds: Tensor) -> Tensor:
    """The summed loss, active terms and terms of a `Batch` of edges, from `(n, places)` scores."""
    negatives = torch.where(kinds < 0, scores, -1e30)[:, None]
    counts = (kinds > 0) & (kinds < 0).any(1, keepdim=True)
    loss = torch.where(counts, kinds * softmax(scale, scores, negatives), 0).sum()
    active = counts & (negatives.amax(-1) > scores)
    return torch.stack([loss, active.sum().to(loss), counts.sum().to(loss)])


def _without_target(objective: Objective, target: float, *scores: Tensor) -> Tensor:
    return objective(*scores)


@dataclass(frozen=True)
class OwnLoss(Loss):
    """A user's function, which sees one pair at a time, and only the negatives that count."""

    objective: Objective

    @classmethod
    def of(cls, name: str, objective: Objective, negatives: int) -> "OwnLoss":
        value = objective(torch.tensor(0.5), torch.linspace(0.1, 0.3, negatives))
        if not isinstance(value, Tensor) or value.numel() != 1:
            given = f"shape {tuple(value.shape)}" if isinstance(value, Tensor) else repr(value)
            raise InputError(
                f"the objective {name} must give a tensor of one number for a pair, such as a sum "
                f"over the negatives; it gave {given:.60}"
            )
        return cls(name, partial(_without_target, objective), objective)

    def takes(self, negatives: int) -> bool:
        try:
            value = self.objective(torch.tensor(0.5), torch.linspace(0.1, 0.3, negatives))
        except (RuntimeError, IndexError, ValueError, ZeroDivisionError):
            return False  # such as the largest of no scores, or the second of one
        # The mean of no scores is NaN. With some, NaN is the function's fault, and must show.
        return negatives > 0 or bool(value.isfinite())

    def of_pairs(
        self, target: Tensor | float, positive: Tensor, negatives: Tensor, counted: Tensor
    ) -> Tensor:
        counted = counted.expand_as(negatives)
        counts, losses = counted.sum(-1), 0 * positive
        for count in counts.unique().tolist():
            if self.takes(count):
                pairs = counts == count
                scores = positive[pairs]
                others = negatives[pairs][counted[pairs]].view(len(scores), count)
                losses = losses.masked_scatter(pairs, self._each(scores, others).to(losses))
        return losses

    def _each(self, positive: Tensor, negatives: Tensor) -> Tensor:
        function = self.objective
        try:
            return torch.vmap(function, randomness="different")(positive, negatives)
        except RuntimeError:
            # vmap cannot follow a Python `if` on a score. Any other error is raised again here.
            return torch.stack([value.reshape(()) for value in map(function, positive, negatives)])
