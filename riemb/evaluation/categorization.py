"""Purity of a clustering of words into as many clusters as they have categories.

The clustering is kernel k-means, with the query similarity as the kernel.
"""

import math
from pathlib import Path

import numpy as np
import torch

from riemb.datasets.word_files import read_categories
from riemb.evaluation.clustering import purity
from riemb.evaluation.word_task import WordTask
from riemb.model import Model
from riemb.runs.settings import TaskSettings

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
    known = [(row, kind) for word, kind in entries if (row := model.find(word)) is not None]
    value = math.nan
    if known:
        rows, categories = zip(*known, strict=True)
        k_means = KMeans(len(set(categories)), n_init=_STARTS, random_state=0)
        value = purity(categories, k_means.fit_predict(_features(model, list(rows))).tolist())
    return {"": {"purity": value, "covered": len(known), "total": len(entries)}}


def _features(model: Model, rows: list[int]) -> np.ndarray:
    """Vectors whose dot products are the words' similarities, less any negative eigenvalues."""
    points, similarity = model.words.points[rows], model.geometry.similarity
    kernel = torch.cat(
        [similarity.pairwise_query(part, points) for part in points.split(_BLOCK_WORDS)]
    )
    values, vectors = torch.linalg.eigh(kernel.cpu())
    kept = values > 1e-5 * values[-1]
    return (vectors[:, kept] * values[kept].sqrt()).numpy()


TASK = WordTask(DATA_SETS, score)
