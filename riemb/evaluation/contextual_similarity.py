"""Word similarity in context (SCWS): each word is stood for by the sense that its context picks."""

from pathlib import Path

from riemb.datasets.pairs import ScoredPair
from riemb.datasets.word_files import read_pairs_in_context
from riemb.evaluation.word_similarity import score_covered, spearman
from riemb.evaluation.word_task import WordTask
from riemb.model import Model
from riemb.runs.settings import TaskSettings

DATA_SETS = {"scws": "word-similarity/SCWS/ratings.txt"}


def score(model: Model, path: Path, options: TaskSettings) -> dict[str, dict[str, float]]:
    pairs = read_pairs_in_context(path)
    covered, similarities = score_covered(model, pairs)
    scores = {"without_context": spearman(similarities, covered)}
    if model.geometry.words.is_covariance:
        scores["with_context"] = spearman([_in_context(model, pair) for pair in covered], covered)
    return {"": scores | {"covered": len(covered), "total": len(pairs)}}


def _in_context(model: Model, pair: ScoredPair) -> float:
    first, second = (
        model.senses(word, k=0)[model.sense_in(word, context)].vector
        for word, context in zip(pair[:2], pair.contexts, strict=True)
    )
    return float(abs(first @ second))


TASK = WordTask(DATA_SETS, score)
