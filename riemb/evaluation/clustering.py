"""Clusters documents into as many clusters as they have labels, and compares the two."""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np
import torch
from torch import Tensor

from riemb.config.settings import TaskSettings
from riemb.errors import InputError
from riemb.evaluation.document_task import DocumentTask
from riemb.evaluation.spaces import Documents, Space, blocks
from riemb.evaluation.splits import labelled_rows, summarize
from riemb.evaluation.task import SAMPLED, Scores
from riemb.runtime.devices import check_memory_for

_SEEDS = 3


def score_k_means(documents: Documents, options: TaskSettings) -> Scores:
    """See `labelling/k_means.py`."""
    rows, labels = _labelled(documents)
    k, seeds = len(set(labels)), _seeds(documents, options)
    some = documents.affordable(
        list(range(len(rows))), len(seeds) * documents.space.clustering_work(k)
    )
    sampled = {SAMPLED: len(some)} if len(some) < len(rows) else {}
    found = (documents.space.clusters(rows[some], k, seed) for seed in seeds)
    return summarize([agreement([labels[at] for at in some], each) for each in found]) | sampled


def score_spectral(documents: Documents, options: TaskSettings) -> Scores:
    """k-means on the spectral embedding of the affinities exp(−γ dist²), as in scikit-learn."""
    from sklearn.cluster import KMeans

    rows, labels = _labelled(documents)
    k = len(set(labels))
    places = spectral_embedding(documents.space, rows, k, options.gamma)
    tries = (KMeans(k, n_init=10, random_state=seed) for seed in _seeds(documents, options))
    return summarize([agreement(labels, means.fit_predict(places).tolist()) for means in tries])


def spectral_embedding(space: Space, rows: Tensor, k: int, gamma: float) -> np.ndarray:
    """The first k eigenvectors of D^−½ A D^−½, times D^−½."""
    from scipy.sparse.linalg import LinearOperator, eigsh

    count = len(rows)
    if k >= count:
        raise InputError(f"there are {k} labels on only {count} documents")
    check_memory_for(4 * count**2, f"spectral clustering of {count:,} documents")
    # With a small γ all affinities are nearly 1, and float32 holds only their difference from it.
    below_one = torch.empty(count, count)
    for target, part in zip(blocks(below_one), blocks(rows), strict=True):
        target.copy_(space.distances(part, rows).square_().mul_(-gamma).expm1_())
    below_one.fill_diagonal_(-1)  # no document is its own neighbour

    def affinities_times(vector: np.ndarray) -> np.ndarray:
        return (below_one @ torch.from_numpy(vector).float()).double().numpy() + vector.sum()

    scales = np.maximum(affinities_times(np.ones(count)), 1e-12) ** -0.5
    operator = LinearOperator(
        (count, count), lambda v: scales * affinities_times(scales * v.ravel()), dtype=float
    )
    start = np.random.default_rng(0).normal(size=count)
    places = scales[:, None] * eigsh(operator, k, which="LA", v0=start, tol=1e-4)[1]
    return places / np.abs(places).max()


def agreement(labels: Sequence[Hashable], clusters: Sequence[int]) -> Scores:
    from sklearn import metrics

    return {
        "mi": float(metrics.mutual_info_score(labels, clusters)),
        "nmi": float(metrics.normalized_mutual_info_score(labels, clusters)),
        "ari": float(metrics.adjusted_rand_score(labels, clusters)),
        "purity": purity(labels, clusters),
    }


def purity(classes: Sequence[Hashable], clusters: Sequence[int]) -> float:
    """The share of items that belong to their cluster's most frequent class."""
    largest: dict[int, int] = {}
    for (cluster, _), count in Counter(zip(clusters, classes, strict=True)).items():
        largest[cluster] = max(count, largest.get(cluster, 0))
    return sum(largest.values()) / len(classes)


def _labelled(documents: Documents) -> tuple[Tensor, list[str | None]]:
    rows, labels = labelled_rows(*documents[1:3]), documents.annotations.labels or []
    return torch.tensor(rows), [labels[row] for row in rows]


def _seeds(documents: Documents, options: TaskSettings) -> list[int]:
    return [(documents.seed + repeat) % 2**32 for repeat in range(options.repeats or _SEEDS)]


K_MEANS = DocumentTask(
    "clustering", score_k_means, range(2, 101), most_unasked=200_000, learns=False
)
SPECTRAL = DocumentTask(
    "spectral_clustering", score_spectral, options=("repeats", "validation", "gamma"), learns=False
)
