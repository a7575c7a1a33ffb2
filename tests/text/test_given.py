"""Texts as Python programs hold them, through every function that takes texts."""

import numpy as np
import pandas as pd
import pyarrow
import pytest
import torch

import riemb
from riemb.estimators import DocumentEmbedder

TEXTS = ["the cat and the dog", "iron, zinc and tin", "a fig and a plum"]
QUICK = {"epochs": 1, "min_count": 1, "dim": 8, "device": "cpu", "threads": 1}


@pytest.fixture(scope="module")
def doors(train):
    """Each gives something that shows which texts it read."""
    model = train(model="density")

    def estimated(texts):
        return DocumentEmbedder("density", **QUICK).fit_transform(texts).tolist()

    return [
        lambda texts: train(texts, engine="torch", **QUICK).document_lengths.tolist(),
        lambda texts: model.embed(texts).tolist(),
        lambda texts: riemb.index(model, texts).to_model().documents.points.tolist(),
        lambda texts: model.search_many(texts, 2),
        estimated,
    ]


@pytest.fixture
def shards(tmp_path):
    (tmp_path / "a.txt").write_text("\n".join(TEXTS[:2]))
    (tmp_path / "b.csv").write_text(f"label,text\nx,{TEXTS[2]}\n")
    return [tmp_path / "a.txt", tmp_path / "b.csv"]


def test_columns_arrays_and_shards_are_read_as_their_texts(doors, shards):
    frame = pd.DataFrame({"body": TEXTS}, index=[7, 8, 9])
    forms = [
        frame,
        frame["body"],
        frame.to_numpy(),
        np.array(TEXTS)[:, None],
        pyarrow.array(TEXTS),
        shards,
    ]
    for door in doors:
        wanted = door(TEXTS)
        assert [door(form) == wanted for form in forms] == [True] * len(forms)


@pytest.mark.parametrize(
    ("texts", "advice"),
    [
        (dict(zip("abc", TEXTS, strict=True)), r"list\(d\.values\(\)\)"),
        (pd.DataFrame({"text": TEXTS, "label": [1, 2, 3]}), r"table\['text'\]"),
        (pyarrow.table({"text": TEXTS}), r"table\['text'\]"),
        ([{"text": text} for text in TEXTS], r"d\['text'\] for d in"),
        ([TEXTS[:2], TEXTS[2:]], "join each list into one string"),
        (list(zip("abc", TEXTS, strict=True)), "join each list into one string"),
        ([["It rains.", "We stay."]], "join each list into one string"),
        ([[["the", "cat"]]], "must be a string or a list of strings"),
        (pd.Series([TEXTS[0], None]), "text 1 must be a string"),
        (b"the cat", "must be a list"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_could_be_misread_is_refused_with_what_to_pass(doors, texts, advice):
    for door in doors:
        with pytest.raises(ValueError, match=advice):
            door(texts)


def test_strings_stay_texts_and_shards_keep_their_labels(train, shards):
    assert train(shards, **QUICK).document_labels == [None, None, "x"]
    assert "txt" in train([str(path) for path in shards], **QUICK).vocabulary
    with pytest.raises(ValueError, match="all Paths or all texts"):
        train([shards[0], "a text"], **QUICK)


def test_labels_may_be_a_column_with_gaps_but_not_a_dict_or_a_matrix(train):
    for labels in (
        pd.DataFrame({"y": ["a", None, "b"]}),
        pd.Series(["a", pd.NA, "b"], dtype="string"),
    ):
        assert train(TEXTS, labels=labels, evaluate=False, **QUICK).document_labels == [
            "a",
            None,
            "b",
        ]
    for labels, cause in (
        ({0: "a"}, "is a dict"),
        (torch.eye(3), "a matrix"),
        ([{"y": 1}] * 3, "a label must"),
    ):
        with pytest.raises(ValueError, match=cause):
            train(TEXTS, labels=labels, **QUICK)
