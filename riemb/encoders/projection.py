"""Narrows a transformer's token vectors to the directions in which a corpus varies most."""

from typing import NamedTuple

from torch import Tensor
from torch.nn.functional import normalize

from riemb.geometry.spectral import eigh

# The mean of few tokens is shrunk, or it would leave nothing of a text of one word.
_PRIOR_TOKENS = 10


class Projection(NamedTuple):
    mean: Tensor  # (width,)
    axes: Tensor  # (width, d), orthonormal

    @classmethod
    def fit(cls, tokens: Tensor, dim: int) -> "Projection":
        """The principal components of `(tokens, width)` vectors, on the CPU."""
        units = normalize(tokens.float())
        mean = units.sum(0) / (len(units) + _PRIOR_TOKENS)
        axes = eigh(((units - mean).T @ (units - mean)).cpu().double())[1]
        return cls(mean.cpu(), axes.flip(1)[:, :dim].float().contiguous())

    def __call__(self, tokens: Tensor) -> Tensor:
        """`(..., d)` unit vectors."""
        centred = normalize(tokens, dim=-1) - self.mean.to(tokens)
        return normalize(centred @ self.axes.to(tokens), dim=-1)
