"""The scores that a classifier prints are those of texts that it has not seen."""

import random
import string
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV

import riemb
from riemb.training import loop


def noise(count, seed=0):
    draw = random.Random(seed)
    names = ["".join(draw.choices(string.ascii_lowercase, k=6)) for _ in range(400)]
    return [" ".join(["the", *draw.choices(names, k=12)]) for _ in range(count)]


def macro(classifier, key="f1"):
    return fmean(scores[key] for scores in classifier.scores_.values())


@pytest.fixture(scope="module")
def words(train):
    return train(evaluate=False)


def test_copies_of_a_text_share_a_fold(words):
    texts, labels = noise(60), list("ab" * 30)
    copies = [*texts, *map(str.upper, texts), *(f"{text}!" for text in texts)]
    classifier = riemb.Classifier(words).fit(copies, labels * 3)
    assert max(macro(classifier), macro(classifier, "tfidf_f1")) < 0.7
    assert np.median(classifier.predict_proba(noise(100)[60:]).max(1)) < 0.8


def test_three_labels_a_class_score_about_what_new_texts_do(words):
    draw, labels = random.Random(0), list("abcd") * 53
    texts = [
        f"{text} {draw.choice([label, label, 'e'])}x{draw.randrange(2)}"
        for text, label in zip(noise(len(labels)), labels, strict=True)
    ]
    printed, true = [], []
    for start in range(0, 96, 12):
        rows = slice(start, start + 12)
        classifier = riemb.Classifier(words).fit(texts[rows], labels[rows])
        printed.append(macro(classifier))
        true.append(f1_score(labels[96:], classifier.predict(texts[96:]), average="macro"))
    assert fmean(printed) == pytest.approx(fmean(true), abs=0.15)


def test_the_test_split_is_held_out_and_scored(cli, words):
    words.save("words")
    rows = [
        (text, "ab"[at % 2], "Test" if at >= 40 else "train") for at, text in enumerate(noise(80))
    ]
    Path("a.csv").write_text("text,label,split\n" + "".join(",".join(row) + "\n" for row in rows))
    out = cli("classify", "checkpoint=words", "data.path=a.csv", "output=run", "map=false")[1]
    classifier = riemb.load("run")
    texts, labels, _ = zip(*rows[40:], strict=True)
    score = f1_score(labels, classifier.predict(texts), average="macro")
    assert score < 0.7
    assert classifier.scores_["a"]["examples"] == 20
    assert f"macro average 40 {score:.3f}" in " ".join(out.partition("test split")[2].split())


def test_a_grid_search_is_scored_despite_an_unknown_text_and_a_numpy_seed(words, topics):
    texts, labels = [*topics[0], "qqq", "zzz"], [*topics[1], "fruit", "metal"]
    grid = {"seed": np.arange(2)}
    search = GridSearchCV(riemb.Classifier(words), grid, cv=2, scoring="f1_macro").fit(
        texts, labels
    )
    assert (search.cv_results_["mean_test_score"] > 0.9).all()


def test_own_words_are_the_same_each_time_and_on_several_threads(topics, monkeypatch):
    """Threads that share their tables would differ only now and then at this size."""
    monkeypatch.setattr("riemb.encoders.choice._WORKER_CHARACTERS", 1000, raising=False)
    monkeypatch.delattr(loop, "lock_free_rounds")
    settings = {"dim": 16, "epochs": 3, "threads": 2, "progress": False}
    first, second = (riemb.cluster(topics[0] * 3, 3, **settings) for _ in range(2))
    assert np.array_equal(first.model_.vectors, second.model_.vectors)
