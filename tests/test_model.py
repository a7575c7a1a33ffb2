import subprocess
import sys

import geoopt
import hydra
import pytest
import torch

import riemb


@pytest.fixture(scope="module")
def model(train):
    return train(model="grassmann")


def test_it_is_a_module_of_manifold_parameters_with_gradients(model):
    assert all(isinstance(weight, geoopt.ManifoldParameter) for weight in model.parameters())
    scores = model.similarity(model.words([[0], [1]]), model.documents([0, 1, 2]))
    assert scores.shape == (2, 3)
    (gradient,) = torch.autograd.grad(scores.sum(), model.documents.weight)
    assert gradient.any(1).nonzero().flatten().tolist() == [0, 1, 2]


def test_neighbors_are_the_other_words_by_falling_similarity(model):
    found = model.neighbors("CAFE\u0301", k=1000)
    vectors = dict(zip(model.vocabulary, model.words.points[..., 0], strict=True))
    expected = {word: abs(vector @ vectors["café"]).item() for word, vector in vectors.items()}
    assert [word for word, _ in found] == sorted(expected, key=expected.get, reverse=True)[1:]
    assert found[0][1] == pytest.approx(model.similarity("café", found[0][0]).item())


def test_empty_documents_are_never_neighbors(train, topics):
    model = train(["", *topics[0][:3], "unknown"], min_count=2)
    assert {row for row, _ in model.document_neighbors(1)} == {2, 3}
    with pytest.raises(ValueError, match="no known words"):
        model.document_neighbors(0)


def test_saving_and_loading_keeps_everything(model, tmp_path):
    model.save(tmp_path)
    loaded = riemb.load(tmp_path)
    assert all(map(torch.equal, loaded.parameters(), model.parameters()))
    for name in "vocabulary", "tokenizer", "settings", "metrics", "log", "document_ids":
        assert getattr(loaded, name) == getattr(model, name)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        model.save(tmp_path)


def test_token_lists_are_taken_as_they_are_and_nothing_is_written(train, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = train((["New York", "IS", "big"] for _ in range(5)), with_documents=False)
    assert set(model.vocabulary) == {"New York", "IS", "big"}
    assert model.tokenizer("IS big") == ["IS", "big"]
    assert model.documents is None
    assert not list(tmp_path.iterdir())


def test_training_works_inside_a_users_own_hydra_program(train):
    with hydra.initialize(None, version_base="1.3"):
        assert train(model="long_matrix", epochs=1).documents(0).shape == (16, 4)
        assert hydra.compose(overrides=["+mine=1"]) == {"mine": 1}


def test_loading_needs_neither_hydra_nor_numba(model, tmp_path):
    model.save(tmp_path)
    program = (
        "import sys, riemb; assert 'torch' not in sys.modules; riemb.load(sys.argv[1]);"
        "print([name for name in ('hydra', 'numba', 'sklearn') if name in sys.modules])"
    )
    done = subprocess.run([sys.executable, "-c", program, tmp_path], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("[]\n", "")


def test_what_a_model_returns_is_a_copy(train):
    model = train()
    before = model.words.weight.detach().clone()
    model.vectors.zero_()
    model.words([0]).detach().zero_()
    assert torch.equal(model.words.weight, before)


def test_no_cosine_passes_one():
    vectors = torch.randn(200, 50).repeat_interleave(2, 0)
    model = riemb.Model.from_vectors([f"w{n}" for n in range(400)], vectors)
    twins = [model.neighbors(f"w{n}", k=1)[0][1] for n in range(400)]
    assert 0.9999 < min(twins) <= max(twins) <= 1
    assert model.similarity(model.words.points, model.words.points).max() <= 1


def test_neighbours_of_a_computed_point(train):
    model = train(model="grassmann", r1=2)
    point = model.words.points[model.row("iron")]
    assert model.neighbors(point, k=4)[1:] == model.neighbors("iron", k=3)
    assert model.neighbors(point[:, 0].numpy(), k=1)[0][0] == "iron"
    with pytest.raises(ValueError, match=r"shape \(16,\)"):
        model.neighbors(torch.ones(5))


def test_edited_weights_lose_their_scores(train, tmp_path):
    model = train()
    model.save(tmp_path / "same")
    model.documents.weight.data[0] *= -1
    model.save(tmp_path / "edited")
    assert riemb.load(tmp_path / "same").metrics
    assert not riemb.load(tmp_path / "edited").metrics


def test_after_a_warm_start_the_most_frequent_words_go_by_their_counts(train, tmp_path):
    train(output=tmp_path / "old")
    more = train(["new " * 2000 + "apple"], warm_start=tmp_path / "old", output=tmp_path / "more")
    assert more.vocabulary.words[-1] == "new"
    assert "new" in riemb.load(tmp_path / "more", limit=2).vocabulary
    riemb.export(more, tmp_path / "words.txt")
    name, *numbers = (tmp_path / "words.txt").read_text("utf-8").splitlines()[1].split()
    assert (name, list(map(float, numbers))) == ("new", pytest.approx(more.vectors[-1].tolist()))
