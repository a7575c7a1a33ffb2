"""How many clusters some texts have, and the words that mark each one."""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from riemb.geometry import Cosine, Sphere
from riemb.geometry.k_means import k_means
from riemb.io.bars import bar
from riemb.text.bags import Bags

_CANDIDATES = (*range(2, 11), 12, 14, 16, 18, 20, 24, 28, 32, 40)
_KEYWORDS = 10


def choose_k(features: Tensor, seed: int, progress: bool) -> tuple[int, str]:
    """The k whose spherical k-means has the best mean silhouette, and a sentence that says so."""
    from sklearn.metrics import silhouette_score

    vectors = normalize(features).cpu()
    distances = (1 - vectors @ vectors.T).clamp_min(0).fill_diagonal_(0).numpy()
    # Among few texts the silhouette keeps rising with k, so k stops at √(n / 2).
    tried = [k for k in _CANDIDATES if k == 2 or 2 * k**2 <= len(vectors)]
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

    p is the share of a cluster's texts that hold the word, and q that of all texts. Where a
    cluster's texts are longer than usual, q is raised in proportion.
    """
    from scipy.sparse import csr_matrix
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    counts, sizes = csr_matrix((k, len(words))), np.zeros(k)
    for bags, groups in blocks:
        texts, rows, _ = bags.distinct()
        counts += csr_matrix((np.ones(len(rows)), (groups[texts], rows)), counts.shape)
        sizes += np.bincount(groups, minlength=k)
    overall, found = np.asarray(counts.sum(0)).ravel() / sizes.sum(), []
    for own, size in zip(counts, sizes.clip(1), strict=True):
        shares = own.data / size
        expected = overall[own.indices] * max(1, shares.sum() / overall.sum())
        gains = shares * np.log(shares / expected)
        # Ties go by spelling, since the order in which words came would spell out a text.
        pairs = zip((-gains).tolist(), map(words.__getitem__, own.indices), strict=True)
        ranked = (word for loss, word in sorted(pairs) if loss < 0)
        telling = (one for one in ranked if not (one.isdecimal() or one in ENGLISH_STOP_WORDS))
        found.append(list(islice(telling, _KEYWORDS)))
    return found
