"""Texts as densities over a transformer's token vectors.

A token that occurs n times in a text is pooled with the weight √idf · √n · 2.2 / (n + 1.2) at each
place. Together its places then weigh what a word does in `densities.py`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from riemb.encoders.pooling import pool
from riemb.encoders.projection import Projection, shrunk_mean
from riemb.encoders.transformer import Encoder, TokenVectors
from riemb.errors import InputError
from riemb.text.bm25 import SATURATION, inverse_frequency

# So many texts are enough to fit the projection.
SAMPLED_TEXTS = 256
_DIM, _RANK = 128, 32
_BATCH_TOKENS, _GPU_BATCH_TOKENS = 1 << 13, 1 << 17


class Statistics(NamedTuple):
    """What is fitted to a collection, on the CPU."""

    token_mean: Tensor  # (width,)
    token_axes: Tensor  # (width, d)
    token_idf: Tensor  # one for each token id
    text_mean: Tensor  # (width,)


def text_vectors(texts: Sequence[TokenVectors]) -> Tensor:
    """The model's own `(n, width)` vectors, on the CPU."""
    return torch.stack([text.text_vector for text in texts]).cpu()


def checked_shape(width: int, dim: int | None, rank: int | None) -> tuple[int, int]:
    dim = min(_DIM, width) if dim is None else dim
    rank = min(_RANK, max(1, dim // 4)) if rank is None else rank
    if not 1 <= rank <= dim <= width:
        raise InputError(
            f"expected 1 ≤ rank ≤ dim ≤ the encoder's width, {width}; got rank={rank} and dim={dim}"
        )
    return dim, rank


def fit_statistics(
    encoder: Encoder, blocks: Iterable[list[Any]], sample: Sequence[TokenVectors], dim: int
) -> Statistics:
    """The idf is that of all the blocks of texts, and the rest is fitted to the sample."""
    containing, count = np.zeros(encoder.vocabulary_size), 0
    for block in blocks:
        count += len(block)
        for ids in encoder.token_ids(block):
            containing[ids] += 1
    idf = torch.from_numpy(inverse_frequency(containing, count)).float()
    vectors = text_vectors(sample)
    projection = Projection.fit(torch.cat([text.vectors for text in sample]), dim)
    return Statistics(*projection, idf, shrunk_mean(vectors[vectors.any(1)]))


@dataclass(frozen=True)
class TokenPooler:
    """Its results are on the CPU, and are zero for a text without tokens."""

    statistics: Statistics
    rank: int

    def factors(self, texts: Sequence[TokenVectors]) -> Tensor:
        """The `(n, d, r)` factor U of each text's density UUᵀ."""
        factors = torch.zeros(len(texts), self.statistics.token_axes.shape[1], self.rank)
        sizes = np.array([len(text.ids) for text in texts])
        waiting = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        while len(waiting):
            most = _GPU_BATCH_TOKENS if texts[0].vectors.is_cuda else _BATCH_TOKENS
            batch, waiting = np.split(waiting, [max(1, most // sizes[waiting[0]])])
            tokens = self._project(pad_sequence([texts[at].vectors for at in batch], True))
            weights = pad_sequence([self._weights(texts[at].ids) for at in batch], True)
            factors[batch.tolist()] = pool(tokens, weights.to(tokens), self.rank).cpu()
        return factors

    def query_tokens(self, query: TokenVectors) -> tuple[Tensor, Tensor]:
        """Its `(tokens, d)` unit vectors, and their shares of its idf."""
        idf = self.statistics.token_idf[torch.from_numpy(query.ids)]
        return self._project(query.vectors).cpu(), idf / idf.sum()

    @property
    def vector_scale(self) -> float:
        """Above 1 for a model whose vectors all lie close together, so that its cosines count."""
        return max(1, 0.5 / (1 - float(self.statistics.text_mean.square().sum())))

    def _project(self, tokens: Tensor) -> Tensor:
        return Projection(self.statistics.token_mean, self.statistics.token_axes)(tokens)

    def _weights(self, ids: np.ndarray) -> Tensor:
        _, places, counts = np.unique(ids, return_inverse=True, return_counts=True)
        scales = torch.from_numpy((counts**0.5 * (SATURATION + 1) / (counts + SATURATION))[places])
        return self.statistics.token_idf[torch.from_numpy(ids)].sqrt() * scales
