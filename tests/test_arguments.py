"""An argument takes effect or is refused; none is ignored in silence."""

import pytest
import torch
from own_functions import mean_hinge

import riemb

QUICK = {"epochs": 1, "engine": "torch", "evaluate": False}


@pytest.mark.parametrize(("argument", "value"), [("rank", 8), ("whitening", 0.5)])
def test_adding_refuses_another_rank_or_whitening(argument, value):
    words = riemb.Model.from_vectors(list("abcdefghi"), torch.eye(9))
    made = {"rank": 2, "whitening": 0.25}
    index = riemb.index(words, ["a b", "c d e"], **made)
    with pytest.raises(ValueError, match=f"{argument}.* {made[argument]}"):
        riemb.index(index, ["f g"], add=True, **{argument: value})
    assert riemb.index(index, ["f g"], add=True, **made).to_model().documents.points.shape == (
        3,
        9,
        2,
    )


@pytest.mark.parametrize("trained_with", ["hinge", mean_hinge], ids=["built in", "own"])
def test_load_refuses_another_objective(train, tmp_path, trained_with):
    def other(positive, negatives):
        return (negatives - positive).exp().sum()

    train(objective=trained_with, output=tmp_path, **QUICK)
    with pytest.raises(ValueError, match="was trained with the objective"):
        riemb.load(tmp_path, objective=other)


def test_load_refuses_what_the_other_kind_of_checkpoint_takes(train, tmp_path):
    riemb.export(train(output=tmp_path / "run", **QUICK), tmp_path / "words.txt")
    with pytest.raises(ValueError, match="holds word vectors alone"):
        riemb.load(tmp_path / "words.txt", objective=mean_hinge)
    with pytest.raises(ValueError, match="is a run folder"):
        riemb.load(tmp_path / "run", encoding="cp1252")


def test_a_density_says_that_it_takes_no_epochs(train, caplog):
    model = train(model="density", **QUICK)
    assert torch.equal(model.embed(["cat dog"], epochs=3), model.embed(["cat dog"]))
    assert caplog.text.count("epochs has no effect") == 1


def test_vectors_take_a_function_as_their_tokenizer(tmp_path):
    model = riemb.Model.from_vectors(["a", "b", "ab"], torch.eye(3), tokenizer=list)
    model.save(tmp_path / "run")
    for own in model, riemb.load(tmp_path / "run", tokenizer=list):
        assert own.bags(["ba"]).tokens.tolist() == [1, 0]
