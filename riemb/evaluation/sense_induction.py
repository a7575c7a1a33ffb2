"""How well the senses that are given to a word's uses agree with people's.

Each word gets a V-measure and an adjusted Rand index, and these are averaged. A word that the model
leaves with one sense scores 0. The methods of `unseen` never saw the test's contexts, and those of
`fitted` were fitted to them.
"""

import logging
import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from riemb.analysis.sense_contexts import ContextVectors, marked_uses
from riemb.analysis.sense_induction import induce_senses
from riemb.analysis.sense_refitting import Refitted, k_means
from riemb.analysis.senses import find_senses, senses_of
from riemb.config.settings import TaskSettings
from riemb.datasets.word_files import read_sense_uses
from riemb.errors import InputError, UserError
from riemb.evaluation.baselines import training_texts
from riemb.evaluation.task import Scores
from riemb.evaluation.word_task import WordTask
from riemb.model import Model

logger = logging.getLogger(__name__)

DATA_SETS = {"make_sense": "senses/make-sense.tsv", "coarsewsd20": "senses/coarsewsd20.tsv"}
_K = 3


def score(model: Model, path: Path, options: TaskSettings) -> dict[str, Scores]:
    from sklearn.metrics import adjusted_rand_score, v_measure_score

    uses, senses = read_sense_uses(path), find_senses(model)
    least = model.settings.model.split_count if senses and senses.is_signed and model.log else 0
    rows = {word: row for word in uses if (row := model.find(word)) is not None}
    rows = {word: row for word, row in rows.items() if model.vocabulary.counts[row] >= least}
    if not rows:
        raise InputError(f"the model has no senses for any of the {len(uses)} words of {path}")
    methods = _Methods(model, list(rows.values()), options.baselines)
    results: dict[str, list[tuple[float, float]]] = {}
    for row, word in {row: word for word, row in rows.items()}.items():
        spellings = (other for other in rows if rows[other] == row)
        truth, texts = zip(*(use for other in spellings for use in uses[other]), strict=True)
        for name, found in methods.senses(word, row, list(texts)):
            scores = v_measure_score(truth, found), adjusted_rand_score(truth, found)
            results.setdefault(name, []).append(scores)
    return {
        name: {
            "v_measure": statistics.fmean(v_measure for v_measure, _ in each),
            "ari": statistics.fmean(ari for _, ari in each),
            "covered": len(each),
            "total": len(uses) - len(rows) + len(each),
        }
        for name, each in results.items()
    }


class _Methods:
    def __init__(self, model: Model, rows: list[int], baselines: bool) -> None:
        has_vectors = model.geometry.words.has_vectors
        self.model, self.own = model, find_senses(model) if has_vectors else senses_of(model)
        self.baselines, self.on_corpus = baselines or self.own is None, None
        self.vectors = ContextVectors(model) if has_vectors else None
        if self.vectors and self.baselines:
            try:
                texts, wanted = training_texts(model), np.isin(range(len(model.vocabulary)), rows)
                blocks = partial(texts.blocks, 1 << 20)
                self.on_corpus = Refitted(self.vectors, blocks, wanted, _K, whitened=False)
            except UserError as reason:
                logger.warning("Leaving out k-means on the training corpus: %s", reason)

    def senses(self, word: str, row: int, texts: list[str]) -> Iterator[tuple[str, list[int]]]:
        """Each method's name, and the sense that it gives to each use."""
        model = self.model
        where = marked_uses(row, texts, model)
        if self.own is not None:
            yield "unseen/model", self.own.in_texts(row, texts).argmax(1).tolist()
        if self.vectors is None:
            return
        uses = self.vectors.uses(*where)
        if self.on_corpus is not None and self.on_corpus.has_several()[row]:
            yield "unseen/k_means", self.on_corpus.probabilities(uses).argmax(1).tolist()
        sums = self.vectors.sums(uses)
        if self.own is not None:
            centres, _ = k_means(sums, model.geometry.words.rank, self.vectors.whitening)
            yield "fitted/refit", (sums @ centres.T).argmax(1).tolist()
        if self.baselines:
            yield "fitted/k_means", (sums @ k_means(sums, _K)[0].T).argmax(1).tolist()
        if self.baselines and len(texts) >= _K:
            found = [0] * len(texts)
            for number, sense in enumerate(induce_senses(model, word, texts, _K)):
                for text in sense.texts:
                    found[text] = number
            yield "fitted/induce_senses", found


TASK = WordTask(DATA_SETS, score, options=("baselines",))
