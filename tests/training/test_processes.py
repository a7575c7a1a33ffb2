"""Real ranks on gloo, started by torchrun."""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

import riemb

SMALL = ["model.dim=16", "train.subsample=0", "device=cpu", "output=run", "train.merge_tokens=700"]
ONE_AGENT = ["--nproc-per-node=2", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]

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

# torchrun's wait for the other agents at its end, and torch's wait for a collective, are cut to
# seconds. The leader takes longer than that to score after an epoch, to commit, and to score again.
SLOW_LEADER = """
import datetime, os, time
import torch.distributed as dist
if "RANK" not in os.environ:
    from torch.distributed.elastic.agent.server.api import SimpleElasticAgent
    def exit_barrier(agent, real=SimpleElasticAgent._exit_barrier):
        agent._exit_barrier_timeout = 0.5
        real(agent)
    SimpleElasticAgent._exit_barrier = exit_barrier
else:
    import riemb.sweeps.running, riemb.training.pipeline as pipeline
    def fit(*arguments, real=pipeline.fit):
        dist.distributed_c10d._set_pg_timeout(datetime.timedelta(seconds=3))
        real(*arguments)
    def slowly(work):
        def run(*arguments, **options):
            time.sleep(4)
            return work(*arguments, **options)
        return run
    pipeline.fit = fit
    pipeline.as_run = slowly(pipeline.as_run)
    riemb.sweeps.running.store_scores = slowly(riemb.sweeps.running.store_scores)
"""

ENDLESS_SCORING = """
import os, time
if "RANK" in os.environ:
    import riemb.sweeps.running
    riemb.sweeps.running.store_scores = lambda *_, **__: time.sleep(1000)
"""


@pytest.fixture
def torchrun(topics_file, tmp_path):
    jobs = []

    def start(*arguments, agent=ONE_AGENT):
        launcher = ["-m", "torch.distributed.run", "--rdzv-backend=c10d", *agent]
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


def ranks_of(job):
    """The numbers of an agent's processes."""
    found = subprocess.check_output(["pgrep", "-P", str(job.pid)], text=True)
    return list(map(int, found.split()))


def two_agents(store_host):
    """The options of two nodes. The first has the lower address, and so runs the leader."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        shared = ["--nnodes=2", f"--rdzv-endpoint=127.0.0.1:{free.getsockname()[1]}"]
    return [
        [*shared, f"--local-addr=127.0.0.{node + 1}", f"--rdzv-conf=is_host={node == store_host}"]
        for node in range(2)
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="uses a second loopback address")
@pytest.mark.parametrize("store_host", [0, 1], ids=["the leader's agent", "the other agent"])
@pytest.mark.wide
def test_two_agents_store_their_model_however_long_the_leader_works_alone(
    torchrun, tmp_path, monkeypatch, store_host
):
    (tmp_path / "sitecustomize.py").write_text(SLOW_LEADER)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    keys = "engine=torch", "train.epochs=2", "train.evaluate_every=2"
    jobs = [torchrun(*keys, agent=options) for options in two_agents(store_host)]
    (out, err), (_, other_err) = (job.communicate(timeout=120) for job in jobs)
    assert [job.returncode for job in jobs] == [0, 0], err + other_err
    assert "run folder: run" in out
    assert "classification" in riemb.load(tmp_path / "run").metrics


@pytest.mark.skipif(sys.platform != "linux", reason="finds the ranks with pgrep")
@pytest.mark.wide
def test_a_leader_that_dies_while_it_works_alone_ends_the_other_agent(
    torchrun, tmp_path, monkeypatch
):
    (tmp_path / "sitecustomize.py").write_text(ENDLESS_SCORING)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    first, second = (torchrun("engine=torch", "train.epochs=1", agent=o) for o in two_agents(1))
    wait_for(tmp_path / "run" / "model.json", first)
    os.kill(*ranks_of(first), signal.SIGKILL)
    assert "lost its connection to another one" in second.communicate(timeout=30)[1]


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


@pytest.mark.skipif(sys.platform != "linux", reason="finds the ranks with pgrep")
@pytest.mark.wide
def test_a_killed_process_ends_the_job_and_threads_resume_to_the_same_bytes(
    torchrun, cli, topics_file, tmp_path
):
    arguments = ["model=jose", "optimizer=adam", "train.epochs=150", "train.workers=2"]
    job = torchrun(*arguments, "train.checkpoint_seconds=0.05")
    wait_for(tmp_path / "run" / "resume.safetensors", job)
    os.kill(max(ranks_of(job)), signal.SIGKILL)
    assert "lost its connection to another one" in job.communicate(timeout=60)[1]
    assert job.returncode != 0
    assert not (tmp_path / "run" / "model.json").exists()

    command = "train", f"data.path={topics_file}", *SMALL, *arguments
    assert "Resuming" in cli(*command)[2]
    assert cli(*command, "output=whole")[0] == 0
    assert (
        Path("run/model.safetensors").read_bytes() == Path("whole/model.safetensors").read_bytes()
    )


@pytest.mark.wide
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
