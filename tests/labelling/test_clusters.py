import pickle

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import riemb

SMALL = {"dim": 16, "epochs": 20, "subsample": 0, "threads": 1}


@pytest.fixture(scope="module")
def found(topics):
    return riemb.cluster([*topics[0][5:], "", "..."], **SMALL)


def test_it_chooses_k_and_describes_each_cluster(found, topics, topic_words):
    assert "k = 3 stands out" in found.method
    assert adjusted_rand_score(topics[1][5:], found.labels[:-2]) == 1
    assert (found.sizes, found.labels[-2:].tolist()) == ([30, 30, 25], [-1, -1])
    assert set(found.keywords[2][:8]) == set(topic_words["fruit"])
    assert [found.labels[rows].tolist() for rows in found.typical] == [[n] * 3 for n in range(3)]


def test_new_texts_join_their_cluster_also_after_saving(found, topics, tmp_path):
    found.save(tmp_path)
    for clusters in found, riemb.load(tmp_path), pickle.loads(pickle.dumps(found)):
        assert clusters.predict(["fig plum", "qqq"]).tolist() == [2, -1]
        assert np.array_equal(clusters.predict(topics[0][5:]), clusters.labels[:-2])
        assert clusters.keywords == found.keywords


@pytest.mark.parametrize(
    ("name", "columns"), [("jose", 1), ("grassmann", 3), ("density", 0), ("jose_words", 0)]
)
@pytest.mark.first_cases(1)
def test_a_model_clusters_in_its_own_geometry(train, topics, name, columns, tmp_path):
    model = train(model=name, epochs=20, evaluate=False)
    (clusters := riemb.cluster(topics[0], 3, model)).save(tmp_path)
    centres = clusters.head_.tensors.get("centres")  # without documents of its own, it has none
    assert centres.shape == (3, 16, columns) if columns else centres is None
    assert adjusted_rand_score(topics[1], clusters.labels) > 0.95  # one text of the 90 may stray
    assert np.array_equal(riemb.load(tmp_path).predict(topics[0]), clusters.labels)


def test_the_centres_of_a_large_corpus_come_from_a_sample(found, topics, monkeypatch):
    monkeypatch.setattr("riemb.labelling.clusters._MOST_FITTED", 30)
    clusters = riemb.cluster(iter(topics[0]), 3, found)
    assert adjusted_rand_score(topics[1], clusters.labels) == 1


def test_texts_that_are_alike_give_fewer_clusters(found):
    assert riemb.cluster(["cat", "Cat", "CAT", "tin"], 3, found).sizes == [3, 1]


@pytest.mark.parametrize(
    ("texts", "k", "message"),
    [
        (["a", "b", "b", " "], 3, "fewer texts than clusters: 2"),
        ("ab", 1, "k must"),
        ([], 2, "empty"),
    ],
)
def test_too_few_texts_are_refused_before_any_training(texts, k, message, monkeypatch):
    monkeypatch.delattr("riemb.encoders.choice.trained_words")
    with pytest.raises(ValueError, match=message):
        riemb.cluster(list(texts), k)
