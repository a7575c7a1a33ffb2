"""Layers and batches that bring riemb's points into ordinary PyTorch programs."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import IterableDataset, get_worker_info

from riemb.errors import InputError
from riemb.geometry import Geometry, ManifoldEmbedding, MatrixManifold, Similarity
from riemb.model import Model
from riemb.pooling.density_layers import DensityPooling, density_score
from riemb.sampling.batches import Windows
from riemb.sampling.windows import Sampler
from riemb.store.imported import check_on_manifold
from riemb.store.run import Provenance
from riemb.text.bags import Bags, Texts
from riemb.training.pair_loss import Pairs

__all__ = ["DensityPooling", "Embedding", "InvariantFeatures", "Pairs", "batches", "density_score"]

_CHUNK_PAIRS = 1 << 20
Pairs.__module__ = __name__


class Embedding(ManifoldEmbedding):
    """A copy of a model's word table, with two more ids after the vocabulary's own.

    `unknown_id` has a point that can be learnt. `padding_id` gives zeros and gets no gradient.
    To fine-tune, use geoopt's Riemannian optimizers, which keep `weight` on its manifold.
    """

    # The place among the manifold's own, so that a pickle names no inner module; or a user's.
    _similarity: int | Similarity = 0

    def __init__(self, model: Model, *, freeze: bool = False, sparse: bool = False) -> None:
        manifold, points = model.geometry.words, model.words.points
        spare = ManifoldEmbedding.random(manifold, 2, torch.Generator().manual_seed(0)).points
        super().__init__(manifold, torch.cat([points, spare.to(points)]), sparse=sparse)
        self.weight.requires_grad_(not freeze)
        self.vocabulary, self.tokenizer = model.vocabulary, model.tokenizer
        self.unknown_id, self.padding_id = len(points), len(points) + 1
        similarity, listed = model.geometry.similarity, manifold.similarities
        kind = type(similarity)
        self._similarity = listed.index(kind) if kind in listed else similarity

    def to_model(self, model: Model | None = None) -> Model:
        """A `Model` of the present words.

        Given the `model` that they came from, it keeps that model's other tables.
        """
        points = self.points[: self.unknown_id].clone()
        check_on_manifold(self.manifold, points, self.vocabulary.words)
        if model is None:
            own, listed = self._similarity, self.manifold.similarities
            geometry = Geometry(self.manifold, None, listed[own]() if isinstance(own, int) else own)
            words = self.tokenizer, self.vocabulary, {"words": points}
            return Model(geometry, *words, provenance=Provenance(None, "fine-tuned words"))
        if (
            model.vocabulary.words != self.vocabulary.words
            or model.words.points.shape != points.shape
        ):
            raise InputError("this table was made from another model's words")
        tables = {name: table.clone() for name, table in model.tables.items()}
        tables["words"] = points.to(model.words.points)
        return model.replace(tables=tables, provenance=model.provenance.derived("fine-tuned words"))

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


class PairDataset(IterableDataset[Pairs]):
    """What `batches` gives. In a `DataLoader` with `batch_size=None`, the workers share a pass."""

    def __init__(
        self, sampler: Sampler, reach: int, batch_size: int, epoch: int, seed: int
    ) -> None:
        self._sampler, self._reach, self._batch_size, self._seed = sampler, reach, batch_size, seed
        self.epoch = epoch

    def set_epoch(self, epoch: int) -> None:
        """The next pass takes this epoch's draws."""
        self.epoch = epoch

    def __iter__(self) -> Iterator[Pairs]:
        return _in_batches(self._chunks(), self._batch_size)

    def _chunks(self) -> Iterator[Pairs]:
        sampler, reach, worker = self._sampler, self._reach, get_worker_info()
        generator = torch.Generator().manual_seed((self._seed << 20) + self.epoch)
        chunks = sampler.chunks(self.epoch, -(-sampler.tokens * reach // _CHUNK_PAIRS))
        for chunk in islice(chunks, worker.id, None, worker.num_workers) if worker else chunks:
            drawn = sampler.draw(chunk)
            offsets = torch.arange(-reach, reach + 1, device=drawn.tokens.device)
            inside = (offsets >= -drawn.before[:, None]) & (offsets <= drawn.after[:, None])
            places = (inside & (offsets != 0)).nonzero()
            at, slot = places[torch.randperm(len(places), generator=generator)].T
            words, contexts = drawn.tokens[at], drawn.tokens[at + offsets[slot]]
            yield Pairs(words, contexts, drawn.negatives[at], drawn.documents[at])


def batches(model: Model, texts: Texts, batch_size: int, *, epoch: int = 0) -> PairDataset:
    """One shuffled pass over the texts, on the model's device, for a training loop of your own.

    It is an `IterableDataset` of `Pairs`. The window, the negatives and the subsampling are those
    that the model was trained with. Each `epoch` has draws of its own; `set_epoch` changes it.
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
    return PairDataset(sampler, train.window, batch_size, epoch, settings.seed)


def _in_batches(chunks: Iterator[Pairs], size: int) -> Iterator[Pairs]:
    """Only the last batch is short."""
    rest = None
    for chunk in chunks:
        parts = chunk if rest is None else map(torch.cat, zip(rest, chunk, strict=True))
        *full, rest = map(Pairs._make, zip(*(part.split(size) for part in parts), strict=True))
        yield from full
    if rest is not None and len(rest.words):
        yield rest
