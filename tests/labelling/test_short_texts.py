"""What the classifier and the clusters do for short texts, and how they explain themselves."""

import io
import random
import sys

import numpy as np
import pytest
import torch
from scipy.sparse import csr_matrix
from sklearn.svm import LinearSVC

import riemb
from riemb.labelling import linear
from riemb.labelling.choosing_rows import rows_to_label

TINY = {"dim": 8, "epochs": 2}
WORDS = {
    "billing": ["invoices", "refunds", "charged", "payments"],
    "delivery": ["parcels", "deliveries", "couriers", "shipping"],
    "天气": ["今天天气很好啊", "明天可能会下雨"],
}


@pytest.fixture(scope="module")
def tickets():
    draw, labels = random.Random(0), ["billing", "delivery"] * 30 + ["天气"] * 6
    common = ["the", "my", "very", "didn't"]
    return [
        " ".join(draw.choices(WORDS[one], k=3) + draw.sample(common, 2 * one.isascii()))
        for one in labels
    ], labels


@pytest.fixture(scope="module")
def fitted(tickets):
    return riemb.Classifier(settings=TINY, progress=False).fit(*tickets)


def test_it_labels_a_misspelt_word_and_the_few_chinese_rows(fitted):
    assert fitted.predict(["invoicess", "courier", "会下雨"]).tolist() == list(WORDS)


def test_confidence_falls_where_little_is_known(fitted):
    texts = ["invoices refunds charged", "the", "invoices zebra quartz violin jukebox"]
    sure, common, strange = fitted.predict_proba(texts).max(1)
    assert sure > 0.9
    assert common < 0.7
    assert strange < sure


def test_a_row_stays_unlabelled_below_the_probability_and_the_folder_remembers_it(fitted, cli):
    fitted.save("plain")
    strict = riemb.load("plain").set_params(min_probability=0.8)
    strict.save("strict")
    assert riemb.load("strict").predict(["invoices refunds", "the"]).tolist() == ["billing", None]
    assert "(no label)" in cli("predict", "checkpoint=plain", "text=the", "min_probability=0.8")[1]


def test_one_text_and_a_pipe_get_their_labels(fitted, cli, monkeypatch):
    fitted.save("run")
    out = cli("predict", "checkpoint=run", "text=my very late parcels", "explain=true")[1]
    label, _, _, strongest, *_ = out.splitlines()
    assert (label.split()[0], strongest.split()[0]) == ("delivery", "parcels")
    assert "give it as text=" in cli("predict", "checkpoint=run", "data.path=a", "explain=true")[2]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"id,text\n007,my refunds\n")))
    header, row = cli("predict", "checkpoint=run")[1].splitlines()
    assert header == "id,text,predicted,probability"
    assert row.startswith("007,my refunds,billing,")


def test_a_wrong_label_is_doubted_at_its_own_row(fitted, tickets):
    texts, labels = ["parcels", *tickets[0]], [None, "delivery", *tickets[1][1:]]
    (doubt,) = riemb.Classifier(fitted, progress=False).fit(texts, labels).doubts_
    assert doubt[:3] == (1, "delivery", "billing")


def test_the_rows_to_label_stand_for_different_groups_and_skip_the_odd_one():
    groups = np.array([0] * 5 + [1] * 5 + [2])
    features = linear.Features(torch.eye(3)[groups], csr_matrix((11, 1), dtype=np.float32))
    chances = np.array([[0.6, 0.4]] * 10 + [[0.5, 0.5]])
    assert sorted(groups[rows_to_label(features, chances, False, 2)]) == [0, 1]


def test_the_squared_hinge_agrees_with_liblinear(monkeypatch):
    monkeypatch.setattr(linear, "_TOLERANCE", 1e-5)
    dense = torch.randn(80, 3)
    dense, signs = torch.cat([dense, -dense]), (dense[:, 0] + dense[:, 1] / 2).sign()
    signs = torch.cat([signs, -signs])  # by symmetry there is no bias
    features = linear.Features(dense, csr_matrix(np.full((160, 1), 1e-9, np.float32)))
    targets, folds = (signs[:, None] + 1) / 2, torch.arange(160) % 2
    weights = linear.fit_linear(features, targets, folds, 1.0, True, lambda: None)[0]
    wanted = LinearSVC(C=0.5, fit_intercept=False, tol=1e-8).fit(dense, signs).coef_[0]
    np.testing.assert_allclose(2 * weights[:3, 0], wanted, atol=0.01)


def test_keywords_are_whole_words_also_with_a_stemmer(tickets):
    clusters = riemb.cluster(tickets[0][:60], 2, stemmer="english", progress=False, **TINY)
    found = sorted(sorted(words) for words in clusters.keywords)
    assert found == [sorted(WORDS["billing"]), sorted(WORDS["delivery"])]
