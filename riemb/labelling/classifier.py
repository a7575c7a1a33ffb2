"""`riemb.Classifier`: labels for texts, from few labelled ones and any number of others."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from riemb.encoders.base import TextEncoder
from riemb.encoders.choice import EncoderSource, encoder_of, fitted_encoder
from riemb.errors import InputError
from riemb.io.bars import bar
from riemb.labelling.calibration import Calibration, calibrate
from riemb.labelling.choosing_rows import Doubt, doubts, rows_to_label
from riemb.labelling.features import BlockWeights, TextFeatures, by_experience
from riemb.labelling.fitted import Checkpoint, opened, save_fitted
from riemb.labelling.linear import Features, fit_linear
from riemb.labelling.targets import LISTS, MATRIX, ONE, Targets, given_classes, read_targets
from riemb.labelling.validation import held_out_f1, stratified_folds, svm_f1, test_scores
from riemb.ranking.queries import Text
from riemb.runtime.devices import allowed_cpus
from riemb.runtime.public import public
from riemb.store.heads import Head
from riemb.store.migration import migrate_head
from riemb.text.bags import Texts
from riemb.text.given import checked_texts
from riemb.text.passes import in_blocks, passes_over, sample_rows
from riemb.text.rows import whole_text

# Character n-grams and the hinge help where there is little to learn from, and cost much elsewhere.
_MOST_CHARACTERS = 6_000_000  # of the labelled texts
_MOST_EXPLAINED_WORDS, _MOST_CANDIDATES = 500, 3000


class Predictions(NamedTuple):
    probabilities: np.ndarray  # (texts, classes)
    given: np.ndarray  # (texts, classes), true for each predicted label
    known: np.ndarray  # (texts,), false for a text with no known word


@public
class Classifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier of texts, with one label or several for each.

    `model` gives the word vectors: a `Model`, an `Index`, or the path of one. Without it, `fit`
    trains words on all the texts, and `settings` holds keywords of `riemb.train`. An `encoder`,
    which is an `Encoder` or a name for one, takes the place of words. `penalty` is the L2
    penalty of the linear model. With `skip_rare`, a label with only one example is left out. With
    `abstain`, a text with no known word is predicted as None, which scikit-learn's own metrics
    refuse. So is a text whose likeliest label has less than `min_probability`.

    Once it is fitted, `classes_` are the labels and `model_` has the words. `scores_` has each
    class's `examples`, its cross-validated `f1`, and the `tfidf_f1` of TF-IDF with a linear SVM.
    `test_scores_` has each class's `examples` and `f1` in the test split, if there is one.
    `doubts_` lists the labelled texts that cross-validation labels otherwise, each with its `row`,
    its `given` and `suggested` label, and that one's `probability`. It is not saved.
    """

    def __init__(
        self,
        model: Checkpoint = None,
        *,
        encoder: EncoderSource = None,
        penalty: float = 1.0,
        skip_rare: bool = False,
        abstain: bool = False,
        min_probability: float = 0.0,
        seed: int = 0,
        threads: int | None = None,
        device: str = "auto",
        progress: bool = True,
        settings: dict[str, Any] | None = None,
    ) -> None:
        self.model = model
        self.encoder = encoder
        self.penalty = penalty
        self.skip_rare = skip_rare
        self.abstain = abstain
        self.min_probability = min_probability
        self.seed = seed
        self.threads = threads
        self.device = device
        self.progress = progress
        self.settings = settings

    def fit(self, X: Texts, y: Any, splits: Iterable[str | None] | None = None) -> Self:
        """`y` has a label or a list of labels for each text, or None; or it is a 0/1 matrix.

        A labelled text whose split is `test` is held out, and scored in `test_scores_`.
        """
        if not self.penalty > 0:
            raise InputError(f"penalty must be above 0, got {self.penalty!r}")
        if not 0 <= self.min_probability <= 1:
            raise InputError(f"min_probability must be from 0 to 1, got {self.min_probability!r}")
        targets, held_out = read_targets(y, splits, self.skip_rare)
        threads, seed = self.threads or allowed_cpus(), int(self.seed)
        settings = {"seed": seed, "threads": self.threads, "device": self.device}
        settings |= self.settings or {}
        with passes_over(X, self.progress) as all_texts:
            if all_texts.size != (size := targets.size + len(held_out)):
                raise InputError(f"got {size} labels for {all_texts.size} texts")
            texts = all_texts.without(set(held_out))
            encoder = fitted_encoder(opened(self.model), self.encoder, texts, settings)
            labelled = texts.without(set(range(texts.size)) - set(targets.rows)).source.read()
            size = sum(len(whole_text(document.text)) for document in labelled)
            weights = _block_weights(encoder, with_characters=size <= _MOST_CHARACTERS)
            fitted = TextFeatures.fit(encoder, texts, weights, threads, seed)
            encoding, copies = fitted.of_rows(texts, targets.rows, threads)
            head, found = self._fitted_head(fitted, encoding.features, targets, copies)
            rows = [row for row in range(all_texts.size) if row not in held_out]
            self.doubts_ = [doubt._replace(row=rows[doubt.row]) for doubt in found]
            self._restore(encoder, head)
            if held_out:
                blocks = all_texts.blocks("testing", held_out)
                given = np.concatenate([self.predictions(block).given for block in blocks])
                head.facts["test"] = test_scores(held_out.values(), targets.classes, given)
                self._restore(encoder, head)
        return self

    def predict(self, X: Texts) -> Any:
        """Labels in the form that `fit` was given.

        A text with no known word gets the most frequent class or, with `abstain`, None. Where
        texts have several labels, it gets none of them.
        """
        probabilities, given, known = self.all_predictions(X)
        if (form := self.head_.facts["form"]) == MATRIX:
            return given.astype(np.int64)
        answered = known if self.abstain else np.ones_like(known)
        if form == LISTS:
            rows = zip(given, answered, strict=True)
            return [self.classes_[row].tolist() if has_answer else None for row, has_answer in rows]
        labels = self.classes_[probabilities.argmax(1)]
        answered = answered & (probabilities.max(1) >= self.min_probability)
        return (
            labels if answered.all() else np.where(answered, labels.astype(object), np.array(None))
        )

    def predict_proba(self, X: Texts) -> np.ndarray:
        """Calibrated, `(texts, classes)`. A text with no known word gets each class's frequency."""
        return self.all_predictions(X).probabilities

    def label_next(self, X: Texts, count: int = 20) -> list[int]:
        """The places of those of these texts whose labels would teach it most.

        Of more than 3,000 texts, it looks at a sample. It leaves out those with no known word.
        """
        check_is_fitted(self)
        with passes_over(X) as texts:
            rows = np.array(sample_rows(texts.size, max(_MOST_CANDIDATES, count), int(self.seed)))
            (features, known), _ = self._features.of_rows(texts, rows.tolist(), self.threads)
        features = features.rows(known)
        several = self.head_.facts["form"] != ONE
        picks = rows_to_label(features, self._probabilities(features).numpy(), several, count)
        return rows[known][picks].tolist()

    def explain(self, text: str | Sequence[str]) -> list[tuple[str, float]]:
        """The text's words, each with how much the predicted label's logit falls without it.

        The words that speak most for the label come first.
        """
        check_is_fitted(self)
        (own,) = checked_texts([text])
        words = self.text_encoder.tokenizer.whole_words(own) if isinstance(own, str) else [*own]
        distinct = list(dict.fromkeys(words))[:_MOST_EXPLAINED_WORDS]
        shorter = ([word for word in words if word != left] for left in [None, *distinct])
        texts: list[Text] = [" ".join(some) if isinstance(own, str) else some for some in shorter]
        weights, slopes = self.head_.tensors["weights"], self.head_.tensors["slopes"]
        logits = self._features.of(texts, self.threads).features.times(weights) * slopes
        if self.head_.facts["form"] == ONE:  # a softmax sees only differences
            logits -= logits.mean(1, keepdim=True)
        label = self.predictions([own]).probabilities.argmax()
        falls = (logits[0, label] - logits[1:, label]).tolist()
        return sorted(zip(distinct, falls, strict=True), key=lambda pair: -pair[1])

    @property
    def text_encoder(self) -> TextEncoder:
        check_is_fitted(self)
        return self._features.encoder

    def score(self, X: Texts, y: Any, sample_weight: Any = None) -> float:
        """The share of the labelled texts whose labels are all predicted rightly."""
        found, wanted = (given_classes(labels)[1] for labels in (self.predict(X), y))
        if len(found) != len(wanted):
            raise InputError(f"got {len(wanted)} labels for {len(found)} texts")
        if not (rows := [row for row, own in enumerate(wanted) if own is not None]):
            raise InputError("no text has a label to score")
        weights = None if sample_weight is None else np.asarray(sample_weight)[rows]
        return float(np.average([{*(found[r] or ())} == {*wanted[r]} for r in rows], 0, weights))

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a folder that `riemb.load` and `riemb predict` open. It holds no text."""
        check_is_fitted(self)
        self.head_.facts["abstain"] = bool(self.abstain)
        self.head_.facts["min_probability"] = float(self.min_probability)
        save_fitted(self.text_encoder, self.head_, path, overwrite)

    def predictions(self, block: list[Text], threads: int | None = None) -> Predictions:
        features, known = self._features.of(block, threads or self.threads)
        probabilities = self._probabilities(features)
        given = self._calibration.chosen(probabilities, self.head_.facts["at_least_one"]).numpy()
        given &= known[:, None] & (probabilities.numpy() >= self.min_probability)
        frequencies = self.head_.tensors["frequencies"].numpy()
        return Predictions(np.where(known[:, None], probabilities, frequencies), given, known)

    def _probabilities(self, features: Features) -> torch.Tensor:
        return self._calibration.probabilities(features.times(self.head_.tensors["weights"]))

    def all_predictions(self, X: Texts) -> Predictions:
        check_is_fitted(self)
        blocks: Iterator[list] = in_blocks(checked_texts(X), "predicting", self.progress)
        none = np.zeros((0, len(self.classes_)))
        parts = [(none, none > 0, np.zeros(0, bool)), *map(self.predictions, blocks)]
        return Predictions(*map(np.concatenate, zip(*parts, strict=True)))

    def _fitted_head(
        self, fitted: TextFeatures, features: Features, targets: Targets, copies: np.ndarray
    ) -> tuple[Head, list[Doubt]]:
        truth, several, hinge = targets.truth, targets.form != ONE, fitted.weights.characters > 0
        folds = stratified_folds(truth, copies, self.seed)
        if folds.max() == 0:
            raise InputError("all the labelled texts are the same; label some that differ")
        with bar("fitting", "steps", self.progress) as shown:
            weights, scores = fit_linear(
                features, truth.float(), folds, self.penalty, hinge, shown.update
            )
        with bar(
            "scoring TF-IDF", "fits", self.progress, total=len(folds.unique()) * truth.shape[1]
        ) as shown:
            baseline = svm_f1(fitted.plain_tf_idf(features), truth, folds, several, shown.update)
        facts: dict[str, Any] = {
            "kind": "classifier",
            "classes": targets.classes,
            "form": targets.form,
        }
        facts |= {"folds": len(folds.unique()), "abstain": bool(self.abstain)}
        facts["min_probability"] = float(self.min_probability)
        facts |= {"penalty": float(self.penalty), "at_least_one": bool(truth.any(1).all())}
        facts |= {
            "examples": truth.sum(0).tolist(),
            "f1": held_out_f1(scores, truth, folds, several),
        }
        facts["tfidf_f1"], calibration = baseline, calibrate(scores, truth, several)
        tensors = {"weights": weights, "frequencies": truth.double().mean(0)}
        stored = fitted.head()
        head = Head(facts | stored.facts, tensors | stored.tensors | calibration._asdict())
        probabilities = calibration.probabilities(scores).numpy()
        return head, doubts(probabilities, truth.numpy(), targets.rows, targets.classes, several)

    def _restore(self, encoder: TextEncoder, head: Head) -> None:
        facts = head.facts
        self.test_scores_ = {
            label: {"examples": examples, "f1": f1} for label, examples, f1 in facts.get("test", ())
        }
        self.model_, self.head_, self.classes_ = encoder.model, head, np.array(facts["classes"])
        self._features = TextFeatures.of_head(encoder, head)
        self._calibration = Calibration(*map(head.tensors.__getitem__, Calibration._fields))
        self.scores_ = {
            label: {name: facts[name][at] for name in ("examples", "f1", "tfidf_f1")}
            for at, label in enumerate(facts["classes"])
        }

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.classifier_tags.multi_label = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = self.get_params(deep=False)
        if hasattr(self, "head_"):
            state["fitted"] = self.text_encoder.pickled(), *self.head_
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = {"abstain": True} | state  # as a classifier of format 4 always did
        Classifier.__init__(self, **{key: state[key] for key in state.keys() - {"fitted"}})
        if "fitted" in state:
            model, facts, tensors = state["fitted"]
            self._restore(encoder_of(model), Head(*migrate_head(facts, tensors)))


def _block_weights(encoder: TextEncoder, with_characters: bool) -> BlockWeights:
    if encoder.pretrained:
        return BlockWeights(1, 4, 0.25, 0.25, 0.5 * with_characters)
    dense = by_experience(encoder, 0.25, 1)
    if not with_characters:
        return BlockWeights(dense, dense, 1, 1, 0)
    return BlockWeights(dense, dense, 0.6, 0.4, 1.5)


def classifier_of(encoder: TextEncoder, head: Head) -> Classifier:
    classifier = Classifier(penalty=head.facts["penalty"], abstain=head.facts["abstain"])
    classifier.min_probability = head.facts.get("min_probability", 0.0)
    classifier._restore(encoder, head)
    return classifier
