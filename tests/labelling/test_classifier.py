import copy
import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.sparse import csr_matrix
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.utils import estimator_checks

import riemb
from riemb.estimators import DocumentEmbedder
from riemb.labelling import linear
from riemb.labelling.calibration import calibrate
from riemb.labelling.tf_idf import TfIdf, Tokenized

NEW = ["apple pear fig", "iron tin zinc", "cat dog wolf"]


@pytest.fixture(scope="module")
def words(train):
    return train(evaluate=False, epochs=20)


@pytest.fixture(scope="module")
def fitted(words, topics):
    return riemb.Classifier(words).fit(*topics)


def test_unlabelled_rows_teach_words_that_no_labelled_row_has(topics):
    texts = ["apple", "pear", "iron", "zinc", "cat", "dog", *topics[0]]
    labels = ["fruit", "fruit", "metal", "metal", "beast", "beast", *[None] * 90]
    settings = {"dim": 16, "epochs": 20, "subsample": 0}
    classifier = riemb.Classifier(threads=1, settings=settings).fit(texts, labels)
    found = classifier.predict(["plum lime", "gold brass", "goat wolf"])
    assert found.tolist() == ["fruit", "metal", "beast"]


@pytest.mark.parametrize(
    "name", ["grassmann", "spectahedron", "long_matrix", "density", "gaussian"]
)
def test_it_stands_on_a_run_of_any_geometry(train, topics, name, tmp_path):
    train(model=name, evaluate=False, output=tmp_path, engine="torch", epochs=2)
    classifier = riemb.Classifier(str(tmp_path)).fit(*topics)
    assert classifier.predict(NEW).tolist() == ["fruit", "metal", "beast"]


def test_wide_vectors_are_narrowed_and_words_without_one_still_count(topics):
    names = ["the", "of", *(f"w{n}" for n in range(300))]
    vectors = riemb.Model.from_vectors(names, torch.randn(302, 300))
    classifier = riemb.Classifier(vectors).fit(*topics)
    assert classifier.model_.vectors.shape == (302, 128)
    assert classifier.score(*topics) == 1


def test_a_text_with_no_known_word_gets_the_commonest_label_or_none(fitted):
    assert fitted.predict(["qqq"]).tolist() == ["beast"]
    fitted = copy.copy(fitted).set_params(abstain=True)
    assert fitted.predict(["qqq", "", "cat"]).tolist() == [None, None, "beast"]
    assert fitted.predict_proba(["qqq"]) == pytest.approx(np.full((1, 3), 1 / 3))
    assert fitted.score(["qqq", "cat", "tin"], ["beast", "beast", None]) == 0.5
    assert fitted.predict([]).shape == (0,)


@pytest.mark.parametrize(
    ("form", "wanted"),
    [
        (lambda labels: [ord(label[0]) for label in labels], [102, 109, 98]),
        (
            lambda labels: pd.Series([*labels[:-1], None], dtype="string"),
            ["fruit", "metal", "beast"],
        ),
        (lambda labels: np.array([*(label == "fruit" for label in labels[1:]), np.nan]), [1, 0, 0]),
    ],
)
def test_labels_come_back_as_they_were_given(words, topics, form, wanted):
    assert riemb.Classifier(words).fit(topics[0], form(topics[1])).predict(NEW).tolist() == wanted


def test_several_labels_as_lists_or_as_a_matrix(words, topics):
    texts, labels = topics
    texts = [*texts, *(f"{a} {b}" for a, b in zip(texts[:30], texts[30:60], strict=True))]
    lists = [[label] for label in labels] + [["fruit", "metal"]] * 30
    new = [texts[70], texts[100], "qqq"]
    found = riemb.Classifier(words).fit(texts, lists).predict(new)
    assert found == [["beast"], ["fruit", "metal"], []]
    on_matrix = riemb.Classifier(words).fit(
        texts, matrix := MultiLabelBinarizer().fit_transform(lists)
    )
    assert on_matrix.predict(new).tolist() == [[1, 0, 0], [0, 1, 1], [0, 0, 0]]
    assert on_matrix.score(texts, matrix) > 0.95


def test_cross_validation_finds_nothing_in_shuffled_labels(words, topics, fitted):
    shuffled = np.random.default_rng(0).permutation(topics[1])
    classifier = riemb.Classifier(words).fit(topics[0], shuffled)
    for key in "f1", "tfidf_f1":
        assert np.mean([own[key] for own in classifier.scores_.values()]) < 0.5
    assert classifier.predict_proba(NEW).max() < 0.8
    assert fitted.scores_["beast"] == {"examples": 30, "f1": 1, "tfidf_f1": 1}


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("aabbc", "1 of 3 have only one or none: 'c'"),
        ("aaaaa", "at least two classes"),
        ([None] * 5, "no text has a label"),
        ("aabb", "4 labels for 5 texts"),
        ([1, 1, "a", "a", "a"], "all strings or all numbers"),
        ([0.5, 0.5, 1.5, 1.5, 1.5], "continuous"),
    ],
)
def test_bad_labels_are_refused_before_any_training(labels, message, monkeypatch):
    monkeypatch.delattr("riemb.encoders.choice.trained_words")
    with pytest.raises(ValueError, match=message):
        riemb.Classifier().fit(["cat dog"] * 5, list(labels))


def test_a_folder_and_a_pickle_give_the_same_probabilities_and_hold_no_document(fitted, tmp_path):
    fitted.save(tmp_path)
    with pytest.raises(FileExistsError):
        fitted.save(tmp_path)
    for other in riemb.load(tmp_path), pickle.loads(pickle.dumps(fitted)):
        assert np.array_equal(other.predict_proba(NEW), fitted.predict_proba(NEW))
        assert other.scores_ == fitted.scores_
    assert b"riemb.labelling" not in pickle.dumps(fitted)
    assert not any(b'"d17"' in path.read_bytes() for path in tmp_path.iterdir())
    assert len(riemb.load(tmp_path).model_.documents.weight) == 0


