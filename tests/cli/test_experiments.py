"""From a sweep to a picked table: validation, growing sweeps, and scores that are never stale."""

import json
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SMALL = ["model.dim=8", "train.subsample=0", "train.threads=1", "device=cpu", "output=grid"]
SMALL += ["task=classification"]


@pytest.fixture
def write_posts(topics):
    """Writes the topics with a third of their labels wrong, so that runs score differently."""

    def write(splits=("train", "train", "Dev", "test"), test_seed=0, path="posts.tsv"):
        draws = {False: random.Random(9), True: random.Random(test_seed)}
        rows = ["id\tlabel\tsplit\ttext"]
        for row, (text, label) in enumerate(zip(*topics, strict=True)):
            split = splits[row % len(splits)]
            draw = draws[split == "test"]
            wrong = draw.choice(sorted(set(topics[1])))
            rows.append(f"{row}\t{wrong if draw.random() < 0.4 else label}\t{split}\t{text}")
        Path(path).write_text("\n".join(rows), "utf-8")

    return write


@pytest.fixture
def sweep(cli):
    """Runs a sweep, and gives how many cells it trained."""

    def run(*keys):
        status, _, err = cli("train", "-m", "data.path=posts.tsv", *SMALL, *keys)
        assert status == 0, err
        return err.count("Training ")

    return run


def metrics(folder):
    return json.loads(Path(folder, "metrics.json").read_text())


@pytest.mark.parametrize("held_out", [[], ["task.validation=0.3"]], ids=["given", "held out"])
@pytest.mark.first_cases(1)
def test_the_test_labels_cannot_change_the_pick(cli, sweep, write_posts, held_out):
    picks, scores = set(), set()
    for test_seed in range(3):
        splits = ("train", "train", "train" if held_out else "Dev", "test")
        write_posts(splits, test_seed)
        sweep("train.epochs=1", "optimizer.lr=0.001,0.01,0.1", "seed=0,1", *held_out)
        out = cli("report", "runs=grid", "select=validation")[1]
        *pick, test_score, _ = out.split("\n\n")[1].splitlines()[-1].split()
        picks.add(tuple(pick))
        scores.add(test_score)
        shutil.rmtree("grid")
    assert (len(picks), len(scores)) == (1, 3)


def test_the_pick_goes_by_the_mean_over_seeds_and_prints_the_test_score(cli):
    runs = {  # r2, rate, seed: validation, test
        (1, 0.1, 0): (0.9, 0.99),
        (1, 0.1, 1): (0.1, 0.99),
        (1, 0.2, 0): (0.6, 0.3),
        (1, 0.2, 1): (0.6, 0.5),
        (2, 0.1, 0): (0.8, 0.2),
        (2, 0.2, 0): (0.7, 0.7),
    }
    keys = ["model.r2", "optimizer.lr", "seed"]
    lines = (
        {
            "swept": keys,
            "settings": dict(zip(keys, cell, strict=True)),
            "metrics": {"probe": {"f1": test}, "probe/validation": {"f1": validation}},
        }
        for cell, (validation, test) in runs.items()
    )
    Path("r.jsonl").write_text("\n".join(map(json.dumps, lines)))
    out = cli("report", "runs=r.jsonl", "select=validation", "format=booktabs", "digits=1")[1]
    assert re.findall(r"\\(?:top|mid|bottom)rule|\\hline", out)[:3] == [
        r"\toprule",
        r"\midrule",
        r"\bottomrule",
    ]
    assert [line.split() for line in out.split("\n\n")[1].splitlines()[1:]] == [
        ["%", "r2=1", "optimizer.lr=0.2", "0.6", "0.4", "2"],
        ["%", "r2=2", "optimizer.lr=0.1", "0.8", "0.2", "2"],
    ]
    assert "validation" not in cli("report", "runs=r.jsonl")[1]


@pytest.mark.parametrize(
    "swept", ["data.path=posts.tsv,easy.tsv", "data.label_column=label,kind"], ids=str
)
@pytest.mark.first_cases(1)
def test_the_pick_is_never_among_data_files_or_label_columns(cli, sweep, topics, swept):
    rows = list(enumerate(zip(*topics, strict=True)))
    for name, label in ("posts.tsv", lambda row, _: row % 2), ("easy.tsv", lambda _, own: own):
        lines = (f"{label(row, own)}\t{own}\t{text}\n" for row, (text, own) in rows)
        Path(name).write_text("label\tkind\ttext\n" + "".join(lines))
    assert sweep(swept, "optimizer.lr=0.01,0.1", "task.validation=0.3") == 4
    out = cli("report", "runs=grid", "select=validation")[1]
    table = out.partition("optimizer.lr")[0]
    assert all(value in table for value in swept.partition("=")[2].split(",")), out


