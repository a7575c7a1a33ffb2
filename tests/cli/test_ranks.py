"""A sweep over ranks changes the ranks and nothing else, and its report says what it found."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest

import riemb
from riemb.cli.ranks import MATRIX_MODELS, rank_sweeps
from riemb.config.custom import CustomCode
from riemb.config.keywords import settings_from_keywords
from riemb.config.settings import walk
from riemb.evaluation import word_similarity
from riemb.training.plan import make_plan
from riemb.training.processes import Processes

SMALL = ["model.dim=4", "train.epochs=2", "train.subsample=0", "train.threads=1", "engine=torch"]
SMALL += ["device=cpu", "optimizer.lr=0.02,0.04", "seed=0,1"]


@pytest.fixture
def plan_of(topics_file):
    def plan(**keywords):
        settings = settings_from_keywords(keywords | {"device": "cpu"})
        settings.data.path = str(topics_file)
        return make_plan(settings, None, CustomCode(), Processes())

    return plan


def differing(first, second):
    pairs = zip(walk(first.settings), walk(second.settings), strict=True)
    return {key for (key, one, _), (_, other, _) in pairs if one != other}


@pytest.mark.parametrize("preset", [{}, {"experiment": "ranks"}], ids=["defaults", "ranks"])
@pytest.mark.parametrize("model", MATRIX_MODELS)
def test_two_ranks_differ_only_in_their_ranks_and_margins(plan_of, model, preset):
    low = plan_of(model=model, r1=1, r2=1, **preset)
    high = plan_of(model=model, r1=1 if model == "density" else 3, r2=4, **preset)
    relative = {"model.r1", "model.r2", "model.margin", "model.document_margin"}
    assert "model.r2" in differing(low, high) <= relative
    assert low.execution == high.execution
    for first, second in zip(low.stages, high.stages, strict=True):
        assert first[1:] == second[1:]
        assert first.recipe.optimizer == second.recipe.optimizer
        assert first.recipe.sampling == second.recipe.sampling
    is_pretrained = model in ("grassmann", "spectahedron")
    assert low.settings.train.sphere_epochs == (len(low.stages[0].epochs) if is_pretrained else 0)


@pytest.mark.parametrize(
    "key", [{"epochs": 2}, {"subsample": 0.0}, {"min_count": 100}, {"dim": 300}, {"window": 9}]
)
def test_no_other_key_moves_the_batch_size_or_the_epochs(plan_of, monkeypatch, key):
    monkeypatch.setattr("riemb.engines.problem._SMALLEST_BATCH_SIZE", 1)
    monkeypatch.setattr("riemb.training.plan._EPOCH_SCALE", 5000)
    usual, changed = plan_of(), plan_of(**key)
    assert len(differing(usual, changed)) == 1
    assert changed.execution == usual.execution


@pytest.mark.wide
def test_the_sweep_has_a_grid_and_spheres_and_its_report_needs_no_keys(cli, topics_file):
    command = "train", "-m", "experiment=ranks", f"data.path={topics_file}", "model=grassmann"
    status, _, log = cli(*command, "model.r1=1,2", "model.r2=1,2", *SMALL)
    assert status == 0, log
    assert log.startswith("This sweep makes 20 runs: 12 of grassmann, and 8 of spheres")
    assert len(list(Path("runs/ranks").glob("*/test-predictions.json"))) == 20

    status, out, log = cli("report", "runs=runs/ranks")
    assert status == 0, log
    assert "missing" not in out
    assert "over the seeds and the paired test items" in out
    (epochs,) = (line for line in out.splitlines() if line.startswith("train.sphere_epochs"))
    assert "1 at grassmann" in epochs
    assert "0 at jose" in epochs
    with Path("runs/ranks/report/table.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["mean"]]
    cells = {(r["model"], r["model.dim"], r["model.r1"], r["model.r2"]): r for r in rows}
    assert [row["runs"] for row in rows] == ["2"] * 5
    matrices, sphere = cells["grassmann", "4", "2", "2"], cells["jose", "8", "1", "1"]
    assert matrices["parameters"] == sphere["parameters"] == str((2 * 26 + 90) * 8)
    assert (bool(matrices["sphere_stage"]), bool(sphere["sphere_stage"])) == (True, False)
    assert (float(sphere["seconds"]) > 0, 0 <= float(sphere["p_value"]) <= 1) == (True, True)
    for name in "heatmap", "loss", "parameters":
        assert Path(f"runs/ranks/report/{name}.pdf").read_bytes().startswith(b"%PDF")
    assert cli("report", "runs=runs/ranks/report/runs.jsonl")[1] == out


@pytest.mark.parametrize("model", MATRIX_MODELS)
def test_every_matrix_model_has_spheres_with_as_many_tries(model):
    grid, spheres = (dict(key.split("=") for key in own) for own in rank_sweeps([f"model={model}"]))
    assert spheres["model.dim"] == "100,200,300"
    assert len(set(grid["optimizer.lr"].split(","))) == len(spheres["optimizer.lr"].split(",")) == 4
    assert (grid["seed"], grid["task.name"]) == (spheres["seed"], spheres["task.name"])
    assert (spheres["model"] == "jose") == ("model.r2" in grid)


@pytest.mark.wide
def test_a_word_model_is_chosen_on_one_benchmark_and_reported_on_another(
    cli, topics_file, monkeypatch
):
    pairs = "apple\tpear\t9\niron\tzinc\t8\ncat\tiron\t1\nfig\tfox\t2\ngold\ttin\t7\n"
    files = {"wordsim353": "a.txt", "men": "b.txt"}
    for name in files.values():
        Path(name).write_text(pairs)
    monkeypatch.setattr("riemb.evaluation.word_task.find_data_file", Path)
    monkeypatch.setitem(vars(word_similarity.TASK), "data_sets", files)
    command = "train", "-m", "experiment=ranks", f"data.path={topics_file}", "model=spectahedron"
    assert cli(*command, "model.r1=2", *SMALL)[0] == 0
    out = cli("report", "runs=runs/ranks")[1]
    assert out.startswith("word_similarity.men")
    assert "paired test items" in out
    refusal = cli("report", "runs=runs/ranks", "select=validation", "metric=men")[2]
    assert "select=wordsim353 metric=men" in refusal
    assert "report another metric" in cli("report", "runs=runs/ranks", "metric=wordsim353")[2]


def test_new_tables_take_the_old_predictions_with_them(train, tmp_path):
    model = train(output=tmp_path, task="classification")
    (stored,) = json.loads((tmp_path / "test-predictions.json").read_text())["classification"]
    assert stored["truth"] == [model.document_labels[row] for row in stored["items"]]
    right = sum(map(str.__eq__, stored["truth"], stored["predicted"])) / len(stored["items"])
    assert right == pytest.approx(model.metrics["classification"]["micro_f1"])
    train(output=tmp_path, seed=1, evaluate=False, overwrite=True)
    assert not (tmp_path / "test-predictions.json").exists()


def test_a_model_without_a_rank_is_refused(cli):
    assert "one of grassmann" in cli("train", "-m", "experiment=ranks", "model=jose")[2]


@pytest.mark.wide
@pytest.mark.parametrize("model", ["long_matrix", "spectahedron", "elliptical", "density"])
def test_other_matrix_models_run_it_too(cli, topics_file, model):
    command = "train", "-m", "experiment=ranks", f"data.path={topics_file}", f"model={model}"
    keys = ["model.with_documents=true", "model.r1=1", "model.r2=1,2", *SMALL[:-2]]
    status, _, log = cli(*command, *keys, "seed=0", "optimizer.lr=0.05")
    assert status == 0, log
    table = cli("report", "runs=runs/ranks")[1].split("\n\n")[0]
    assert (model in table, table.count("jose"), "missing" in table) == (True, 2, False)


@pytest.mark.wide
@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_a_launcher_runs_the_grid_and_then_the_spheres(topics_file, tmp_path, launcher):
    command = [sys.executable, "-m", "riemb", "train", "-m", "experiment=ranks", *SMALL[:-2]]
    command += [
        f"data.path={topics_file}",
        f"hydra/launcher={launcher}",
        "model.r1=2",
        "model.r2=2",
    ]
    command += ["seed=0", "optimizer.lr=0.05"]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=300, capture_output=True)
    (comparison,) = riemb.report(tmp_path / "runs/ranks").comparisons
    assert {cell.settings["model"] for cell in comparison.cells} == {"grassmann", "jose"}
