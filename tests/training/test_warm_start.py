from pathlib import Path

import pytest
import torch

import riemb

NEW = ["iron nickel zinc nickel gold"] * 20 + ["cat"]


def test_old_words_keep_their_rows_and_new_ones_join_their_company(cli, train, topic_words):
    old = train(model="long_matrix", r1=2, epochs=30, output="old")
    Path("new.txt").write_text("\n".join(NEW))
    status, _, err = cli(
        "train",
        "data.path=new.txt",
        "warm_start=old",
        "train.subsample=0",
        "train.epochs=10",
        "output=new",
    )
    assert status == 0, err
    new, row = riemb.load("new"), old.vocabulary.get
    assert new.geometry.describe() == old.geometry.describe()
    assert new.vocabulary.words == [*old.vocabulary.words, "nickel"]
    assert new.vocabulary.counts[row("cat")] == old.vocabulary.counts[row("cat")] + 1
    assert new.document_lengths.tolist() == [5] * 20 + [1]
    assert torch.allclose(new.words.points[row("plum")], old.words.points[row("plum")], atol=1e-6)
    assert not torch.allclose(
        new.words.points[row("iron")], old.words.points[row("iron")], atol=1e-3
    )
    assert len(new.documents) == 21


def test_a_start_that_does_not_fit_is_refused_and_a_changed_one_is_another_run(train, tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    train(output=old)
    with pytest.raises(
        ValueError, match="manifold is sphere there and grassmann here; dim is 16 there and 8"
    ):
        train(NEW, warm_start=old, model="grassmann", dim=8)
    with pytest.raises(ValueError, match="must not be the warm_start folder"):
        train(NEW, warm_start=old, output=old, overwrite=True)
    with pytest.raises(FileNotFoundError, match="does not exist"):
        train(NEW, warm_start=tmp_path / "absent")
    train(NEW, warm_start=old, output=new)
    train(output=old, seed=1, overwrite=True)
    with pytest.raises(ValueError, match="the model of warm_start differs"):
        train(NEW, warm_start=old, output=new)
