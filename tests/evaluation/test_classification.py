import numpy as np
import pytest
from sklearn.metrics import f1_score
from sklearn.neighbors import KNeighborsClassifier

from riemb.evaluation.classification import classify
from riemb.evaluation.spaces import PointSpace
from riemb.evaluation.splits import Split, choose_split
from riemb.geometry import Grassmann, ManifoldEmbedding, PrincipalAngles
from riemb.text.annotations import Annotations


def test_scores_equal_scikit_learns_on_projection_matrices():
    points = ManifoldEmbedding.random(Grassmann(4, 2), 300).points
    features = (points @ points.mT).flatten(1).numpy()
    labels = np.array(list("abcd"))[features[:, [0, 5, 10, 15]].argmax(1)]
    predicted = KNeighborsClassifier(3).fit(features[:200], labels[:200]).predict(features[200:])
    split = Split(list(range(200)), list(range(200, 300)))
    assert classify(
        PointSpace(Grassmann(4, 2), PrincipalAngles(), points), labels.tolist(), split
    ) == pytest.approx(
        {f"{way}_f1": f1_score(labels[200:], predicted, average=way) for way in ("macro", "micro")}
    )


def test_a_given_split_is_used_without_its_empty_unlabelled_or_dev_rows():
    labels = ["a", "b", "a", "b", None, "a", "b", "a"]
    splits = ["train", "Train", "train", "train", "train", "dev", "TEST", "test"]
    lengths = np.array([1, 1, 1, 0, 1, 1, 1, 0])
    assert choose_split(Annotations(None, labels, splits), lengths, 0) == ([0, 1, 2], [6])


def test_otherwise_a_seeded_fifth_is_held_out():
    first, again, other = (
        choose_split(Annotations(labels=["a", "b"] * 25), np.ones(50), seed) for seed in (0, 0, 1)
    )
    assert (len(first.test), sorted(first.train + first.test)) == (10, list(range(50)))
    assert first == again != other


def test_data_that_cannot_be_scored_still_trains(train, topics, caplog):
    texts, labels = topics
    assert list(train(texts, labels=labels, splits=["train"] * 90, epochs=1).metrics) == [
        "clustering"
    ]
    assert "the split column holds ['train']" in caplog.text
