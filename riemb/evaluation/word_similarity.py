"""Spearman's correlation between the query similarity and people's scores for word pairs."""

import math
from collections.abc import Sequence
from pathlib import Path

from riemb.config.settings import TaskSettings
from riemb.datasets.pairs import ScoredPair, read_word_pairs
from riemb.evaluation.task import ItemScores, Predictions
from riemb.evaluation.word_task import WordTask
from riemb.model import Model

DATA_SETS = {
    "wordsim353": "word-similarity/wordsim353/combined.tab",
    "men": "word-similarity/MEN/MEN_dataset_natural_form_full",
    "simlex999": "word-similarity/SimLex-999/SimLex-999.txt",
    "simverb3500": "word-similarity/SimVerb-3500/SimVerb-3500.txt",
    "rg65": "word-similarity/RG65/EN-RG-65.txt",
    "rare_words": "word-similarity/RareWords/EN-RW-STANFORD.txt",
    "mturk287": "word-similarity/MTurk-287/EN-MTurk-287.txt",
}


def score(model: Model, path: Path, options: TaskSettings) -> dict[str, dict[str, float]]:
    pairs = read_word_pairs(path, options.score_column)
    covered, similarities = score_covered(model, pairs)
    correlation = spearman(similarities, covered)
    scores = {"spearman": correlation, "covered": len(covered), "total": len(pairs)}
    places = {pair: place for place, pair in enumerate(pairs)}
    items, truth = [places[pair] for pair in covered], [pair.score for pair in covered]
    predictions = Predictions({"spearman": "spearman"}, items, truth, similarities)
    return {"": ItemScores(scores, predictions)}


def score_covered(model: Model, pairs: list[ScoredPair]) -> tuple[list[ScoredPair], list[float]]:
    """The pairs whose words the model knows, and their similarities."""
    covered = [pair for pair in pairs if all(map(model.knows, pair[:2]))]
    first, second = (model.points_of(pair[:2][side] for pair in covered) for side in (0, 1))
    return covered, model.similarity(first, second).tolist()


def spearman(found: Sequence[float], pairs: Sequence[ScoredPair]) -> float:
    """NaN where there is nothing to rank."""
    from scipy.stats import spearmanr

    wanted = [pair.score for pair in pairs]
    if min(len(set(found)), len(set(wanted))) < 2:
        return math.nan
    return float(spearmanr(found, wanted).statistic)


TASK = WordTask(DATA_SETS, score)
