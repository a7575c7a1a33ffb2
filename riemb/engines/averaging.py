"""How several rows become the one point that is scored.

As in word2vec and fastText, each row of a mean gets the point's whole gradient, and not its share.
The fused engines have their own forms of these functions.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from riemb.geometry import MatrixManifold


def mean_of(total: Tensor, count: Tensor) -> Tensor:
    """total / count, with the gradient of the total."""
    return (total / count.clamp_min(1)).detach() + (total - total.detach())


def of_pieces(look_up: Callable[[Tensor], Tensor], pieces: Tensor) -> Tensor:
    """The `(n, width)` sums of the flat rows that `(n, most)` pieces name; −1 is no piece."""
    owners, places = (pieces >= 0).nonzero().T
    rows = look_up(pieces[owners, places].long())
    return rows.new_zeros(len(pieces), rows.shape[1]).index_add(0, owners, rows)


def projected_mean(total: Tensor, pieces: Tensor, manifold: MatrixManifold) -> Tensor:
    """The pieces' mean, on the manifold. Each piece gets the Riemannian gradient at that point."""
    point = manifold.projx(total.detach() / (pieces >= 0).sum(1, keepdim=True))
    if not total.requires_grad:
        return point
    # The map to the Riemannian gradient is linear and symmetric, so it is its own transpose.
    return point + manifold.egrad2rgrad(point, total - total.detach())


def in_blocks(table: Tensor, pieces: Tensor, manifold: MatrixManifold) -> Tensor:
    """The flat points of all the words whose pieces these are."""
    parts = pieces.to(table.device).split(4096)
    return torch.cat([projected_mean(of_pieces(table.__getitem__, p), p, manifold) for p in parts])
