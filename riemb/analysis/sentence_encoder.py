"""`riemb.SentenceEncoder`."""

from typing import Self

import torch
from torch import Tensor

from riemb.analysis import sentences
from riemb.errors import InputError
from riemb.geometry import Euclidean, Grassmann, MatrixManifold
from riemb.runtime.public import public
from riemb.store.run import Run
from riemb.text.bags import Texts


@public
class SentenceEncoder:
    """Turns texts into points, with any model's signed word vectors and no training.

    `subspace` gives `(n, d, rank)` bases, points of `Grassmann(d, rank)`. A text whose vectors
    span only N < rank dimensions has N columns and then zeros. `average` and `sif` give
    `(n, d, 1)` vectors. A text with no known word is all zeros, and has similarity 0 to any other.
    """

    manifold: MatrixManifold

    def __init__(self, model: Run, method: str = "subspace", rank: int = 4) -> None:
        if method not in ("subspace", "average", "sif"):
            raise InputError(f"the method must be subspace, average or sif, got {method!r}")
        self.method = method
        self._model, self._vectors = model, model.vectors
        dim = self._vectors.shape[1]
        self.manifold = Grassmann(dim, rank) if method == "subspace" else Euclidean(dim)
        self._weights = None
        if method == "sif":
            counts = model.vocabulary.known_counts
            self._weights = sentences.sif_weights(counts)
            shares = (self._weights * sentences.frequencies(counts)).to(self._vectors)
            self._common = torch.nn.functional.normalize(shares @ self._vectors, dim=0)

    def fit(self, texts: Texts) -> Self:
        """Learn SIF's common direction from these texts, in place of the vocabulary's own."""
        if self.method == "sif":
            self._common = sentences.common_direction(self._averages(texts))
        return self

    def __call__(self, texts: Texts) -> Tensor:
        if self.method == "subspace":
            return sentences.subspaces(self._vectors, self._model.bags(texts), self.manifold.rank)
        vectors = self._averages(texts)
        vectors = sentences.without(vectors, self._common) if self.method == "sif" else vectors
        return vectors[..., None]

    def similarity(self, a: str | Tensor, b: str | Tensor) -> Tensor:
        """Of two texts, or broadcastable tensors of points: ‖AᵀB‖_F / (N₁N₂)^¼, or the cosine."""
        first, second = (self([item])[0] if isinstance(item, str) else item for item in (a, b))
        return self.manifold.similarities[0]().query(first, second)

    def _averages(self, texts: Texts) -> Tensor:
        return sentences.averages(self._vectors, self._model.bags(texts), self._weights)
