import pickle
from pathlib import Path

import pytest
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score

import riemb


def test_a_classifier_learns_and_survives_saving(encoder, topics, tmp_path):
    texts, labels = topics
    few = [label if at % 10 == 0 else None for at, label in enumerate(labels)]
    fitted = clone(riemb.Classifier(encoder=encoder, abstain=True)).fit(texts, few)
    assert fitted.predict([*texts, ""]).tolist() == [*labels, None]
    fitted.save(tmp_path)
    for other in riemb.load(tmp_path), pickle.loads(pickle.dumps(fitted)):
        assert other.predict_proba(texts) == pytest.approx(fitted.predict_proba(texts), abs=1e-4)


def test_clusters_have_whole_words_as_keywords(encoder, topics, topic_words, tmp_path):
    riemb.cluster([*topics[0], ""], 3, encoder).save(tmp_path)
    found = riemb.load(tmp_path)
    assert adjusted_rand_score(found.labels[:-1], topics[1]) == 1
    assert found.predict([topics[0][0], ""]).tolist() == [found.labels[0], -1]
    assert {*found.keywords[found.labels[0]][:8]} == {*topic_words["fruit"]}


@pytest.mark.parametrize("command", ["classify", "cluster k=3"])
def test_a_command_encodes_each_row_once(cli, transformer, topics_file, command, monkeypatch):
    seen = []

    def encode(self, texts, real=riemb.Encoder.encode):
        seen.extend(texts)
        return real(self, texts)

    monkeypatch.setattr(riemb.Encoder, "encode", encode)
    monkeypatch.setattr("riemb.encoders.choice._SAMPLED_TEXTS", 30)
    data = f"data.path={topics_file}"
    assert cli(*command.split(), data, f"encoder={transformer}", "output=run")[0] == 0
    assert len(seen) == 90
    assert cli("predict", "checkpoint=run", data, "output=new.csv")[0] == 0
    assert len(Path("new.csv").read_text().splitlines()) == 91
    assert "has no word vectors" in cli("neighbors", "checkpoint=run", "word=cat")[2]
