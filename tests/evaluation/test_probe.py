import json
import random

import numpy as np
import pytest
import torch
from sklearn.metrics import f1_score
from sklearn.svm import LinearSVC

import riemb
from riemb.evaluation import probe


@pytest.fixture(scope="module")
def mixed(topic_words):
    """Texts of one topic or two, and their lists of labels."""
    draw = random.Random(0)
    labels = [draw.sample(list(topic_words), draw.randint(1, 2)) for _ in range(150)]
    return [
        " ".join(w for t in own for w in draw.choices(topic_words[t], k=12)) for own in labels
    ], labels


def test_several_labels_are_kept_and_probed_unasked(train, mixed, tmp_path):
    train(mixed[0], labels=mixed[1], model="density", baselines=True, output=tmp_path)
    model = riemb.load(tmp_path)
    assert model.document_labels == mixed[1]
    assert {name.split("/")[0] for name in model.metrics} == {"probe"}
    assert min(model.metrics[name]["macro_f1"] for name in ("probe", "probe/tfidf")) > 0.9
    with pytest.raises(ValueError, match="task=probe takes several"):
        riemb.evaluate(model, "classification")


def test_one_label_is_probed_too_and_labels_that_mean_nothing_score_low(train, topics):
    assert train(model="grassmann", task="probe").metrics["probe"]["macro_f1"] > 0.9
    labels = random.Random(0).sample(topics[1], 90)
    assert (
        train(topics[0], labels=labels, task="probe", repeats=5).metrics["probe"]["macro_f1"] < 0.5
    )


def test_the_classifier_is_liblinears():
    features = torch.nn.functional.normalize(torch.randn(200, 10) + 1)
    known = (features[:, :1] + 0.2 * torch.randn(200, 1)) > 0.5
    weights = probe._train_svms(features, known, torch.ones_like(known), 2.0)
    peer = LinearSVC(C=2, class_weight="balanced", intercept_scaling=100, dual=False, tol=1e-8)
    peer.fit(features.double(), known[:, 0])
    assert weights[:, 0].tolist() == pytest.approx([*peer.coef_[0], *peer.intercept_], abs=5e-3)


def test_f1_is_scikit_learns():
    truth, given = np.random.default_rng(0).random((2, 50, 4)) < 0.3
    wanted = {f"{kind}_f1": f1_score(truth, given, average=kind) for kind in ("macro", "micro")}
    assert probe._f1(truth, given) == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("name", "cells", "separator"),
    [
        ("a.tsv", ["['a', \"it's\"]", "['a']", "[]", ""], None),
        ("a.tsv", ["['a' \"it's\"]", "a", "[ ]", ""], None),
        ("a.tsv", ['["a","it\\u0027s","a"]', '["a"]', "[]", ""], None),
        ("a.tsv", ["a; it's", "a;", ";", ""], ";"),
        ("a.jsonl", [["a", "it's"], "a", [], None], None),
    ],
    ids=["pandas", "numpy", "json", "separator", "json lines"],
)
def test_lists_of_labels_are_read_however_they_were_written(
    train, tmp_path, name, cells, separator
):
    lines = ["label\ttext", *(f"{cell}\tx y" for cell in cells)]
    if name.endswith("jsonl"):
        lines = [json.dumps({"label": cell, "text": "x y"}) for cell in cells]
    (tmp_path / name).write_text("\n".join(lines))
    settings = {"label_separator": separator, "min_count": 1, "epochs": 1, "evaluate": False}
    assert train(tmp_path / name, **settings).document_labels == [["a", "it's"], ["a"], [], None]
