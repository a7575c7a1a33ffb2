"""What earlier releases stored opens with the same values; `write_fixtures.py` stored it."""

import json
import pickle
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

import riemb
from riemb.nn import Embedding, InvariantFeatures

ROOT = Path(__file__).parents[2]
FIRST, SECOND = (ROOT / "tests" / "fixtures" / f"release_{number}" for number in (1, 2))
SAID_FIRST, SAID = (json.loads((path / "answers.json").read_text()) for path in (FIRST, SECOND))
stored = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("write_fixtures.py"))))
TINY = "model.dim=6 train.epochs=6 data.min_count=1 train.subsample=0 train.threads=1 device=cpu"


@pytest.fixture(autouse=True)
def _beside_the_corpora(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stored.write_corpora()


def assert_same(found, wanted):
    assert found.keys() == wanted.keys()
    for name in wanted:
        assert found[name] == pytest.approx(wanted[name], abs=1e-4), name


def assert_answers_as_the_first_release(model):
    wanted = SAID_FIRST["model"]
    found = {
        "neighbors": dict(model.neighbors("iron", 3)),
        "documents": dict(model.document_neighbors("d0", 3)),
        "search": dict(model.search("zinc gold", 3, "fit")),
        "embed": model.embed(["cat dog the"]).flatten().tolist(),
    }
    assert_same(found, {key: v if key == "embed" else dict(v) for key, v in wanted.items()})


def migrated(path):
    runpy.run_path(str(ROOT / "scripts" / "migrate_pickle.py"))["migrate"](path, Path(path.name))
    return pickle.loads(Path(path.name).read_bytes())


@pytest.mark.parametrize("name", SAID["models"])
@pytest.mark.first_cases(2)
def test_a_run_and_its_pickle_answer_as_they_did_and_can_be_saved_again(name):
    opened = riemb.load(SECOND / name)
    unpickled = migrated(SECOND / "models.pickle")[name]
    unpickled.save("again")
    for model in opened, unpickled, riemb.load("again"):
        assert_same(stored.answers(model), SAID["models"][name])
    assert b"/data_" not in Path("again/model.json").read_bytes() + pickle.dumps(unpickled)


def test_pickled_layers_estimators_and_encoders_give_the_same_features():
    parts = migrated(SECOND / "parts.pickle")
    assert_same(stored.features(*parts), SAID["features"])


def test_a_state_dict_of_densities_loads():
    model = riemb.load(SECOND / "density")
    for table in model.children():
        table.points.zero_()
    model.load_state_dict(torch.load(SECOND / "state.pt", weights_only=True))
    assert_same(stored.answers(model), SAID["models"]["density"])


def test_a_stored_index_still_shows_its_first_words_without_its_data(cli):
    Path("corpus.tsv").unlink()
    assert "a gold fox" in cli("search", f"checkpoint={SECOND / 'index'}", "text=fox gold")[1]


@pytest.mark.parametrize("name", ["density", "subwords", "senses"])
def test_a_finished_run_is_not_trained_again(name):
    shutil.copytree(SECOND / name, "run")
    kept = riemb.train("corpus.tsv", output="run", **stored.TINY | stored.FINISHED[name])
    assert kept.log == riemb.load(SECOND / name).log


def test_a_stored_run_that_a_callback_stopped_is_not_taken_for_the_whole_run():
    shutil.copytree(SECOND / "stopped", "run")
    with pytest.raises(ValueError, match="stopped it after epoch 2"):
        riemb.train("corpus.tsv", output="run", **stored.TINY)


@pytest.mark.parametrize("name", stored.INTERRUPTED)
def test_an_interrupted_run_resumes_to_the_same_end_with_the_keys_that_are_named(cli, name):
    shutil.copytree(SECOND / f"interrupted_{name}", "run")
    data, settings = stored.INTERRUPTED[name]
    own = [f"{'model.r2' if key == 'r2' else key}={value}" for key, value in settings.items()]
    command = ["train", f"data.path={data}", "output=run", "engine=torch", *TINY.split(), *own]
    status, _, log = cli(*command)
    assert (status != 0) == (name == "grassmann")
    if status:
        keys = re.search(r"To resume that run, set (.*?)\. Choose", log)[1]
        status, _, log = cli(*command, *shlex.split(keys))
    assert status == 0
    assert "Resuming" in log
    found = riemb.load("run").words.points.flatten().tolist()
    assert found == pytest.approx(SAID["uninterrupted"][name], abs=1e-4)


def test_the_first_releases_run_and_pickles_answer_as_they_did():
    model = pickle.loads((FIRST / "model.pickle").read_bytes())
    model.save("again")
    for one in model, riemb.load("again"), riemb.load(FIRST / "finished"):
        assert_answers_as_the_first_release(one)
    network, (estimator, centring) = (
        migrated(FIRST / f"{n}.pickle") for n in ("network", "estimators")
    )
    found = network(network[0].ids(["iron cat"])).flatten().tolist()
    assert found == pytest.approx(SAID_FIRST["network"], abs=1e-5)
    found = centring.transform(estimator.transform(["iron cat"])).flatten().tolist()
    assert found == pytest.approx(SAID_FIRST["estimators"], abs=1e-4)


def test_the_first_releases_state_dicts_load():
    state, model = torch.load(FIRST / "state.pt", weights_only=True), riemb.load(FIRST / "finished")
    for table in model.children():
        table.points.zero_()
    network = torch.nn.Sequential(Embedding(model), InvariantFeatures(model.geometry.words, 2))
    model.load_state_dict(state["model"])
    network.load_state_dict(state["network"])
    assert_answers_as_the_first_release(model)
    found = network(network[0].ids(["iron cat"])).flatten().tolist()
    assert found == pytest.approx(SAID_FIRST["network"], abs=1e-5)


def test_the_first_releases_interrupted_run_resumes_to_the_same_end():
    shutil.copytree(FIRST / "interrupted", "run")
    settings = stored.TINY | {"model": "grassmann", "r2": 2, "optimizer": "adam", "output": "run"}
    with pytest.raises(ValueError, match=r"To resume that run, set .*train\.sphere_epochs=0"):
        riemb.train("corpus.tsv", **settings)
    model = riemb.train("corpus.tsv", sphere_epochs=0, margin=0.05, negatives=5, **settings)
    assert model.log[0] == json.loads((FIRST / "interrupted/log.jsonl").read_text().split("\n")[0])
    found = model.documents.points.flatten().tolist()
    assert found == pytest.approx(SAID_FIRST["uninterrupted"], abs=1e-4)


def test_the_script_converts_a_pickle_that_names_a_moved_module():
    moved = {
        "sentences": "SentenceEncoder",
        "analysis.senses": "Sense",
        "induction": "InducedSense",
        "exporting": "Export",
    }
    classes = "".join(f"criemb.{module}\n{name}\n" for module, name in moved.items())
    Path("old.pkl").write_text(f"({classes}l.", newline="")
    script = ROOT / "scripts" / "migrate_pickle.py"
    subprocess.run([sys.executable, script, "old.pkl", "new.pkl"], check=True)
    found = pickle.loads(Path("new.pkl").read_bytes())
    assert [kind.__name__ for kind in found] == list(moved.values())
    assert all(kind.__module__ == "riemb" for kind in found)


def test_a_folder_of_format_3_opens_whole_and_keeps_the_version_that_made_it():
    riemb.load(ROOT / "tests/fixtures/format_3").save("again")
    model = riemb.load("again")
    assert model.search("zinc gold", 1, "words") == [(0, pytest.approx(1.6484659))]
    assert (model.document_ids[-1], len(model.provenance.inputs)) == ("new", 2)
    assert model.provenance.versions == {"riemb": "0.2.0", "torch": None}
