"""Narrows a transformer's token vectors to the directions in which a corpus varies most."""

from typing import NamedTuple

from torch import Tensor
from torch.nn.functional import normalize

from riemb.geometry.spectral import eigh

_PRIOR_COUNT = 10


def shrunk_mean(vectors: Tensor) -> Tensor:
    """The plain mean of few vectors would leave nothing of them once it is subtracted."""
    return vectors.sum(0) / (len(vectors) + _PRIOR_COUNT)


class Projection(NamedTuple):
    mean: Tensor  # (width,)
    axes: Tensor  # (width, d), orthonormal

    @classmethod
    def fit(cls, tokens: Tensor, dim: int) -> "Projection":
        """The principal components of `(tokens, width)` vectors, on the CPU."""
        units = normalize(tokens.float())
        mean = shrunk_mean(units)
        axes = eigh(((units - mean).T @ (units - mean)).cpu().double())[1]
        return cls(mean.cpu(), axes.flip(1)[:, :dim].float().contiguous())

    def __call__(self, tokens: Tensor) -> Tensor:
        """`(..., d)` unit vectors."""
        centred = normalize(tokens, dim=-1) - self.mean.to(tokens)
        return normalize(centred @ self.axes.to(tokens), dim=-1)
