import copy
import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from torch.testing import assert_close

import riemb

TEXTS = [
    "iron zinc gold tin lead copper",
    "",
    "cat dog wolf fox goat " * 600,
    "unheard of",
    "plum fig lime pear",
]


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "jose"},
        {"model": "grassmann"},
        {"model": "long_matrix", "optimizer": "adam"},
        {"model": "jose", "negatives": 65, "batch_size": 1000},
    ],
    ids=["jose", "grassmann", "long_matrix", "torch engine"],
)
@pytest.mark.first_cases(1)
def test_a_text_gets_one_point_whatever_is_beside_it_and_lands_in_its_topic(
    train, monkeypatch, settings
):
    model = train(epochs=20, **settings)
    before = copy.deepcopy(model.state_dict())
    monkeypatch.setattr("riemb.engines.numba_engine.NumbaEngine.chunk_tokens", 3000)
    monkeypatch.setattr("riemb.training.embedding.allowed_cpus", lambda: 1)
    threads = 2 if model.settings.engine == "numba" else 1
    points = model.embed(TEXTS)
    assert_close(model.state_dict(), before, atol=0, rtol=0)
    assert torch.equal(model.embed(TEXTS[::-1] * 2, threads=threads)[:5].flip(0), points)
    assert torch.equal(model.embed([TEXTS[0].split()])[0], points[0])
    assert not points[1].any()
    model.documents.manifold.assert_check_point_on_manifold(
        model.documents.manifold.flatten(points[[0, 2, 4]])
    )
    nearest = [model.document_labels[model.search(text, 1, "fit")[0][0]] for text in TEXTS[::2]]
    assert nearest == ["metal", "beast", "fruit"]
    assert model.embed([]).shape == (0, *points.shape[1:])


def test_the_commands_embed_a_file_and_search_by_text(cli, train):
    model = train(output="run", epochs=20)
    Path("new é.jsonl").write_text(
        "".join(json.dumps({"id": f"n{at}", "text": t}) + "\n" for at, t in enumerate(TEXTS))
    )
    command = (
        "embed",
        "checkpoint=run",
        "data.path=new é.jsonl",
        "output=new.safetensors",
        "device=cpu",
    )
    status, _, err = cli(*command)
    assert (status, "1 documents have no known word" in err) == (0, True)
    tensors = load_file("new.safetensors")
    assert torch.equal(tensors["documents"], model.embed(TEXTS))
    assert tensors["document_lengths"].tolist() == [6, 0, 3000, 1, 4]
    assert json.loads(Path("new.documents.json").read_text())["ids"][-1] == "n4"
    assert "overwrite=true" in cli(*command)[2]
    assert (
        cli("neighbors", "checkpoint=run", "text=cat, dog & wolf = fox", "k=1")[1].split()[6]
        == "beast"
    )
    assert "no known word" in cli("neighbors", "checkpoint=run", "text=unheard")[2]


@pytest.mark.real_data
def test_an_embedded_review_is_nearest_to_its_own_trained_point():
    from riemb.datasets.corpora import named_source

    documents = list(named_source("movie_reviews").read())
    model = riemb.train([d.text for d in documents], epochs=8, progress=False)
    points = model.embed([d.text for d in documents[:200]])
    nearest = model.geometry.similarity.pairwise_query(points, model.documents.points).argmax(1)
    assert (nearest == torch.arange(200)).float().mean() > 0.95


@pytest.mark.parametrize("name", ["jose", "long_matrix", "pv_dm"])
@pytest.mark.first_cases(1)
def test_a_few_texts_in_one_call_get_the_points_that_many_calls_give(train, name, monkeypatch):
    model, texts = train(model=name, subsample=0.01), ["iron zinc tin " * 5, "", "cat dog"]
    at_once = model.embed(texts)
    monkeypatch.setattr("riemb.training.inference._FEW_TOKENS", 0)
    assert torch.equal(at_once, model.embed(texts))
    model.words.points.neg_()
    model.contexts.points.neg_()
    assert not torch.allclose(at_once, model.embed(texts), atol=0.01)
