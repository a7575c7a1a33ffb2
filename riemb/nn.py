"""Layers that bring riemb's points into ordinary PyTorch networks."""

import math

import torch
from torch import Tensor, nn

from riemb.errors import InputError
from riemb.geometry import ManifoldEmbedding, MatrixManifold
from riemb.model import Model
from riemb.text.bags import Bags, Texts

__all__ = ["Embedding", "InvariantFeatures"]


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
        return ids[:, :max_length].to(self.weight.device)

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
        dim = manifold.dim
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
        if not self._unsigned:
            vectors = manifold.vectors(points) if manifold.has_vectors else manifold.flatten(points)
            return vectors if self.directions is None else self.directions(vectors)
        if self.directions is not None:
            return torch.linalg.vector_norm(self.directions(points.mT), dim=-2)
        rows, columns = torch.triu_indices(manifold.dim, manifold.dim, device=points.device)
        return (points @ points.mT)[..., rows, columns] * (1 + (rows != columns).to(points)).sqrt()
