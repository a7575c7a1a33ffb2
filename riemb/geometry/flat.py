"""The base of manifolds on which a step is an addition."""

import torch
from torch import Tensor

from riemb.geometry.manifold import MatrixManifold


class Flat(MatrixManifold):
    """All `dim × rank` matrices, unless a subclass bounds them in `projx`."""

    _fused_step = "flat"

    def start_from(self, noise: Tensor) -> Tensor:
        # Near the origin, with the variance of word2vec's start.
        return noise / (3**0.5 * self.dim)

    def projx(self, x: Tensor) -> Tensor:
        return x

    def proju(self, x: Tensor, u: Tensor) -> Tensor:
        return torch.broadcast_tensors(u, x)[0]

    def expmap(self, x: Tensor, u: Tensor) -> Tensor:
        return self.retr(x, u)

    def logmap(self, x: Tensor, y: Tensor) -> Tensor:
        return y - x

    def dist(self, x: Tensor, y: Tensor, *, keepdim: bool = False) -> Tensor:
        return torch.linalg.vector_norm(x - y, dim=-1, keepdim=keepdim)


def within(radius: float, vectors: Tensor) -> Tensor:
    """Each `(..., n)` vector, shortened to this length if it is longer."""
    length = torch.linalg.vector_norm(vectors, dim=-1, keepdim=True)
    return vectors * (radius / length.clamp_min(radius))