def test_picking_without_a_validation_split_says_how_to_get_one(cli, sweep, write_posts):
    write_posts(("train", "test"))
    sweep("train.epochs=1", "optimizer.lr=0.01,0.1")
    assert "validation=0.2" in cli("report", "runs=grid", "select=validation")[2]
    status, out, _ = cli("evaluate", "checkpoint=grid", "task=classification", "validation=0.2")
    assert (status, out.count("classification/validation")) == (0, 2)
    assert cli("report", "runs=grid", "select=validation")[0] == 0


@pytest.mark.wide
def test_a_sweep_trains_only_what_is_new(cli, sweep, write_posts):
    write_posts()
    assert sweep("train.epochs=1,2") == 2
    assert sweep("train.epochs=2") == 0
    assert sweep("train.epochs=1,2", "seed=1") == 2
    assert sweep("train.epochs=1,2", "seed=2") == 2
    assert sweep("train.epochs=1,2,3", "seed=0,1,2") == 3
    assert len(list(Path("grid").glob("*/model.json"))) == 9
    assert "(n=3)" in cli("report", "runs=grid")[1].splitlines()[0]


def test_a_changed_option_or_benchmark_is_scored_again_without_training(cli, write_posts):
    write_posts()
    Path("queries.txt").write_text("apple pear\niron\n")
    command = ["train", "data.path=posts.tsv", *SMALL[:-1], "train.epochs=2"]
    search = ["task=retrieval", "task.queries=queries.txt", "task.judgments=qrels.txt"]

    def scored(task, *keys):
        status, _, err = cli(*command, *keys)
        assert status == 0, err
        return metrics("grid")[task], "Training " in err

    once, _ = scored("clustering", "task=clustering", "task.repeats=1")
    often, trained = scored("clustering", "task=clustering", "task.repeats=4")
    assert ("nmi_sd" in once, "nmi_sd" in often, trained) == (False, True, False)
    found = []
    for first in 0, 60:
        Path("qrels.txt").write_text("".join(f"1 0 {first + n} 1\n" for n in range(30)))
        found.append(scored("retrieval", *search))
    assert found[0][0]["mrr"] > found[1][0]["mrr"]
    assert not found[1][1]


def test_baselines_find_the_texts_from_any_folder(cli, write_posts, tmp_path, monkeypatch):
    write_posts()
    cli("train", "data.path=posts.tsv", *SMALL, "train.epochs=1")
    monkeypatch.chdir(tmp_path / "grid")
    status, out, _ = cli("evaluate", "checkpoint=.", "task=classification", "baselines=true")
    assert (status, "tfidf" in out) == (0, True)


@pytest.mark.wide
def test_optuna_maximises_the_validation_score(cli, write_posts):
    write_posts()
    command = [sys.executable, "-m", "riemb", "train", "-m", "data.path=posts.tsv", *SMALL]
    command += ["train.epochs=1", "hydra/sweeper=optuna", "hydra.sweeper.n_trials=3"]
    command += ["hydra.sweeper.n_jobs=1", "optimizer.lr=interval(0.001,0.1)"]
    subprocess.run(command, check=True, timeout=300, capture_output=True)
    runs = [metrics(path.parent) for path in Path("grid").glob("*/metrics.json")]
    best = max(run["classification/validation"]["macro_f1"] for run in runs)
    results = Path("grid/optimization_results.yaml").read_text()
    assert len(runs) == 3
    assert float(re.search(r"best_value: (.*)", results)[1]) == pytest.approx(best)


@pytest.mark.wide
def test_optuna_passes_over_skipped_and_diverged_trials_and_names_the_best(cli, write_posts):
    write_posts()
    command = [sys.executable, "-m", "riemb", "train", "-m", "data.path=posts.tsv", *SMALL]
    command += ["train.epochs=1", "hydra/sweeper=optuna", "hydra/sweeper/sampler=grid"]
    command += ["model=long_matrix", "model.r1=1,2", "model.r2=1", "triangular=true"]
    command += ["optimizer.lr=0.0001,0.04,1e38", "hydra.sweeper.n_jobs=1", "engine=torch"]
    out = subprocess.check_output(command, timeout=300, text=True)
    assert (out.count(" skipped "), out.count(" diverged  "), out.count(" done ")) == (3, 1, 2)
    scores = {
        path.parent: json.loads(path.read_text())["classification/validation"]["macro_f1"]
        for path in Path("grid").glob("*/metrics.json")
    }
    assert len(set(scores.values())) == 2
    best = max(scores, key=scores.get)
    assert out.endswith(f"best trial: {best}\n")
    rate = best.name.rpartition("=")[2]
    assert f"optimizer.lr: {rate}" in Path("grid/optimization_results.yaml").read_text()
