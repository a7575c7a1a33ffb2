"""Word similarity in context (SCWS): with the senses that each word's context picks."""

from pathlib import Path

from riemb.datasets.pairs import ScoredPair
from riemb.datasets.word_files import read_pairs_in_context
from riemb.evaluation.word_similarity import score_covered, spearman
from riemb.evaluation.word_task import WordTask
from riemb.model import Model
from riemb.queries.senses import marked_uses, senses_of
from riemb.runs.settings import TaskSettings

DATA_SETS = {"scws": "word-similarity/SCWS/ratings.txt"}


def score(model: Model, path: Path, options: TaskSettings) -> dict[str, dict[str, float]]:
    pairs = read_pairs_in_context(path)
    covered, similarities = score_covered(model, pairs)
    scores = {"without_context": spearman(similarities, covered)}
    manifold = model.geometry.words
    if manifold.is_covariance or manifold.has_sense_columns:
        found = [_in_context(model, pair) for pair in covered]
        for at, name in enumerate(["with_context", "weighted"]):
            scores[name] = spearman([both[at] for both in found], covered)
    return {"": scores | {"covered": len(covered), "total": len(pairs)}}


def _in_context(model: Model, pair: ScoredPair) -> tuple[float, float]:
    """The cosine of the two likeliest senses, and that of all pairs, weighted by their chances."""
    chooser, run, manifold = model._chooser(), model._as_run(), model.geometry.words
    weights, vectors = senses_of(manifold, model.points_of(pair[:2]))
    chances = list(weights)  # for a word that is known only by its spelling
    for side, row in enumerate(map(model.find, pair[:2])):
        if row is not None:
            uses = chooser.contexts.uses(*marked_uses(row, [pair.contexts[side]], run))
            chances[side] = chooser.probabilities(uses)[0]
    first, second = chances
    cosines = vectors[0].T @ vectors[1]
    cosines = cosines.abs() if manifold.is_covariance else cosines
    return float(cosines[first.argmax(), second.argmax()]), float(first @ cosines @ second)


TASK = WordTask(DATA_SETS, score)
