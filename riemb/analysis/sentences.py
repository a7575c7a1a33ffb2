"""Sentences as averages and as subspaces of their word vectors.

average   the mean of the known words' vectors
SIF       the mean weighted by a / (a + frequency), less its part along a common direction
          (Arora, Liang and Ma, 2017)
subspace  the span of the first N uncentred principal components (Mu, Bhat and Viswanath, 2017)
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from riemb.pooling.pool import principal_axes
from riemb.text.bags import Bags

_SIF_FREQUENCY = 1e-3
_BLOCK_ENTRIES = 1 << 22
# A direction with less than this share of the first one's energy is rounding error.
_RANK_TOLERANCE = 1e-10


def averages(vectors: Tensor, bags: Bags, weights: Tensor | None = None) -> Tensor:
    """`(n, d)`; zero for a text with no known word. `weights` has one entry for each word."""
    tokens, offsets = (torch.as_tensor(part, device=vectors.device).long() for part in bags)
    each = None if weights is None else weights.to(vectors)[tokens]
    sums = torch.nn.functional.embedding_bag(
        tokens, vectors, offsets, mode="sum", per_sample_weights=each, include_last_offset=True
    )
    return sums / offsets.diff().clamp_min(1)[:, None]


def frequencies(counts: np.ndarray) -> Tensor:
    return torch.from_numpy(counts / counts.sum())


def sif_weights(counts: np.ndarray) -> Tensor:
    return _SIF_FREQUENCY / (_SIF_FREQUENCY + frequencies(counts))


def common_direction(rows: Tensor) -> Tensor:
    """The first right singular vector of `(n, d)` rows; zero if they all are."""
    values, directions = torch.linalg.eigh(rows.double().T @ rows.double())
    return (directions[:, -1] * (values[-1] > 0)).to(rows)


def without(rows: Tensor, direction: Tensor) -> Tensor:
    return rows - (rows @ direction)[:, None] * direction


def subspaces(vectors: Tensor, bags: Bags, rank: int, energy: float | None = None) -> Tensor:
    """`(n, d, rank)` orthonormal bases, with the strongest direction first.

    Where a text's vectors span fewer dimensions, the remaining columns are zero. With `energy`,
    so are those beyond the fewest that hold this share of the text's energy.
    """
    dim = vectors.shape[1]
    bases = vectors.new_zeros(len(bags.lengths), dim, rank)
    for texts, words in _padded(vectors, bags):
        values, basis = principal_axes(words, rank)
        kept = values > _RANK_TOLERANCE * values[:, :1]
        if energy is not None:
            kept &= values.cumsum(1) - values < energy * words.square().sum((1, 2))[:, None]
        bases[texts, :, : basis.shape[-1]] = (basis * kept[:, None]).to(bases)
    return bases


def _padded(vectors: Tensor, bags: Bags) -> Iterator[tuple[Tensor, Tensor]]:
    """Non-empty texts of about one length, and their `(texts, length, d)` words in float64."""
    tokens, offsets = (torch.as_tensor(part, device=vectors.device).long() for part in bags)
    lengths = offsets.diff()
    widths = (lengths + 3) // 4 * 4
    for width in widths[widths > 0].unique().tolist():
        places = torch.arange(width, device=vectors.device)
        size = max(1, _BLOCK_ENTRIES // (width * vectors.shape[1]))
        for texts in (widths == width).nonzero()[:, 0].split(size):
            present = places < lengths[texts, None]
            words = vectors[tokens[offsets[texts, None] + places * present]]
            yield texts, words.double() * present[..., None]
