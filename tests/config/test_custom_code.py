"""A user's own similarity and objective, from training to loading."""

import pickle
from pathlib import Path

import pytest
import torch
from own_functions import SoftMaximum, softmax_loss
from torch.testing import assert_close

import riemb
from riemb.errors import DivergedError, InputError
from riemb.geometry import Similarity
from riemb.store.folder import RunFolder


def scaled(factor):
    class Scaled(Similarity):
        def of_gram(self, gram):
            return factor * gram.sum((-2, -1))

    return Scaled


@pytest.mark.wide
def test_they_train_fused_and_are_given_again_to_load(train, tmp_path):
    own = {"similarity": SoftMaximum, "objective": softmax_loss}
    model = train(model="grassmann", output=tmp_path, **own)
    assert model.settings.engine == "numba"
    assert model.metrics["classification"]["macro_f1"] > 0.9
    with pytest.raises(InputError, match=r"own_functions\.SoftMaximum; give that class"):
        riemb.load(tmp_path)
    with pytest.raises(InputError, match="not with"):
        riemb.load(tmp_path, similarity=scaled(1))
    with pytest.raises(InputError, match=r"objective own_functions\.softmax_loss"):
        riemb.load(tmp_path, similarity=SoftMaximum).embed(["cat"])
    for other in riemb.load(tmp_path, **own), pickle.loads(pickle.dumps(model)):
        assert torch.equal(other.embed(["cat dog"]), model.embed(["cat dog"]))
    assert train(model="grassmann", output=tmp_path, **own).log == model.log
    with pytest.raises(InputError, match=r"give that as model\.similarity"):
        train(warm_start=tmp_path)


def test_the_command_line_takes_import_paths(cli, topics_file):
    own = ["model.similarity=own_functions.SoftMaximum", "model.objective=own_functions.squares"]
    small = ["model.dim=16", "train.epochs=1", "engine=torch", "output=run"]
    assert cli("train", f"data.path={topics_file}", "model=grassmann", *own, *small)[0] == 0
    assert cli("neighbors", "checkpoint=run", "word=cat", own[0])[0] == 0
    assert "give that class" in cli("neighbors", "checkpoint=run", "word=cat")[2]
    assert "cannot import model.similarity=no.Such" in cli("train", "model.similarity=no.Such")[2]


@pytest.mark.parametrize("engine", ["numba", "torch"])
def test_a_hinge_of_ones_own_trains_as_the_built_in_one(train, engine):
    """Among so few words, many negatives are the centre word, and must not count."""
    tiny = {"texts": ["a b c a b"] * 9, "engine": engine, "epochs": 2}
    own = train(objective=lambda p, n: torch.relu(0.2 - p + n).sum(), **tiny)
    built_in = train(margin=0.2, document_margin=0.2, **tiny)
    assert_close(own.state_dict(), built_in.state_dict(), atol=1e-5, rtol=0)
    assert own.log[-1]["loss"] == pytest.approx(built_in.log[-1]["loss"], rel=1e-4)


@pytest.mark.wide
def test_an_edited_function_gets_neither_the_old_kernel_nor_the_old_run(train, tmp_path):
    first = train(similarity=scaled(1.0), output=tmp_path, epochs=1)
    with pytest.raises(InputError, match="the similarity's code differs"):
        train(similarity=scaled(-1.0), output=tmp_path, epochs=1)
    second = train(similarity=scaled(-1.0), epochs=1)
    assert not torch.allclose(first.words.points, second.words.points, atol=1e-2)
    settings = {"output": tmp_path / "loss", "epochs": 1, "engine": "torch"}
    train(objective=lambda p, n: (n - p).sum(), **settings)
    with pytest.raises(InputError, match="the objective's code differs"):
        train(objective=lambda p, n: (n - 2 * p).sum(), **settings)


def test_what_cannot_be_traced_trains_on_torch_and_the_log_says_why(train, caplog):
    class Spectral(Similarity):
        def of_gram(self, gram):
            return torch.linalg.svdvals(gram)[..., 0]

    def branching(positive, negatives):
        return (negatives - positive).sum() if positive < 0.5 else 0 * positive

    tiny = {"texts": ["a b c d"] * 5, "model": "grassmann", "epochs": 1}
    assert train(similarity=Spectral, **tiny).settings.engine == "torch"
    assert "Spectral, it cannot trace the operator aten._linalg_svd" in caplog.text
    assert train(objective=branching, **tiny).settings.engine == "torch"
    with pytest.raises(InputError, match=r"engine=numba cannot.*branching.*value in Python"):
        train(objective=branching, engine="numba", **tiny)


@pytest.mark.parametrize("engine", ["numba", "torch"])
def test_nan_stops_the_run_by_name_and_the_last_checkpoint_stays(train, tmp_path, engine):
    def runaway(positive, negatives):
        return torch.sqrt(0.99 - positive) + 0 * negatives.sum()

    with pytest.raises(DivergedError, match=r"the objective \S+runaway"):
        train(
            objective=runaway,
            engine=engine,
            output=tmp_path,
            checkpoint_seconds=1e-9,
            lr=0.002,
            epochs=200,
        )
    assert all(part.isfinite().all() for part in RunFolder(tmp_path).checkpoint_tensors().values())
    assert not Path(tmp_path, "model.json").exists()


@pytest.mark.parametrize(
    ("own", "message"),
    [
        ({"objective": lambda p, n: n - p}, r"one number for a pair.*shape \(4,\)"),
        ({"objective": softmax_loss, "margin": 0.2}, "has no margins"),
        ({"similarity": dict}, "not a subclass of riemb.geometry.Similarity"),
        ({"similarity": Similarity}, "must define of_gram"),
        ({"similarity": type("All", (Similarity,), {"of_gram": lambda _, g: g.sum()})}, "last two"),
    ],
)
def test_a_part_of_the_wrong_form_is_refused_before_training(train, own, message):
    with pytest.raises(InputError, match=message):
        train(**own)
