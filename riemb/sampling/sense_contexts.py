"""The words around some uses, and the probabilities that those give to a word's senses.

c = Σ share · (context vector − their mean over the corpus)
p = softmax(sharpness · Wᵀc + ½ log weights)
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

SHARPNESS, _PRIOR = 1.5, 0.5


class Around(NamedTuple):
    rows: Tensor  # (uses, 2 · reach)
    shares: Tensor  # 0 beyond the text's ends, and for the word itself


def nearness(reach: int, near: float) -> Tensor:
    """The share of a word at each place of a window."""
    return 4 / (1 + torch.arange(-reach, reach + 1).abs() / near)


def around(tokens: Tensor, texts: Tensor, places: Tensor, reach: int, near: float) -> Around:
    """For the uses at these places of `(n,)` tokens; `texts` says which text each token is in."""
    rows, owners = (
        pad(part.int(), (reach, reach), value=fill).unfold(0, 2 * reach + 1, 1)[places]
        for part, fill in ((tokens, 0), (texts, -1))
    )
    inside = (owners == owners[:, reach, None]) & (rows != rows[:, reach, None])
    return Around(rows, inside * nearness(reach, near).to(rows.device))


def context_sums(vectors: Tensor, mean: Tensor, near: Around) -> Tensor:
    """c, `(uses, d)`, from the `(words, d)` context vectors."""
    shares = near.shares.to(vectors)
    sums = embedding_bag(near.rows, vectors, mode="sum", per_sample_weights=shares)
    return sums.addr_(shares.sum(1), mean, alpha=-1)


def sense_logits(fits: Tensor, weights: Tensor) -> Tensor:
    """From the `(uses, r)` products Wᵀc and the senses' weights."""
    return SHARPNESS * fits + _PRIOR * weights.log()
