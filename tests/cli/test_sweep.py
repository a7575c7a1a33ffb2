import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from riemb.cli.train import _threads_each
from riemb.config.keywords import group_options, settings_from_keywords
from riemb.training.resolution import resolve

SMALL = [
    "train.epochs=4",
    "train.subsample=0",
    "train.threads=1",
    "task=classification",
    "device=cpu",
    "output=grid",
]


def statuses(out):
    lines = (line.split("  ") for line in out.rpartition("\n\n")[2].strip().splitlines())
    return {name: next(filter(None, rest)).strip() for name, *rest in lines}


def test_a_failed_cell_spares_the_rest_and_a_rerun_does_only_the_missing(cli, topics_file):
    sweep = ["train", "-m", f"data.path={topics_file}", "model=long_matrix", "model.dim=16", *SMALL]
    sweep += ["model.r1=1,2", "model.r2=1,2", "triangular=true"]
    Path("grid").mkdir()
    (obstacle := Path("grid/model.r1=1,model.r2=1")).touch()
    status, out, err = cli(*sweep)
    assert status == 1
    assert "1 of 4 cells are not done" in err
    assert list(statuses(out).values()) == ["failed", "done", "skipped", "done"]
    table = [line.split() for line in cli("report", "runs=grid")[1].splitlines()[:3]]
    assert [row[:2] for row in table[1:]] == [["r1=1", "failed"], ["r1=2", "–"]]

    obstacle.unlink()
    status, out, err = cli(*sweep)
    assert (status, err.count("Training ")) == (0, 1)
    assert list(statuses(out).values()) == ["done", "already done", "skipped", "already done"]


@pytest.mark.parametrize(
    "launcher",
    [["hydra/launcher=submitit_local"], ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]],
    ids=["submitit", "joblib"],
)
@pytest.mark.wide
def test_a_launcher_runs_a_grid_that_is_then_reported(cli, topics_file, tmp_path, launcher):
    command = [sys.executable, "-m", "riemb", "train", "-m", f"data.path={topics_file}", *launcher]
    command += ["model=long_matrix", "model.dim=16", "model.r1=1,2", "model.r2=1,2", *SMALL]
    out = subprocess.check_output(command, text=True, timeout=300)
    assert list(statuses(out).values()) == ["done"] * 4
    assert [path.name for path in tmp_path.iterdir()] == ["grid"]
    metrics = json.loads(Path("grid/model.r1=2,model.r2=1/metrics.json").read_text())
    row = cli("report", "runs=grid")[1].splitlines()[2].split()
    assert row[:2] == ["r1=2", f"{metrics['classification']['macro_f1']:.3f}"]
    written = {path.name for path in Path("grid/report").iterdir()}
    assert written == {
        "table.md",
        "table.csv",
        "table.tex",
        *("report.md", "report.tex", ".riemb-report"),
        *(
            f"{name}.{kind}"
            for name in ("heatmap", "loss", "parameters")
            for kind in ("png", "pdf")
        ),
        "runs.jsonl",
    }


def test_joblibs_cells_share_only_the_cpus_that_slurm_allows(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "8")
    assert [_threads_each(jobs) for jobs in (1, 2, -1)] == [8, 4, 1]


def test_the_slurm_launcher_asks_for_one_gpu_and_requeues(cli):
    out = cli("train", "hydra/launcher=slurm", "--cfg", "hydra", "-p", "hydra.launcher")[1]
    for line in "SlurmLauncher", "gpus_per_node: 1", "max_num_timeout: 20", "requeue: true":
        assert line in out


@pytest.mark.wide
def test_a_preset_sweeps_its_own_grid_into_its_own_folder(cli, topics_file):
    small = [f"data.path={topics_file}", "model.dim=16", "train.epochs=1", "model.r1=3"]
    status, out, _ = cli("train", "-m", "experiment=table_5_3", *small)
    assert status == 0
    assert statuses(out) == {
        f"model.r1=3,model.r2={r2}": "skipped" if r2 < 3 else "done" for r2 in range(1, 5)
    }
    assert Path("runs/table_5_3/model.r1=3,model.r2=4/model.json").exists()


def test_every_table_of_the_thesis_has_a_preset_with_its_recipe():
    tables = [
        f"table_{chapter}_{n}"
        for chapter, last in ((4, 8), (5, 5), (6, 2))
        for n in range(1, last + 1)
    ]
    assert set(tables) <= set(group_options("experiment"))
    for name in group_options("experiment"):
        settings = resolve(settings_from_keywords({"experiment": name})).family.settings
        if name.startswith(("table_4", "table_5")):
            chapter = ("grassmann", 10) if "_4_" in name[:8] else ("long_matrix", 35)
            expected = ("long_matrix", 1000) if name == "table_5_5" else chapter
            assert (settings.manifold.name, settings.train.epochs) == expected
            assert (settings.model.objective, settings.model.margin) == ("joint_hinge", 0.15)


def test_a_signal_ends_a_sweep_even_if_the_checkpoint_fails(cli, topics_file, monkeypatch):
    def checkpoint(*_):
        signal.raise_signal(signal.SIGTERM)
        raise OSError("the disk is full")

    monkeypatch.setattr("riemb.store.folder.RunFolder.checkpoint", checkpoint)
    keys = [f"data.path={topics_file}", "engine=torch", "train.checkpoint_seconds=1e-9"]
    status, _, log = cli("train", "-m", *keys, "seed=0,1", "output=grid")
    assert (status, log.count("the disk is full")) == (128 + signal.SIGTERM, 1)
