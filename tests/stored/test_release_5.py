"""What the release of format 5 stored opens whole; `write_release_4.py --format-5` stored it."""

import json
import pickle
import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import riemb

FIFTH = Path(__file__).parents[1] / "fixtures" / "release_5"
SAID = json.loads((FIFTH / "answers.json").read_text())
stored = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("write_release_4.py"))))


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    shutil.copytree(FIFTH, tmp_path, dirs_exist_ok=True, copy_function=shutil.copyfile)
    shutil.copytree(FIFTH.with_name("release_4") / "encoder", tmp_path / "encoder")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RIEMB_CACHE", str(tmp_path / "cache"))  # it remembers encoders' folders
    stored.write_table()
    stored.earlier["write_corpora"]()


def test_folders_and_pickles_answer_as_they_did_and_can_be_saved_again():
    pickled = pickle.loads(Path("stored.pickle").read_bytes())
    for at, (name, opened) in enumerate([*pickled.items(), *((n, riemb.load(n)) for n in SAID)]):
        opened.save(f"again_{at}")
        for one in opened, riemb.load(f"again_{at}"):
            np.testing.assert_allclose(stored.answers(one), SAID[name], atol=2e-4, err_msg=name)


@pytest.mark.parametrize("name", ["index", "index_without_text"])
def test_an_index_can_be_synced(cli, name):
    Path("table.csv").write_text(Path("table.csv").read_text().replace("d0,", "new,"))
    assert "1 added, 0 updated, 1 removed" in cli("index", f"output={name}", "sync=true")[1]
    assert "new" in {hit.id for hit in riemb.load(name).passages("zinc", 99)}


def test_an_interrupted_run_resumes():
    settings = stored.TINY | stored.RUNS["lines"] | {"output": "interrupted_lines"}
    resumed = riemb.train("corpus.tsv", evaluate=False, **settings)
    expected = riemb.load("lines").documents.points
    np.testing.assert_allclose(resumed.documents.points, expected, atol=2e-3)
