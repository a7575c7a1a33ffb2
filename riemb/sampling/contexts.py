"""The words around some uses, and the probabilities that those give to a word's senses.

c = Σ share · (context vector − their mean over the corpus)
p = softmax(sharpness · Wᵀc + log weights)
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

SHARPNESS = 1.5


class Around(NamedTuple):
    rows: Tensor  # (uses, 2 · reach)
    shares: Tensor  # 0 beyond the text's ends, and for the word itself


def around(tokens: Tensor, texts: Tensor, places: Tensor, reach: int) -> Around:
    """For the uses at these places of `(n,)` tokens; `texts` says which text each token is in."""
    rows, owners = (
        pad(part.int(), (reach, reach), value=fill).unfold(0, 2 * reach + 1, 1)[places]
        for part, fill in ((tokens, 0), (texts, -1))
    )
    inside = (owners == owners[:, reach, None]) & (rows != rows[:, reach, None])
    return Around(rows, inside.float())


def context_sums(vectors: Tensor, mean: Tensor, near: Around) -> Tensor:
    """c, `(uses, d)`, from the `(words, d)` context vectors."""
    shares = near.shares.to(vectors)
    sums = embedding_bag(near.rows, vectors, mode="sum", per_sample_weights=shares)
    return sums.addr_(shares.sum(1), mean, alpha=-1)


def sense_logits(senses: Tensor, weights: Tensor, sums: Tensor) -> Tensor:
    """`(uses, r)` from each use's `(uses, r, d)` unit senses and their `(uses, r)` weights."""
    return SHARPNESS * torch.linalg.vecdot(senses, sums[:, None]) + weights.log()
