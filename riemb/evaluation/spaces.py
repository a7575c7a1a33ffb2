"""What the document tasks need from a representation, whether points or sparse vectors."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from riemb.geometry import Frobenius, Grassmann, MatrixManifold, Similarity
from riemb.geometry.k_means import k_means
from riemb.nn import InvariantFeatures
from riemb.ranking.nearest import top_scores
from riemb.runtime.devices import check_memory_for
from riemb.text.annotations import Annotations

_BLOCK_ROWS = 512
_BLOCK_DISTANCES = 1 << 22
_LEAST_SAMPLE = 1000
_PRODUCT, _DECOMPOSITION = 600, 100_000


class Space(ABC):
    """Documents that are named by `(n,)` tensors of rows. Pairwise results are `(n, m)`."""

    @property
    def comparison_cost(self) -> float:
        """About how many multiply-adds' time it takes to compare two documents."""
        return 100

    def clustering_work(self, k: int) -> float:
        """About how many comparisons' time k-means takes for each document."""
        return 3000 + 100 * k

    @abstractmethod
    def distances(self, a: Tensor, b: Tensor) -> Tensor: ...

    def nearest(self, a: Tensor, b: Tensor, k: int) -> Tensor:
        """For each of a, the places in b of its k nearest."""
        parts = a.split(max(1, _BLOCK_DISTANCES // len(b)))
        return torch.cat([self.distances(part, b).topk(k, largest=False)[1] for part in parts])

    @abstractmethod
    def kernel(self, a: Tensor, b: Tensor, kind: str) -> Tensor: ...

    @abstractmethod
    def paired(self, a: Tensor, b: Tensor) -> Tensor:
        """The similarity of a[i] and b[i], for each i."""

    @abstractmethod
    def clusters(self, rows: Tensor, k: int, seed: int) -> list[int]:
        """By k-means."""

    @abstractmethod
    def features(self, rows: Tensor) -> Any:
        """`(n, features)` of unit length, as a tensor or a SciPy matrix."""


class Documents(NamedTuple):
    """A space, with what is known of its documents."""

    space: Space
    annotations: Annotations
    lengths: np.ndarray
    seed: int
    budget: float = math.inf

    def affordable(self, rows: list[int], comparisons_each: float) -> list[int]:
        """The rows, or as large a seeded sample as the budget allows."""
        count = max(_LEAST_SAMPLE, self.budget / (comparisons_each * self.space.comparison_cost))
        if count >= len(rows):
            return rows
        return sorted(np.random.default_rng(self.seed).choice(rows, int(count), False).tolist())


def blocks(rows: Tensor) -> tuple[Tensor, ...]:
    return rows.split(_BLOCK_ROWS)


@dataclass
class PointSpace(Space):
    manifold: MatrixManifold
    similarity: Similarity
    points: Tensor  # (rows, d, r)

    def distances(self, a: Tensor, b: Tensor) -> Tensor:
        return self._pairwise(self.similarity.pairwise_distance, a, b)

    @property
    def comparison_cost(self) -> float:
        """It leaves out the rank and the dimension, so that a sweep's cells get one sample."""
        cost = _DECOMPOSITION if self.similarity.sums_singular_values else _PRODUCT
        return cost / (50 if self.points.is_cuda else 1)

    def clustering_work(self, k: int) -> float:
        return super().clustering_work(k) * (1 if self.manifold.has_vectors else 3.5)

    def nearest(self, a: Tensor, b: Tensor, k: int) -> Tensor:
        def nearness(some: Tensor, block: Tensor) -> Tensor:
            return self.similarity.pairwise_distance(some, block).neg_()

        return top_scores(nearness, self.points[a], self.points[b], k)[1]

    def kernel(self, a: Tensor, b: Tensor, kind: str) -> Tensor:
        if kind == "own" or (kind == "auto" and not isinstance(self.manifold, Grassmann)):
            return self._pairwise(self.similarity.pairwise_query, a, b)
        return self._pairwise(Frobenius().pairwise, a, b).square_()  # tr(XXᵀYYᵀ)

    def paired(self, a: Tensor, b: Tensor) -> Tensor:
        return self.similarity.query(self.points[a], self.points[b])

    def clusters(self, rows: Tensor, k: int, seed: int) -> list[int]:
        return k_means(self.manifold, self.similarity, self.points[rows], k, seed)[0].tolist()

    def features(self, rows: Tensor) -> Tensor:
        layer = InvariantFeatures(self.manifold)
        check_memory_for(
            4 * len(rows) * layer.out_features, f"the features of {len(rows):,} documents"
        )
        features = self.points.new_empty(len(rows), layer.out_features, dtype=torch.float32)
        for target, part in zip(blocks(features), blocks(rows), strict=True):
            target.copy_(torch.nn.functional.normalize(layer(self.points[part]), dim=1))
        return features

    def _pairwise(self, function: Any, a: Tensor, b: Tensor) -> Tensor:
        # Parts whose Gram matrices stay in the cache.
        first, size = self.points[a], max(1, 2048 // self.points.shape[-1] ** 2)
        size *= 1 if self.points.device.type == "cpu" else 64
        return torch.cat([function(first, self.points[part]) for part in b.split(size)], 1)


@dataclass
class SparseSpace(Space):
    """Rows of unit length in a SciPy CSR matrix, compared by their cosine."""

    matrix: Any

    def distances(self, a: Tensor, b: Tensor) -> Tensor:
        return (2 - 2 * self.kernel(a, b, "own")).clamp_min(0).sqrt()

    def kernel(self, a: Tensor, b: Tensor, kind: str) -> Tensor:
        return torch.from_numpy((self.matrix[b.numpy()] @ self.matrix[a.numpy()].T).toarray().T)

    def paired(self, a: Tensor, b: Tensor) -> Tensor:
        products = self.matrix[a.numpy()].multiply(self.matrix[b.numpy()])
        return torch.from_numpy(np.asarray(products.sum(1)).ravel())

    def features(self, rows: Tensor) -> Any:
        return self.matrix[rows.numpy()]

    def clusters(self, rows: Tensor, k: int, seed: int) -> list[int]:
        from sklearn.cluster import KMeans

        return (
            KMeans(k, n_init=1, random_state=seed).fit_predict(self.matrix[rows.numpy()]).tolist()
        )
