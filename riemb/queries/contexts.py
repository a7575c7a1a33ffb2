"""Senses and idioms from the subspace that a word's context spans.

K-Grassmeans is from Mu, Bhat and Viswanath, "Geometry of Polysemy", and the literalness score
from Gong, Bhat and Viswanath, "Geometry of Compositionality" (both 2017).
"""

import torch
from torch import Tensor

from riemb.queries.means import principal_means

_STARTS = 5
_MOST_ROUNDS = 100


@torch.no_grad()
def k_grassmeans(contexts: Tensor, k: int, seed: int) -> tuple[Tensor, Tensor]:
    """k directions `(k, d)` that lie near the `(n, d, rank)` subspaces, and `(n, k)` fits.

    A fit is the squared length of a direction's projection on a subspace. Each subspace goes to
    its best direction, and each direction moves to the top singular vector of its subspaces.
    """
    generator = torch.Generator().manual_seed(seed)
    tries = []
    for _ in range(_STARTS):
        groups = (torch.randperm(len(contexts), generator=generator) % k).to(contexts.device)
        directions = contexts.new_zeros(k, contexts.shape[1], 1)
        for _ in range(_MOST_ROUNDS):
            filled = torch.bincount(groups, minlength=k)[:, None, None] > 0
            moved = principal_means(contexts, groups, directions, weighted=False)
            directions = torch.where(filled, moved, directions)
            fits = (directions[..., 0] @ contexts).square().sum(-1)
            before, groups = groups, fits.argmax(1)
            if torch.equal(groups, before):
                break
        tries.append((directions[..., 0], fits))
    return max(tries, key=lambda found: float(found[1].amax(1).sum()))


def projected_cosine(vector: Tensor, basis: Tensor) -> float:
    """The cosine between a `(d,)` vector and its projection on a `(d, rank)` subspace."""
    return min(1.0, float((vector @ basis).norm() / vector.norm().clamp_min(1e-30)))
