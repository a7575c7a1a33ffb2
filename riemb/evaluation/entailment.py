"""Lexical entailment: is the first word a kind of the second?

Graded pairs give Spearman's correlation, and pairs that are true or false the average precision.
The commoner of two words is usually the broader, so frequency stands beside the model, as does the
cosine, which knows no direction.
"""

import math
from pathlib import Path

import torch

from riemb.config.settings import TaskSettings
from riemb.datasets.pairs import ScoredPair
from riemb.datasets.word_files import read_entailment
from riemb.evaluation.word_similarity import spearman
from riemb.evaluation.word_task import WordTask
from riemb.geometry import MatrixManifold
from riemb.model import Model

DATA_SETS = {
    "hyperlex": "entailment/hyperlex-all.txt",
    "baroni2012": "entailment/baroni2012.tsv",
    "wbless": "entailment/wbless.tsv",
}


def score(model: Model, path: Path, options: TaskSettings) -> dict[str, dict[str, float]]:
    from sklearn.metrics import average_precision_score

    folds, results = read_entailment(path, options.score_column), {}
    is_graded = any(pair.score not in (0, 1) for pairs in folds.values() for pair in pairs)
    for fold, pairs in folds.items():
        covered = [pair for pair in pairs if all(map(model.knows, pair[:2]))]
        truth, scores = [pair.score for pair in covered], {}
        for name, found in _ways(model, covered).items():
            if is_graded:
                scores[name] = spearman(found, covered)
            else:
                scores[name] = average_precision_score(truth, found) if any(truth) else math.nan
        results[fold] = scores | {"covered": len(covered), "total": len(pairs)}
    return results


@torch.no_grad()
def _ways(model: Model, pairs: list[ScoredPair]) -> dict[str, list[float]]:
    narrow, broad = [pair.first for pair in pairs], [pair.second for pair in pairs]
    manifold, first, second = model.geometry.words, *map(model.points_of, (narrow, broad))
    ways = {}
    if type(manifold).entailment is not MatrixManifold.entailment:
        ranked = model.words.points[model.vocabulary.most_frequent_first()]
        ways["model"] = manifold.entailment(first, second, ranked).tolist()
    counts = model.vocabulary.known_counts

    def count(word: str) -> float:
        return counts.min() / 2 if (row := model.find(word)) is None else counts[row]

    ways["frequency"] = [count(b) / max(count(a), 1e-9) for a, b in zip(narrow, broad, strict=True)]
    if manifold.has_vectors:
        vectors = manifold.vectors(first), manifold.vectors(second)
        return ways | {"cosine": torch.cosine_similarity(*vectors, dim=-1).tolist()}
    return ways | {"cosine": model.similarity(first, second).tolist()}


TASK = WordTask(DATA_SETS, score)
