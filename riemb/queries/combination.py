"""Word vectors made from both of a model's word tables."""

import torch
from torch import Tensor

from riemb.geometry import ManifoldEmbedding


@torch.no_grad()
def centred_sum(words: ManifoldEmbedding, contexts: ManifoldEmbedding) -> Tensor:
    """Word plus context, less the vocabulary's mean, back on the manifold: `(rows, d, r)`."""
    manifold = words.manifold
    manifold.vectors(words.points[:0])  # refuses points that have no sign
    total = words.weight + contexts.weight
    return manifold.unflatten(manifold.projx(total - total.mean(0)))
