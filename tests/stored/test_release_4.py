"""What the release of format 4 stored opens whole; `write_release_4.py` stored it."""

import csv
import json
import pickle
import re
import runpy
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import riemb

FOURTH = Path(__file__).parents[1] / "fixtures" / "release_4"
SAID = json.loads((FOURTH / "answers.json").read_text())
stored = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("write_release_4.py"))))


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    shutil.copytree(FOURTH, tmp_path, dirs_exist_ok=True, copy_function=shutil.copyfile)
    monkeypatch.chdir(tmp_path)
    stored.write_table()
    stored.earlier["write_corpora"]()


def assert_answers_as_it_did(opened, name):
    np.testing.assert_allclose(stored.answers(opened), SAID[name], atol=2e-4)


@pytest.mark.parametrize("name", SAID)
@pytest.mark.first_cases(7)
def test_a_folder_answers_as_it_did_and_can_be_saved_again(name):
    opened = riemb.load(name)
    assert_answers_as_it_did(opened, name)
    opened.save("again")
    assert_answers_as_it_did(riemb.load("again"), name)


def test_pickles_answer_as_they_did():
    script = Path(__file__).parents[2] / "scripts" / "migrate_pickle.py"
    subprocess.run([sys.executable, script, "stored.pickle", "new.pickle"], check=True)
    assert b"riemb.labelling" not in Path("new.pickle").read_bytes()
    for name, opened in pickle.loads(Path("new.pickle").read_bytes()).items():
        assert_answers_as_it_did(opened, name)


@pytest.mark.parametrize("name", ["index", "index_without_text", "encoder_index"])
def test_an_index_keeps_its_fields_and_can_be_filtered_and_synced(cli, name):
    where = {"year": "2021..", "email": "u1*", "label": "BEAST"}
    before = riemb.load(name).passages("the", 99, where)
    assert {hit.id for hit in before} == {"d1", "d11"}
    Path("table.csv").write_text(Path("table.csv").read_text().replace("d0,", "new,"))
    assert "1 added, 0 updated, 1 removed" in cli("index", f"output={name}", "sync=true")[1]
    after = riemb.load(name).passages("the", 99, where)
    assert {(hit.id, hit.text, *hit.fields.values()) for hit in after} == {
        (hit.id, hit.text, *hit.fields.values()) for hit in before
    }


def test_saving_takes_the_order_of_the_texts_out_of_an_index_and_a_classifier():
    def terms():
        with closing(sqlite3.connect("index_without_text/riemb-index.sqlite")) as database:
            return [term for (term,) in database.execute("SELECT term FROM terms ORDER BY number")]

    first_text = ["the", "zinc", "tin", "lead"]
    assert terms()[:4] == first_text
    riemb.load("index_without_text").save()
    assert terms()[:4] != first_text
    riemb.load("classifier").save("classifier", overwrite=True)
    words = json.loads(Path("classifier/head.json").read_text())["words"]
    assert words == sorted(words)


def test_a_classifier_still_abstains_and_takes_up_typed_labels(cli):
    assert riemb.load("classifier").predict(["qqq"]).tolist() == [None]
    rows = list(csv.reader(Path("classifier/predictions.csv").read_text("utf-8-sig").splitlines()))
    rows[1][1] = "metal"
    Path("classifier/predictions.csv").write_text("\n".join(map(",".join, rows)))
    assert cli("classify", "data.path=table.csv", "output=classifier", *stored.WORDS)[0] == 0
    assert riemb.load("classifier").scores_["metal"]["examples"] == 7


def test_a_renewal_keeps_the_settings_of_the_words(cli):
    assert cli("index", "output=index", "renew=true")[0] == 0
    settings = riemb.load("index").to_model().settings
    assert (settings.seed, settings.train.epochs, settings.model.whitening) == (3, 6, 0.25)


def test_an_encoders_pooling_and_window_stay_until_the_index_is_renewed(cli):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Pooling, Transformer

    body = Transformer("encoder")
    model = SentenceTransformer(modules=[body, Pooling(32, "max")])
    model.save("saved")
    for name in "modules.json", "1_Pooling":
        shutil.move(f"saved/{name}", "encoder")
    Path("encoder/sentence_bert_config.json").write_text('{"max_seq_length": 6}')
    for name in "encoder_index", "encoder_classifier":
        assert_answers_as_it_did(riemb.load(name), name)
    assert cli("index", "output=encoder_index", "renew=true")[0] == 0
    (text,) = riemb.load("encoder_index").encoder.encode(["zinc gold"])
    wanted = model.encode("zinc gold", normalize_embeddings=True)
    np.testing.assert_allclose(text.text_vector, wanted, atol=1e-5)


@pytest.mark.parametrize("name", stored.RUNS)
def test_an_interrupted_run_resumes_with_the_schedule_that_it_began_with(name):
    settings = stored.TINY | stored.RUNS[name] | {"output": f"interrupted_{name}", "epochs": 10}
    try:
        resumed = riemb.train("corpus.tsv", evaluate=False, **settings)
    except ValueError as refusal:
        advice = str(refusal).partition("To resume that run, set ")[2]
        keys = re.findall(r"\w+\.(\w+)=([\w.]*\w)", advice)
        settings |= {key: value if value.isalpha() else json.loads(value) for key, value in keys}
        resumed = riemb.train("corpus.tsv", evaluate=False, **settings)
    finished = riemb.load(name)
    assert resumed.settings.train.sphere_epochs == finished.settings.train.sphere_epochs
    np.testing.assert_allclose(resumed.documents.points, finished.documents.points, atol=2e-3)
