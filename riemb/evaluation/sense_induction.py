"""How well the senses that are given to a word's uses agree with people's.

Each word gets a V-measure and an adjusted Rand index, and these are averaged. A word that the model
leaves with one sense scores 0. The methods of `unseen` never saw the test's contexts, and those of
`fitted` were fitted to them.
"""

import logging
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from riemb.datasets.word_files import read_sense_uses
from riemb.errors import InputError, UserError
from riemb.evaluation.baselines import training_texts
from riemb.evaluation.task import Scores
from riemb.evaluation.word_task import WordTask
from riemb.model import Model
from riemb.queries.induction import induce_senses
from riemb.queries.refitting import Refitted, k_means
from riemb.queries.sense_choice import ContextVectors
from riemb.queries.senses import marked_uses
from riemb.runs.settings import TaskSettings

logger = logging.getLogger(__name__)

DATA_SETS = {"make_sense": "senses/make-sense.tsv", "coarsewsd20": "senses/coarsewsd20.tsv"}
_K = 3


def score(model: Model, path: Path, options: TaskSettings) -> dict[str, Scores]:
    from sklearn.metrics import adjusted_rand_score, v_measure_score

    manifold, uses = model.geometry.words, read_sense_uses(path)
    least = model.settings.get("model", {}).get("split_count", 0) * manifold.has_sense_columns
    rows = {word: row for word in uses if (row := model.find(word)) is not None}
    rows = {word: row for word, row in rows.items() if model.vocabulary.counts[row] >= least}
    if not rows:
        raise InputError(f"the model has no senses for any of the {len(uses)} words of {path}")
    methods = _Methods.of(model, list(rows.values()), options.baselines)
    results: dict[str, list[tuple[float, float]]] = {}
    for row, word in {row: word for word, row in rows.items()}.items():
        spellings = (other for other in rows if rows[other] == row)
        truth, texts = zip(*(use for other in spellings for use in uses[other]), strict=True)
        for name, found in methods.senses(word, row, list(texts)):
            scores = v_measure_score(truth, found), adjusted_rand_score(truth, found)
            results.setdefault(name, []).append(scores)
    return {
        name: {
            **dict(
                zip(
                    ("v_measure", "ari"),
                    map(statistics.fmean, zip(*each, strict=True)),
                    strict=True,
                )
            ),
            "covered": len(each),
            "total": len(uses) - len(rows) + len(each),
        }
        for name, each in results.items()
    }


@dataclass
class _Methods:
    model: Model
    has_senses: bool
    baselines: bool
    vectors: ContextVectors | None = None
    on_corpus: Refitted | None = None

    @classmethod
    def of(cls, model: Model, rows: list[int], baselines: bool) -> "_Methods":
        manifold = model.geometry.words
        has_senses = manifold.is_covariance or manifold.has_sense_columns
        methods = cls(model, has_senses, baselines or not has_senses)
        if not manifold.has_vectors:
            model._chooser()  # refuses a model that has neither
            return methods
        methods.vectors = ContextVectors(model._as_run())
        if methods.baselines:
            try:
                texts, wanted = training_texts(model), np.isin(range(len(model.vocabulary)), rows)
                methods.on_corpus = Refitted(
                    methods.vectors, lambda: texts.blocks(1 << 20), wanted, _K, whitened=False
                )
            except UserError as reason:
                logger.warning("Leaving out k-means on the training corpus: %s", reason)
        return methods

    def senses(self, word: str, row: int, texts: list[str]) -> Iterator[tuple[str, list[int]]]:
        """Each method's name, and the sense that it gives to each use."""
        model = self.model
        where = marked_uses(row, texts, model._as_run())
        if self.has_senses:
            chooser = model._chooser()
            yield (
                "unseen/model",
                chooser.probabilities(chooser.contexts.uses(*where)).argmax(1).tolist(),
            )
        if self.vectors is None:
            return
        uses = self.vectors.uses(*where)
        if self.on_corpus is not None and self.on_corpus.has_several()[row]:
            yield "unseen/k_means", self.on_corpus.probabilities(uses).argmax(1).tolist()
        sums = self.vectors.sums(uses)
        if self.has_senses:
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
