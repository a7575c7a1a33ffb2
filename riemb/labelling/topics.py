"""How many clusters some texts have, and the words that mark each one."""

from collections.abc import Callable, Iterable, Sequence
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
MOST_CLUSTERS = _CANDIDATES[-1]
_SPARE, _RANDOM_POINTS, _CLEAR_LEAD = 4, 1000, 0.2
_KEYWORDS = 10


def choose_k(features: Tensor, seed: int, progress: bool) -> tuple[int, str]:
    """The k whose clusters stand out most, and a sentence that says whether they are clear.

    k clusters span about k principal components. So each k is tried in a few more than those, and
    its mean silhouette is compared with that of random points.
    """
    centred = (features - features.mean(0)).cpu()
    left, values, _ = torch.linalg.svd(centred, full_matrices=False)
    components, generator = left * values, torch.Generator().manual_seed(seed)
    noise = torch.randn(
        min(len(components), _RANDOM_POINTS), MOST_CLUSTERS + _SPARE, generator=generator
    )
    # Few texts cannot show many clusters, so k stops at √(n / 2).
    tried = [k for k in _CANDIDATES if k == 2 or 2 * k**2 <= len(components)]
    leads = {}
    for k in bar("choosing k", "values", progress, iterable=tried):
        own = components[:, : k + _SPARE]
        leads[k] = _silhouette(own, k, seed) - _silhouette(noise[:, : own.shape[1]], k, seed)
    best = max(leads, key=leads.__getitem__)
    found = (
        f"of the values from 2 to {tried[-1]}, its silhouette leads that of random points the "
        f"most, by {leads[best]:.2f}"
    )
    if leads[best] >= _CLEAR_LEAD:
        return best, f"k = {best} stands out: {found}"
    advice = "The texts have no clear number of clusters, so set k if you can"
    return best, f"{advice}. k = {best} is taken: {found}"


def _silhouette(points: Tensor, k: int, seed: int) -> float:
    """Of spherical k-means."""
    from sklearn.metrics import silhouette_score

    vectors = normalize(points)
    groups = k_means(Sphere(vectors.shape[1]), Cosine(), vectors[..., None], k, seed)[0]
    if not 1 < len(torch.unique(groups)) < len(vectors):
        return 0.0
    distances = (1 - vectors @ vectors.T).clamp_min(0).fill_diagonal_(0).numpy()
    return float(silhouette_score(distances, groups.numpy(), metric="precomputed"))


def keywords(
    blocks: Iterable[tuple[Bags, np.ndarray]],
    k: int,
    words: Sequence[str],
    stems: Callable[[list[str]], list[str]],
) -> list[list[str]]:
    """For blocks of texts with their clusters: the words with the highest p log(p / q).

    p is the share of a cluster's texts that hold the word, and q that of all texts. Where a
    cluster's texts are longer than usual, q is raised in proportion.
    """
    from scipy.sparse import csr_matrix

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
        telling = (word for word in ranked if not _says_nothing(word))
        by_stem: dict[str, str] = {}
        for word in islice(telling, 3 * _KEYWORDS):
            by_stem.setdefault(stems([word])[0], word)
        found.append(list(by_stem.values())[:_KEYWORDS])
    return found


def _says_nothing(word: str) -> bool:
    """A number, an English stop word, or a contraction such as didn't."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    is_contraction = word.endswith(("n't", "'m", "'re", "'ve", "'ll", "'d"))
    return word.isdecimal() or is_contraction or word.removesuffix("'s") in ENGLISH_STOP_WORDS
