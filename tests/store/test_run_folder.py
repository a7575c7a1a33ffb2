import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import riemb
from riemb.store import run_files as files
from riemb.store.contents import FILES
from riemb.store.folder import claim

FIXTURES = Path(__file__).parents[1] / "fixtures"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_files_are_plain_safetensors_text_and_json(train, tmp_path):
    texts = ["b a b", "", "rare", "a b é é"]
    train(texts, labels=[1, 2, None, 1], model="grassmann", min_count=2, output=tmp_path)
    tensors = load_file(tmp_path / "model.safetensors")
    assert {name: tuple(tensor.shape) for name, tensor in tensors.items()} == {
        "words": (3, 16, 1),
        "contexts": (3, 16, 1),
        "documents": (4, 16, 3),
        "word_counts": (3,),
        "document_lengths": (4,),
    }
    assert tensors["word_counts"].tolist() == [3, 2, 2]
    assert tensors["document_lengths"].tolist() == [3, 0, 0, 4]
    assert (tmp_path / "vocabulary.txt").read_bytes() == "b\na\né\n".encode()
    assert json.loads((tmp_path / "documents.json").read_text()) == {
        "labels": ["1", "2", None, "1"]
    }
    assert set(contents(tmp_path)) == {*FILES, "README.md"}
    assert len({path.stat().st_mode for path in tmp_path.iterdir()}) == 1


def test_a_format_1_folder_opens_whole():
    model = riemb.load(FIXTURES / "format_1")
    stored = load_file(FIXTURES / "format_1" / "model.safetensors")
    for name, table in model.named_children():
        assert torch.equal(table.points, stored[name])
    assert model.documents(0).shape == (4, 2)
    assert model.vocabulary.words == ["cat", "dog", "iron", "zinc"]
    assert (model.document_ids[5], model.document_labels[5]) == ("f", "metal")
    assert model.document_splits[5] == "test"
    assert model.neighbors("Cat", 1)[0][0] == "dog"
    assert model.metrics == {"classification": {"macro_f1": 1.0, "micro_f1": 1.0}}
    assert model.log[-1]["epoch"] == 10


def test_the_same_run_is_left_alone_and_another_is_refused_unless_overwritten(
    train, topics, tmp_path
):
    train(output=tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    before = contents(tmp_path)
    assert train(output=tmp_path, engine="torch", threads=2).metrics
    with pytest.raises(ValueError, match=r"train\.epochs is 8 there and 2 here"):
        train(output=tmp_path, epochs=2)
    with pytest.raises(ValueError, match="the data differs"):
        train(topics[0], output=tmp_path)
    assert contents(tmp_path) == before

    train(topics[0], output=tmp_path, overwrite=True)
    assert set(before) - set(contents(tmp_path)) == {"documents.json", "test-predictions.json"}
    assert riemb.load(tmp_path).document_labels is None


@pytest.mark.parametrize("name", ["vocabulary.txt", "model.json", "resume.safetensors"])
def test_files_that_riemb_did_not_write_are_never_overwritten(train, tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(ValueError, match=name):
        train(output=tmp_path, overwrite=True)
    assert contents(tmp_path) == {name: b"{}"}


def test_a_failed_replacement_keeps_the_old_run(train, tmp_path, monkeypatch):
    train(output=tmp_path)
    before = contents(tmp_path)

    def full_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(files, "finite_scores", full_disk)
    with pytest.raises(OSError, match="No space"):
        train(output=tmp_path, seed=1, overwrite=True)
    assert contents(tmp_path) == before


def test_a_switch_that_died_half_way_is_finished_on_opening(train, tmp_path):
    train(output=tmp_path / "run")
    new = train(output=tmp_path / "run" / ".riemb-staging", seed=1)
    (tmp_path / "run" / "model.json").unlink()
    (tmp_path / "run/.riemb-staging/log.jsonl").replace(tmp_path / "run/log.jsonl")
    assert torch.equal(riemb.load(tmp_path / "run").words.weight, new.words.weight)
    assert set(contents(tmp_path / "run")) == {*FILES, "README.md", ".riemb-scores"}


def test_a_folder_in_use_is_refused(train, tmp_path):
    with claim(tmp_path), pytest.raises(ValueError, match="another job"):
        train(output=tmp_path)


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_is_named(tmp_path, name):
    path = shutil.copytree(FIXTURES / "format_1", tmp_path / "run") / name
    path.write_bytes(path.read_bytes()[:9])
    with pytest.raises(ValueError, match=f"{name} is damaged"):
        riemb.load(path.parent)


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / "model.json").write_text('{"format_version": 99}')
    with pytest.raises(ValueError, match=r"format version 99.*upgrade"):
        riemb.load(tmp_path)


def test_a_stored_folder_of_format_2_opens_whole():
    folder = FIXTURES / "format_2"
    model, stored = riemb.load(folder), load_file(folder / "model.safetensors")
    for name in "words", "contexts", "documents", "document_vectors":
        assert torch.equal(getattr(model, name).points, stored[name])
    assert model.document_labels == [["pets"], ["metal"], ["pets", "metal"]]
    assert model.document_ids == ["a", "b", "c"]
    assert torch.allclose(model.embed(["Cats chasing dogs"])[0], stored["documents"][0], atol=1e-5)
    assert model.search("rusting", 1)[0][0] == 1
