import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SMALL = ["model.dim=16", "train.epochs=8", "train.subsample=0", "train.threads=1"]


def settings_in(folder):
    return json.loads((folder / "model.json").read_text())["settings"]


@pytest.mark.wide
def test_a_bare_command_trains_on_the_built_in_corpus(tmp_path):
    command = [sys.executable, "-m", "riemb", "train", "train.epochs=2"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert float(re.search(r"macro_f1 (\S+),", done.stdout)[1]) > 0.5
    assert re.search(r"left, loss [\d.]+, \d+% active, \S+ tokens/s", done.stderr)
    assert "Warning" not in done.stderr
    (folder,) = tmp_path.glob("*/*")
    assert re.fullmatch(
        r"runs/docstrings-jose-[0-9a-f]{8}", folder.relative_to(tmp_path).as_posix()
    )


def test_groups_and_keys_reach_the_run_and_paths_need_no_quoting(cli, topics_file, tmp_path):
    shutil.copy(topics_file, tmp_path / "é a=b, (it's).tsv")
    choices = ["model=grassmann", "model.r1=2", "model.r2=1", "optimizer=adam", "engine=torch"]
    status, out, _ = cli("train", "data.path=é a=b, (it's).tsv", "output=1e3", *choices, *SMALL)
    assert (status, out.splitlines()[-1]) == (0, "run folder: 1e3")
    settings = settings_in(tmp_path / "1e3")
    assert (settings["manifold"]["name"], settings["optimizer"]["name"]) == ("grassmann", "adam")
    assert (settings["model"]["r1"], settings["model"]["r2"]) == (2, 1)


def test_a_sweep_names_its_cells_after_the_swept_keys(cli, topics_file, tmp_path):
    sweep = ["seed=0,1", "-m", "model=jose,long_matrix", "output=grid"]
    assert cli("train", f"data.path={topics_file}", *sweep, *SMALL)[0] == 0
    assert [path.name for path in tmp_path.iterdir()] == ["grid"]
    assert {path.parent.name for path in tmp_path.glob("grid/*/model.json")} == {
        f"model={model},seed={seed}" for model in ("jose", "long_matrix") for seed in (0, 1)
    }
    assert settings_in(tmp_path / "grid/model=long_matrix,seed=1")["seed"] == 1


def test_swept_paths_get_distinct_safe_folders(cli, topics_file, tmp_path):
    Path("a").mkdir()
    for name in "a/b.tsv", "a_b.tsv":
        shutil.copy(topics_file, name)
    assert cli("train", "-m", "data.path=a/b.tsv,a_b.tsv", "output=grid", *SMALL)[0] == 0
    assert len(list(tmp_path.glob("grid/*/model.json"))) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["data.path=nowhere.txt"], "nowhere.txt does not exist"),
        (["data.path=empty.txt"], "empty.txt is empty"),
        (["data.path=empty.txt", "output=new/run"], "empty.txt is empty"),
        (["data.path=short.txt"], "minimum count of 5"),
        (["model=grassmann", "model.dim=2"], "r2=3 with dim=2"),
        (["model.r3=1"], "unknown key 'model.r3'"),
        (["+model.r3=1"], "unknown key 'model.r3'"),
        (["epochs=3"], "did you mean train.epochs"),
        (["model=grassman"], "model must be one of"),
        (["train.epochs=many"], "train.epochs"),
        (["train.epochs=0"], "train.epochs must be at least 1"),
        (["seed=0,1"], "--multirun"),
        (["short.txt"], "expected key=value"),
        (["output=short.txt/run"], "cannot write to the output folder"),
        (["output=short.txt"], "it is a file"),
    ],
)
def test_bad_input_gets_one_message_before_any_training(cli, tmp_path, arguments, message):
    Path("empty.txt").touch()
    Path("short.txt").write_text("a few words\n")
    status, out, err = cli("train", *arguments)
    assert (status, out) == (1, "")
    assert message in err.split("riemb: error: ")[1]
    assert "Training" not in err
    assert {path.name for path in tmp_path.iterdir()} == {"empty.txt", "short.txt"}


def test_help_lists_the_commands_and_the_keys(cli):
    assert re.search(r"Search:\n  index .*\n  search ", cli("--help")[1])
    common, others = cli("train", "--help")[1].split("Reading the data:")
    assert re.search(r"model\.dim=100 +d, the dimension", common)
    assert "data.sheet" in others
    assert "model.dim=" not in others
    keys = re.findall(r"^  ([\w.]+)=", cli("search", "--help")[1], re.MULTILINE)
    assert keys[:3] == ["text", "queries", "k"]
    assert keys.index("checkpoint") < keys.index("data.sheet") < keys.index("limit")
    assert "unknown command" in cli("trian")[0]
