"""Purity of a clustering of words into as many clusters as they have categories.

The clustering is kernel k-means, with the query similarity as the kernel.
"""

import math
from pathlib import Path

import numpy as np
import torch

from riemb.analysis.coordinates import as_kernel
from riemb.config.settings import TaskSettings
from riemb.datasets.word_files import read_categories
from riemb.evaluation.clustering import purity
from riemb.evaluation.word_task import WordTask
from riemb.model import Model

DATA_SETS = {
    "ap": "categorization/ap.tsv",
    "battig": "categorization/battig.tsv",
    "esslli_nouns": "categorization/esslli-2008-nouns.tsv",
    "esslli_verbs": "categorization/esslli-2008-verbs.tsv",
}
_BLOCK_WORDS = 256
_STARTS = 10


def score(model: Model, path: Path, options: TaskSettings) -> dict[str, dict[str, float]]:
    from sklearn.cluster import KMeans

    entries = read_categories(path)
    known = [(word, kind) for word, kind in entries if model.knows(word)]
    value = math.nan
    if known:
        words, categories = zip(*known, strict=True)
        k_means = KMeans(len(set(categories)), n_init=_STARTS, random_state=0)
        value = purity(categories, k_means.fit_predict(_features(model, list(words))).tolist())
    return {"": {"purity": value, "covered": len(known), "total": len(entries)}}


def _features(model: Model, words: list[str]) -> np.ndarray:
    """Vectors whose dot products are the words' similarities, less any negative eigenvalues."""
    points, similarity = model.points_of(words), model.geometry.similarity
    kernel = torch.cat(
        [similarity.pairwise_query(part, points) for part in points.split(_BLOCK_WORDS)]
    )
    values, vectors = torch.linalg.eigh(as_kernel(kernel, kernel.diagonal()).cpu())
    kept = values > 1e-5 * values[-1]
    return (vectors[:, kept] * values[kept].sqrt()).numpy()


TASK = WordTask(DATA_SETS, score)
