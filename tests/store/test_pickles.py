import copy
import io
import json
import pickle
import pickletools

import pytest
import torch
from own_functions import Globe, SoftMaximum

import riemb
from riemb.estimators import DocumentEmbedder
from riemb.geometry.catalog import MANIFOLDS
from riemb.nn import Embedding, InvariantFeatures

PUBLIC = {"riemb", "riemb.nn", "riemb.estimators", "riemb.geometry"}


def modules_named(item):
    strings = (str(value) for _, value, _ in pickletools.genops(pickle.dumps(item)))
    return {text for text in strings if text.split(".")[0] == "riemb"}


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "density", "r2": 2},
        {"model": "senses", "split_count": 2},
        {"model": "gaussian"},
        {"subwords": True},
    ],
    ids=str,
)
def test_a_pickle_names_no_inner_module_and_gives_the_same_model(train, settings):
    model = train(**settings, epochs=1, engine="torch", evaluate=False)
    model.search("cat") if model.documents is not None else model.neighbors("cat")
    layers = Embedding(model), InvariantFeatures(model.geometry.words, 2)
    assert modules_named([model, layers, riemb.SentenceEncoder(model)]) <= PUBLIC
    again = pickle.loads(pickle.dumps(model))
    torch.testing.assert_close(again.state_dict(), model.state_dict(), atol=0, rtol=0)
    assert (again.settings, again.provenance) == (model.settings, model.provenance)
    assert again.neighbors("cat") == model.neighbors("cat")


def test_a_fitted_estimator_names_no_inner_module(topics):
    fitted = DocumentEmbedder(dim=8, epochs=1, threads=1).fit(topics[0])
    assert modules_named(fitted) == {"riemb", "riemb.estimators"}


@pytest.mark.parametrize("own", [{"manifold": Globe}, {"similarity": SoftMaximum}], ids=str)
def test_a_pickle_keeps_the_users_own_classes(train, own):
    model = train(**own, tokenizer=str.split, epochs=1, engine="torch", evaluate=False)
    again = pickle.loads(pickle.dumps(model))
    assert type(again.geometry.words) is type(model.geometry.words)
    assert again.search("cat dog") == model.search("cat dog")


def test_a_pickle_keeps_precision_and_frozen_tables_and_a_copy_shares_nothing(train):
    model, file = train().double(), io.BytesIO()
    model.contexts.requires_grad_(False)
    torch.save(model, file)
    file.seek(0)
    again = torch.load(file, weights_only=False)
    assert [w.requires_grad for w in again.parameters()] == [True, False, True]
    assert (again.words.weight.dtype, again.metrics) == (torch.float64, model.metrics)
    twin = copy.deepcopy(model)
    twin.words.points.zero_()
    assert model.words.points.any()


def test_edited_tables_lose_their_scores_in_a_pickle_too(train):
    model = train()
    model.words.points[0] *= -1
    assert model.metrics
    assert not pickle.loads(pickle.dumps(model)).metrics


def test_a_folder_records_the_versions_that_made_it(train, tmp_path):
    train(output=tmp_path, evaluate=False)
    versions = json.loads((tmp_path / "model.json").read_text())["versions"]
    assert versions == {"riemb": riemb.__version__, "torch": torch.__version__}


def test_every_built_in_manifold_is_exported():
    assert {kind.__name__ for kind in MANIFOLDS.values()} <= set(riemb.geometry.__all__)
