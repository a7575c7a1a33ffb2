"""Real ranks on gloo, started by torchrun."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import riemb

SMALL = ["model.dim=16", "train.subsample=0", "device=cpu", "output=run", "train.merge_tokens=700"]

# One process fails in its first merge, and closing the group never returns, as with NCCL.
FAULT = """
import os, time
if os.environ.get("RANK") == "1":
    import torch.distributed
    def fail(*_):
        raise MemoryError("out of memory on one card")
    torch.distributed.all_to_all_single = fail
    torch.distributed.destroy_process_group = lambda: time.sleep(1000)
"""


@pytest.fixture
def torchrun(topics_file, tmp_path):
    jobs = []

    def start(*arguments):
        launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
        launcher += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
        command = [sys.executable, *launcher, "-m", "riemb", "train", f"data.path={topics_file}"]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        jobs.append(subprocess.Popen([*command, *SMALL, *arguments], cwd=tmp_path, **streams))
        return jobs[-1]

    yield start
    for job in jobs:
        job.terminate()
        job.wait(60)


def wait_for(path, job):
    while not path.exists():
        assert job.poll() is None, job.communicate()
        time.sleep(0.02)


def test_two_processes_write_one_ordinary_run(torchrun, tmp_path):
    out, err = torchrun(
        "model=long_matrix", "train.epochs=20", "train.evaluate_every=10"
    ).communicate(timeout=200)
    assert out.count("run folder: run") == 1, err
    assert "in each of 2 processes" in err
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
    model = riemb.load(tmp_path / "run")
    assert model.metrics["classification"]["macro_f1"] > 0.9
    assert model.log[-1]["scores"]["classification"]["macro_f1"] > 0.9
    assert model.log[-1]["tokens"] == 20 * 90 * 30


@pytest.mark.skipif(sys.platform != "linux", reason="finds the ranks in /proc")
def test_a_killed_process_ends_the_job_and_threads_resume_to_the_same_bytes(
    torchrun, cli, topics_file, tmp_path
):
    arguments = ["model=jose", "optimizer=adam", "train.epochs=150", "train.workers=2"]
    job = torchrun(*arguments, "train.checkpoint_seconds=0.05")
    wait_for(tmp_path / "run" / "resume.safetensors", job)
    ranks = [
        int(path.parent.name)
        for path in Path("/proc").glob("[0-9]*/stat")
        if path.exists() and path.read_text().rpartition(")")[2].split()[1] == str(job.pid)
    ]
    os.kill(max(ranks), signal.SIGKILL)
    assert "lost its connection to another one" in job.communicate(timeout=60)[1]
    assert job.returncode != 0
    assert not (tmp_path / "run" / "model.json").exists()

    command = "train", f"data.path={topics_file}", *SMALL, *arguments
    assert "Resuming" in cli(*command)[2]
    assert cli(*command, "output=whole")[0] == 0
    assert (
        Path("run/model.safetensors").read_bytes() == Path("whole/model.safetensors").read_bytes()
    )


def test_an_error_on_one_process_ends_a_sweep_without_closing_the_group(torchrun, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(FAULT)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(tmp_path))
        job = torchrun("-m", "seed=0,1", "engine=torch", "train.epochs=2")
    _, err = job.communicate(timeout=120)
    assert job.returncode != 0
    assert "out of memory on one card" in err
    assert "out of step" in err
    assert not list(tmp_path.rglob("model.json"))
