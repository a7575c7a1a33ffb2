"""Word similarity in context (SCWS): with the senses that each word's context picks."""

from pathlib import Path

from riemb.analysis.senses import WordSenses, find_senses
from riemb.config.settings import TaskSettings
from riemb.datasets.pairs import ScoredPair
from riemb.datasets.word_files import read_pairs_in_context
from riemb.evaluation.word_similarity import score_covered, spearman
from riemb.evaluation.word_task import WordTask
from riemb.model import Model

DATA_SETS = {"scws": "word-similarity/SCWS/ratings.txt"}


def score(model: Model, path: Path, options: TaskSettings) -> dict[str, dict[str, float]]:
    pairs = read_pairs_in_context(path)
    covered, similarities = score_covered(model, pairs)
    scores = {"without_context": spearman(similarities, covered)}
    if senses := find_senses(model):
        found = [_in_context(model, senses, pair) for pair in covered]
        for at, name in enumerate(["with_context", "weighted"]):
            scores[name] = spearman([both[at] for both in found], covered)
    return {"": scores | {"covered": len(covered), "total": len(pairs)}}


def _in_context(model: Model, senses: WordSenses, pair: ScoredPair) -> tuple[float, float]:
    """The cosine of the two likeliest senses, and that of all pairs, weighted by their chances."""
    weights, vectors = senses.decompose(model.points_of(pair[:2]))
    chances = list(weights)  # for a word that is known only by its spelling
    for side, row in enumerate(map(model.find, pair[:2])):
        if row is not None:
            chances[side] = senses.in_texts(row, [pair.contexts[side]])[0]
    first, second = chances
    cosines = vectors[0].T @ vectors[1]
    cosines = cosines if senses.is_signed else cosines.abs()
    return float(cosines[first.argmax(), second.argmax()]), float(first @ cosines @ second)


TASK = WordTask(DATA_SETS, score)
