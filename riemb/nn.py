"""Layers and batches that bring riemb's points into ordinary PyTorch programs."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from riemb.errors import InputError
from riemb.geometry import ManifoldEmbedding, MatrixManifold
from riemb.model import Model
from riemb.pooling.density_layers import DensityPooling, density_score
from riemb.sampling.batches import Windows
from riemb.sampling.windows import Sampler
from riemb.text.bags import Bags, Texts

__all__ = ["DensityPooling", "Embedding", "InvariantFeatures", "Pairs", "batches", "density_score"]

_CHUNK_PAIRS = 1 << 20


class Embedding(ManifoldEmbedding):
    """A copy of a model's word table, with two more ids after the vocabulary's own.

    `unknown_id` has a point that can be learnt. `padding_id` gives zeros and gets no gradient.
    To fine-tune, use geoopt's Riemannian optimizers, which keep `weight` on its manifold.
    """

    def __init__(self, model: Model, *, freeze: bool = False, sparse: bool = False) -> None:
        manifold, points = model.geometry.words, model.words.points
        spare = ManifoldEmbedding.random(manifold, 2, torch.Generator().manual_seed(0)).points
        super().__init__(manifold, torch.cat([points, spare.to(points)]), sparse=sparse)
        self.weight.requires_grad_(not freeze)
        self.vocabulary, self.tokenizer = model.vocabulary, model.tokenizer
        self.unknown_id, self.padding_id = len(points), len(points) + 1

    def ids(self, texts: Texts, max_length: int | None = None) -> Tensor:
        """`(n, length)` ids of texts or token lists, padded at the end, on the table's device."""
        bags = Bags.of_texts(texts, self.tokenizer, self.vocabulary, self._find)
        lengths = torch.from_numpy(bags.lengths)
        present = torch.arange(bags.lengths.max(initial=0)) < lengths[:, None]
        ids = torch.full(present.shape, self.padding_id)
        ids[present] = torch.from_numpy(bags.tokens).long()
        return ids[:, :max_length].contiguous().to(self.weight.device)

    def forward(self, ids: Tensor | int | list[int]) -> Tensor:
        """`(..., d, r)` points."""
        rows = torch.as_tensor(ids, device=self.weight.device)
        flat = nn.functional.embedding(rows, self.weight, self.padding_id, sparse=self.sparse)
        return self.manifold.unflatten(flat * (rows != self.padding_id)[..., None])

    def _find(self, token: str) -> int:
        row = self.vocabulary.find(token, self.tokenizer.normalize)
        return self.unknown_id if row is None else row


class InvariantFeatures(nn.Module):
    """Turns `(..., d, r)` points into `(..., out_features)`, whichever basis stands for a point.

    A subspace or a covariance gives the upper triangle of XXᵀ, scaled so that the features' dot
    product is tr(XXᵀYYᵀ). Other points give their signed vector, or else their entries. With
    `out_features`, the layer learns that many directions w instead, and gives ‖Xᵀw‖ or the
    vector's dot product with w. Zeros give zeros.
    """

    def __init__(self, manifold: MatrixManifold, out_features: int | None = None) -> None:
        super().__init__()
        self.manifold = manifold
        self._unsigned = manifold.ignores_basis
        dim = manifold.dim - manifold.extra_rows
        width = dim if self._unsigned or manifold.has_vectors else dim * manifold.rank
        self.directions = (
            None if out_features is None else nn.Linear(width, out_features, bias=False)
        )
        if self.directions is not None:
            nn.init.normal_(self.directions.weight)  # points are of about unit length
        self.out_features = out_features or (math.comb(dim + 1, 2) if self._unsigned else width)

    def forward(self, points: Tensor) -> Tensor:
        manifold = self.manifold
        if points.shape[-2:-1] != (manifold.dim,):
            raise InputError(
                f"expected points of shape (..., {manifold.dim}, r), got {tuple(points.shape)}"
            )
        if self.directions is None:
            return manifold.invariant_features(points)
        if self._unsigned:
            return torch.linalg.vector_norm(self.directions(points.mT), dim=-2)
        return self.directions(manifold.invariant_features(points))


class Pairs(NamedTuple):
    """Row numbers, for n pairs of a centre word and one word of its window."""

    words: Tensor  # (n,) the centre words
    contexts: Tensor  # (n,)
    negatives: Tensor  # (n, negatives) negative samples; now and then one is the centre word
    documents: Tensor  # (n,) the place of each pair's text among the texts


def batches(model: Model, texts: Texts, batch_size: int, *, epoch: int = 0) -> Iterator[Pairs]:
    """One shuffled pass over the texts, on the model's device, for a training loop of your own.

    The window, the negatives and the subsampling are those that the model was trained with. Each
    `epoch` has draws of its own.
    """
    if batch_size < 1:
        raise InputError(f"batch_size must be at least 1, got {batch_size}")
    bags, settings = model.bags(texts), model.settings
    if len(bags.tokens) == 0:
        raise InputError("the texts have no known word")
    train, device = settings.train, model.words.weight.device
    windows = Windows(train.window, train.negatives, train.subsample, train.shuffle)
    counts = model.vocabulary.counts
    counts = counts if counts.any() else np.bincount(bags.tokens, minlength=len(counts))
    sampler = Sampler(bags, counts, windows, settings.seed, device)
    return _in_batches(_pairs(sampler, train.window, epoch, settings.seed), batch_size)


def _pairs(sampler: Sampler, reach: int, epoch: int, seed: int) -> Iterator[Pairs]:
    generator = torch.Generator().manual_seed((seed << 20) + epoch)
    for chunk in sampler.chunks(epoch, -(-sampler.tokens * reach // _CHUNK_PAIRS)):
        drawn = sampler.draw(chunk)
        offsets = torch.arange(-reach, reach + 1, device=drawn.tokens.device)
        inside = (offsets >= -drawn.before[:, None]) & (offsets <= drawn.after[:, None])
        places = (inside & (offsets != 0)).nonzero()
        at, slot = places[torch.randperm(len(places), generator=generator)].T
        words, contexts = drawn.tokens[at], drawn.tokens[at + offsets[slot]]
        yield Pairs(words, contexts, drawn.negatives[at], drawn.documents[at])


def _in_batches(chunks: Iterator[Pairs], size: int) -> Iterator[Pairs]:
    """Only the last batch is short."""
    rest = None
    for chunk in chunks:
        parts = chunk if rest is None else map(torch.cat, zip(rest, chunk, strict=True))
        *full, rest = map(Pairs._make, zip(*(part.split(size) for part in parts), strict=True))
        yield from full
    if rest is not None and len(rest.words):
        yield rest
