"""Holds riemb to what its first release offered and stored; `record.py` wrote the fixtures."""

import json
import pickle
import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

import riemb
from riemb.nn import Embedding, InvariantFeatures

FIXTURES = Path(__file__).parents[1] / "fixtures" / "release_1"
RELEASED = json.loads((FIXTURES / "record.json").read_text())
today = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("record.py"))))


@pytest.fixture(autouse=True)
def _in_a_folder_with_the_corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("corpus.tsv").write_text(today.CORPUS)


def unpickled(name):
    return pickle.loads((FIXTURES / f"{name}.pickle").read_bytes())


def assert_answers_as_released(model):
    found, wanted = today.answers(model), RELEASED["answers"]["model"]
    assert found["embed"] == pytest.approx(wanted["embed"], abs=1e-4)
    for query in "neighbors", "documents", "search":
        assert dict(found[query]) == pytest.approx(dict(wanted[query]), abs=1e-4)


def test_every_name_takes_its_arguments_in_their_order_and_new_ones_are_optional():
    found = today.signatures()
    assert RELEASED["signatures"].keys() - found.keys() == set()
    for name, old in RELEASED["signatures"].items():
        new = found[name]
        if old is None:
            continue
        ordered = [part for part in old if "POSITIONAL" in part[1]]
        assert new[: len(ordered)] == ordered, name
        assert [part for part in old if part not in new] == [], name
        added = [part for part in new if part not in old and not part[1].startswith("VAR")]
        assert [part for part in added if part[2] == "required"] == [], name


def test_every_command_lists_its_keys_with_their_defaults():
    found = today.commands()
    for command, keys in RELEASED["commands"].items():
        assert {key: found[command].get(key) for key in keys} == keys, command
    for group, options in RELEASED["groups"].items():
        assert set(options) <= set(today.groups()[group])


@pytest.mark.parametrize("model", RELEASED["models"])
def test_a_model_keeps_its_defaults_and_the_name_of_its_folder(model):
    found, wanted = today.default_run(model), RELEASED["models"][model]
    assert {key: found["settings"][key] for key in wanted["settings"]} == wanted["settings"]
    assert found["folder"] == wanted["folder"]
    assert json.loads(Path(found["folder"], "model.json").read_text())["format_version"] == 1


def test_a_sweeps_cells_keep_their_names():
    assert today.sweep_cells() == RELEASED["cells"]


def test_a_finished_run_opens_and_is_not_trained_again():
    shutil.copytree(FIXTURES / "finished", "run")
    assert_answers_as_released(riemb.load("run"))
    kept = riemb.train("corpus.tsv", model="grassmann", r2=2, output="run", **today.TINY)
    assert kept.log == riemb.load(FIXTURES / "finished").log


def test_an_interrupted_run_resumes_to_the_same_end():
    shutil.copytree(FIXTURES / "interrupted", "run")
    first = json.loads(Path("run/log.jsonl").read_text().splitlines()[0])
    model = riemb.train("corpus.tsv", output="run", progress=False, **today.INTERRUPTED)
    assert model.log[0] == first
    found = model.documents.points.flatten().tolist()
    assert found == pytest.approx(RELEASED["answers"]["uninterrupted"], abs=1e-4)


def test_state_dicts_load():
    state = torch.load(FIXTURES / "state.pt", weights_only=True)
    model = riemb.load(FIXTURES / "finished")
    for table in model.children():
        table.points.zero_()
    network = torch.nn.Sequential(Embedding(model), InvariantFeatures(model.geometry.words, 2))
    model.load_state_dict(state["model"])
    network.load_state_dict(state["network"])
    assert_answers_as_released(model)
    found = network(network[0].ids(["iron cat"])).flatten().tolist()
    assert found == pytest.approx(RELEASED["answers"]["network"], abs=1e-5)


def test_a_pickled_model_answers_and_can_be_saved():
    model = unpickled("model")
    assert_answers_as_released(model)
    model.save("again")
    assert_answers_as_released(riemb.load("again"))


def test_pickled_layers_and_estimators_give_the_same_features():
    network, (estimator, centring) = unpickled("network"), unpickled("estimators")
    found = network(network[0].ids(["iron cat"])).flatten().tolist()
    assert found == pytest.approx(RELEASED["answers"]["network"], abs=1e-5)
    found = centring.transform(estimator.transform(["iron cat"])).flatten().tolist()
    assert found == pytest.approx(RELEASED["answers"]["estimators"], abs=1e-4)
