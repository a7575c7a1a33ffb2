"""The losses, in PyTorch.

u is the centre word, v a word of its window, u' a negative that stands in for u, and D the
document. u and its negatives are the *candidates*, with u first.

    hinge        max(0, m − s(v,u) + s(v,u'))  and  max(0, m_doc − s(u,D) + s(u',D))
    joint_hinge  max(0, m − s(v,u) − s(u,D) + s(v,u') + s(u',D))
    logistic     −log σ(s(v,u)) − Σ log σ(−s(v,u'))  and the same with D for v
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from riemb.settings import ModelSettings

# (scores (n, candidates, partners), negatives that count (n, negatives, 1), margin)
#   -> the loss and the number of active terms, each (n, partners)
PairLoss = Callable[[Tensor, Tensor, float], tuple[Tensor, Tensor]]


def _hinge(scores: Tensor, counted: Tensor, margin: float) -> tuple[Tensor, Tensor]:
    violation = torch.relu(margin - scores[:, :1] + scores[:, 1:]) * counted
    return violation.sum(1), (violation > 0).sum(1)


def _logistic(scores: Tensor, counted: Tensor, margin: float) -> tuple[Tensor, Tensor]:
    """Its active terms are those that a hinge of margin 0 would count."""
    loss = -logsigmoid(scores[:, 0]) - (logsigmoid(-scores[:, 1:]) * counted).sum(1)
    return loss, ((scores[:, 1:] > scores[:, :1]) & counted).sum(1)


_LOSSES: dict[str, PairLoss] = {"hinge": _hinge, "logistic": _logistic}
# name: (the loss of one partner, whether the document's score joins each window score)
_OBJECTIVES = {
    "hinge": ("hinge", False),
    "joint_hinge": ("hinge", True),
    "logistic": ("logistic", False),
}


@dataclass(frozen=True)
class Objective:
    loss: str
    joint: bool
    margin: float
    document_margin: float

    @classmethod
    def named(cls, name: str, margin: float, document_margin: float) -> "Objective":
        return cls(*_OBJECTIVES[name], margin, document_margin)

    @classmethod
    def of(cls, model: ModelSettings) -> "Objective":
        return cls.named(model.objective, model.margin or 0, model.document_margin or 0)

    def __call__(
        self, window: Tensor, document: Tensor | None, present: Tensor, counted: Tensor
    ) -> Tensor:
        """The summed loss, the number of active terms and the number of terms, as `(3,)`.

        `window` is `(n, candidates, width)` and `document` is `(n, candidates, 1)`. `present`,
        `(n, width)`, marks the places that hold a word. `counted`, `(n, negatives)`, marks the
        negatives that differ from their centre word.
        """
        if document is not None and self.joint:
            window = window + document
        totals = self._totals(window, present, counted, self.margin)
        if document is not None and not self.joint:
            always = torch.ones_like(present[:, :1])
            totals = totals + self._totals(document, always, counted, self.document_margin)
        return totals

    def _totals(self, scores: Tensor, present: Tensor, counted: Tensor, margin: float) -> Tensor:
        loss, active = _LOSSES[self.loss](scores, counted[..., None], margin)
        terms = counted.sum(1, keepdim=True)
        return torch.stack([(value * present).sum().to(loss) for value in (loss, active, terms)])
