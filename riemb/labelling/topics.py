"""How many clusters some texts have, and the words that mark each one."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from riemb.geometry import Cosine, Sphere
from riemb.io.bars import bar
from riemb.labelling.k_means import k_means
from riemb.text.bags import Bags

_CANDIDATES = (*range(2, 11), 12, 14, 16, 18, 20, 24, 28, 32, 40, 50)
_LEAST_MEAN_SIZE, _KEYWORDS = 5, 10


def choose_k(features: Tensor, seed: int, progress: bool) -> tuple[int, str]:
    """The k whose spherical k-means has the best mean silhouette, and a sentence that says so."""
    from sklearn.metrics import silhouette_score

    vectors = normalize(features).cpu()
    distances = (1 - vectors @ vectors.T).clamp_min(0).fill_diagonal_(0).numpy()
    tried = [k for k in _CANDIDATES if k == 2 or k * _LEAST_MEAN_SIZE <= len(vectors)]
    scores = dict.fromkeys(tried, 0.0)
    for k in bar("choosing k", "values", progress, iterable=tried):
        groups = k_means(Sphere(vectors.shape[1]), Cosine(), vectors[..., None], k, seed)[0]
        if 1 < len(torch.unique(groups)) < len(vectors):
            scores[k] = silhouette_score(distances, groups.numpy(), metric="precomputed")
    best = max(scores, key=scores.__getitem__)
    return best, (
        f"k = {best} has the highest mean silhouette, {scores[best]:.3f}, of the {len(tried)} "
        f"values from 2 to {tried[-1]} that were tried on {len(vectors):,} texts"
    )


def keywords(
    blocks: Iterable[tuple[Bags, np.ndarray]], k: int, words: Sequence[str]
) -> list[list[str]]:
    """For blocks of texts with their clusters: the words with the highest p log(p / q).

    p is a word's share of the distinct words of a cluster's texts, and q its share in all texts.
    """
    from scipy.sparse import csr_matrix

    counts = csr_matrix((k, len(words)))
    for bags, groups in blocks:
        texts, rows, _ = bags.distinct()
        counts += csr_matrix((np.ones(len(rows)), (groups[texts], rows)), counts.shape)
    overall, found = np.asarray(counts.sum(0)).ravel() / counts.sum(), []
    for own in counts:
        shares = own.data / own.sum()
        gains = shares * np.log(shares / overall[own.indices])
        ranked = (
            words[own.indices[at]] for at in np.argsort(-gains, kind="stable") if gains[at] > 0
        )
        found.append([word for word in ranked if not word.isdecimal()][:_KEYWORDS])
    return found