# scikit-learn's other checks fit on matrices of numbers.
@pytest.mark.parametrize(
    "name",
    [
        "estimator_cloneable",
        "estimator_repr",
        "estimator_tags_renamed",
        "valid_tag_types",
        "mixin_order",
        "no_attributes_set_in_init",
        "do_not_raise_errors_in_init_or_set_params",
        "parameters_default_constructible",
        "get_params_invariance",
        "set_params",
        "estimators_unfitted",
        "requires_y_none",
    ],
)
def test_scikit_learns_checks_that_need_no_numbers(name):
    assert getattr(estimator_checks, f"check_{name}")("Classifier", riemb.Classifier()) is None


def test_fitting_again_and_predicting_in_another_order_change_nothing(fitted, topics):
    again = clone(fitted).fit(*topics)
    wanted = fitted.predict_proba(topics[0])
    assert again.predict_proba(topics[0][::-1])[::-1] == pytest.approx(wanted, abs=1e-5)
    assert fitted.predict_proba(topics[0][:1]) == pytest.approx(wanted[:1], abs=1e-5)
    assert fitted.classes_[wanted.argmax(1)].tolist() == fitted.predict(topics[0]).tolist()
    assert wanted.sum(1) == pytest.approx(1)


def test_a_grid_search_tunes_the_penalty(words, topics):
    grid = {"penalty": [0.3, 3]}
    search = GridSearchCV(riemb.Classifier(words), grid, cv=2, scoring="f1_macro").fit(*topics)
    assert search.cv_results_["mean_test_score"].tolist() == [1, 1]


def test_an_embedder_stands_on_a_run_or_on_word_vectors(words, topics, tmp_path):
    words.save(tmp_path)
    features = DocumentEmbedder(str(tmp_path)).fit(["cat"]).transform(NEW)
    assert features == pytest.approx(words.embed(NEW)[..., 0].numpy())
    vectors = riemb.Model.from_vectors(words.vocabulary.words, words.vectors)
    assert DocumentEmbedder(vectors).fit_transform(topics[0]).shape == (90, 16 * 17 // 2)
    with pytest.raises(ValueError, match="dim is for training"):
        DocumentEmbedder(words, dim=8).fit(NEW)


def test_ridge_agrees_with_the_closed_form_on_every_fold(monkeypatch):
    monkeypatch.setattr(linear, "_TOLERANCE", 1e-6)
    dense, sparse = torch.rand(120, 4).double(), torch.rand(120, 6).double()
    classes, folds = torch.arange(120) % 19 % 14, torch.arange(120) % 4
    sparse *= torch.rand(120, 6) < 0.2 + 0.7 * (classes[:, None] == torch.arange(6))
    targets = torch.eye(14)[classes]
    features = linear.Features(dense.float(), csr_matrix(sparse.float().numpy()))
    weights, scores = linear.fit_linear(features, targets, folds, 2.0, False, lambda: None)
    for fold, label in product(range(-1, 4), range(14)):
        used, is_example = folds != fold, classes == label
        # The prior variances, from the naive Bayes ratio of the rows that are used.
        inside, outside = ((sparse[used & side] > 0).sum(0) for side in (is_example, ~is_example))
        share = inside.sum() / (inside + outside).sum()
        smoothing = 1 / min(share, 1 - share)
        squares = ((inside / share + smoothing) / (outside / (1 - share) + smoothing)).log() ** 2
        usual = (squares * (inside + outside)).sum() / (inside + outside).sum()
        trust = (examples := (used & is_example).sum()) / (examples + 100) / 2
        variances = 1 - trust + trust * squares / usual
        # Each class keeps the weight that it has among all the rows.
        row_weights = (classes.bincount() / classes[used].bincount(minlength=14))[classes[used]]
        kernel = dense @ dense.T + (sparse * variances) @ sparse.T + 1
        mean = (row_weights * is_example[used]).sum() / row_weights.sum()
        system = kernel[used][:, used] + torch.diag(2 / row_weights)
        wanted = (
            kernel[:, used] @ torch.linalg.solve(system, is_example[used].double() - mean) + mean
        )
        found, rows = (features.times(weights), used) if fold < 0 else (scores, ~used)
        torch.testing.assert_close(found[rows, label], wanted[rows].float(), atol=2e-4, rtol=0)


@pytest.mark.parametrize("several", [False, True])
def test_calibration_finds_the_probabilities_that_drew_the_labels(several):
    scores = torch.randn(5000, 3) / 3
    logits = 5 * scores + torch.tensor([-1.0, -2.0, -1.5])
    wanted = logits.sigmoid() if several else logits.softmax(1)
    truth = wanted.bernoulli() if several else torch.eye(3)[wanted.multinomial(1)[:, 0]]
    assert (
        calibrate(scores, truth > 0, several)._replace(other=torch.zeros(0)).probabilities(scores)
        - wanted
    ).abs().mean() < 0.015


def test_only_pairs_that_three_texts_share_are_kept_and_none_spans_two_texts():
    texts = ["not good", "", "not good owl", "so not good", "not"]
    tf_idf = TfIdf.fit([[Tokenized(text.split(), []) for text in texts]], with_grams=False)
    pairs = tf_idf([Tokenized(text.split(), []) for text in ("not good", "good owl not", "good")])[
        1
    ]
    assert (pairs.toarray() > 0).tolist() == [[True], [False], [False]]
