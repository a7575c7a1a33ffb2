"""Real processes under signals, kills and a full disk.

Each job is forked from one server that has imported riemb, so that it starts in milliseconds.
"""

import json
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
import safetensors.torch

import riemb

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and POSIX signals")

ARGUMENTS = ["model.dim=16", "train.subsample=0", "train.threads=1", "device=cpu", "evaluate=false"]
ARGUMENTS += ["optimizer=adam", "model=long_matrix", "train.epochs=30"]
SETUP = """
import os, resource, signal
from riemb.cli import main
signal.signal(signal.SIGINT, signal.default_int_handler)
os.environ.update(environment)
os.chdir(folder)
if largest_file:
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
main(arguments)
"""


@pytest.fixture(scope="module")
def corpus(topics, tmp_path_factory):
    path = tmp_path_factory.mktemp("long") / "corpus.txt"
    path.write_text("\n".join(topics[0] * 60), "utf-8")
    return path


@pytest.fixture(scope="module")
def whole(corpus, tmp_path_factory):
    """The tables of the run when nothing disturbs it."""
    folder = tmp_path_factory.mktemp("whole")
    assert finish(start(corpus, folder)) == 0
    return (folder / "run" / "model.safetensors").read_bytes()


def start(corpus, folder, *more, largest_file=0, log="log"):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        ["riemb.sweeps.running", "riemb.cli.train", "riemb.engines.numba_engine"]
    )
    given = {
        "arguments": ["train", f"data.path={corpus}", "output=run", *ARGUMENTS, *more],
        "environment": {"RIEMB_CACHE": str(folder / "cache")},
        "folder": folder,
        "largest_file": largest_file,
        "log": log,
    }
    job = context.Process(target=exec, args=(SETUP, given))
    job.start()
    return job


def finish(job):
    job.join(200)
    return job.exitcode


def wait_until(condition):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def logged(folder, text):
    return (folder / "log").exists() and text in (folder / "log").read_text()


def saved_tokens(folder):
    try:
        content = (folder / "run" / "resume.safetensors").read_bytes()
    except FileNotFoundError:
        return 0
    assert "words" in safetensors.torch.load(content)
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    return json.loads(header["__metadata__"]["riemb"])["tokens"]


def test_each_signal_saves_a_checkpoint_and_the_resumed_run_has_the_same_bytes(
    corpus, whole, tmp_path
):
    progress = [0]
    for number in signal.SIGTERM, signal.SIGINT, signal.SIGUSR2:
        (tmp_path / "log").unlink(missing_ok=True)
        job = start(corpus, tmp_path)
        wait_until(lambda: logged(tmp_path, "left"))
        os.kill(job.pid, number)
        assert finish(job) == 128 + number
        assert logged(tmp_path, f"{number.name}: checkpoint saved")
        progress.append(saved_tokens(tmp_path))
    assert progress == sorted(set(progress))
    assert finish(start(corpus, tmp_path)) == 0
    assert (tmp_path / "run" / "model.safetensors").read_bytes() == whole


def test_sigterm_and_sigusr2_together_save_once_and_reach_the_handler_that_requeues(
    train, tmp_path, monkeypatch
):
    from riemb.sampling.windows import Sampler
    from riemb.store.folder import RunFolder

    events = []

    def requeue(*_):
        events.append("requeued")
        sys.exit(7)

    def signalled_once(number, real, event):
        def call(*arguments):
            if event not in events and number:
                os.kill(os.getpid(), number)
            events.append(event)
            return real(*arguments)

        return call

    usr2, term = signal.SIGUSR2, signal.SIGTERM
    for case, (first, second) in enumerate([(term, usr2), (usr2, term)]):
        before = signal.signal(usr2, requeue)
        with monkeypatch.context() as patch:
            patch.setattr(Sampler, "chunks", signalled_once(first, Sampler.chunks, "epoch"))
            saving = signalled_once(second, RunFolder.checkpoint, "saved")
            patch.setattr(RunFolder, "checkpoint", saving)
            try:
                with pytest.raises(SystemExit, match="7"):
                    train(output=tmp_path / str(case))
            finally:
                signal.signal(usr2, before)
        assert events == ["epoch", "saved", "requeued"]
        events.clear()


@pytest.mark.wide
def test_twenty_kills_never_cost_a_checkpoint_or_leave_a_bad_cache(corpus, whole, tmp_path):
    draw, progress = random.Random(0), [0]
    for kill in range(20):
        (tmp_path / "log").unlink(missing_ok=True)
        job = start(corpus, tmp_path, "train.checkpoint_seconds=0.001")
        # The first kills fall on the tokenizer, and the others on training and its checkpoints.
        marks = ("Tokenizing", "Reusing") if kill < 5 else ("left", "already holds")
        wait_until(lambda marks=marks: any(logged(tmp_path, mark) for mark in marks))
        if kill >= 5 and kill % 2 and not logged(tmp_path, "already holds"):
            wait_until(lambda: saved_tokens(tmp_path) != progress[-1] or logged(tmp_path, "100%"))
        time.sleep(draw.uniform(0, 0.06))
        job.kill()
        finish(job)
        assert not logged(tmp_path, "error")
        if not (tmp_path / "run" / "model.json").exists():
            progress.append(saved_tokens(tmp_path))
    assert progress == sorted(progress)
    assert len(set(progress)) > 3
    assert finish(start(corpus, tmp_path)) == 0
    assert (tmp_path / "run" / "model.safetensors").read_bytes() == whole
    assert not list((tmp_path / "run").glob(".*"))


@pytest.mark.wide
def test_a_full_disk_costs_neither_the_checkpoint_nor_the_cache_and_a_second_job_is_refused(
    corpus, whole, tmp_path
):
    assert finish(start(corpus, tmp_path, largest_file=50_000)) == 1
    assert logged(tmp_path, "cannot write the token cache")

    job = start(corpus, tmp_path)
    wait_until(lambda: logged(tmp_path, "left"))
    os.kill(job.pid, signal.SIGSTOP)
    assert finish(start(corpus, tmp_path, "seed=1", "overwrite=true", log="second")) == 1
    assert "another job is writing" in (tmp_path / "second").read_text()
    os.kill(job.pid, signal.SIGTERM)
    os.kill(job.pid, signal.SIGCONT)
    finish(job)

    before = saved_tokens(tmp_path)
    assert (
        finish(start(corpus, tmp_path, "train.checkpoint_seconds=0.001", largest_file=50_000)) == 1
    )
    assert logged(tmp_path, "error: cannot write")
    assert saved_tokens(tmp_path) == before > 0
    assert finish(start(corpus, tmp_path)) == 0
    assert (tmp_path / "run" / "model.safetensors").read_bytes() == whole


@pytest.mark.wide
def test_submitit_requeues_a_pre_empted_job_and_it_resumes(corpus, whole, tmp_path):
    """submitit's local mode restarts a job that asks to be requeued, as Slurm would."""
    launcher = ["-m", "hydra/launcher=submitit_local"]
    command = [
        sys.executable,
        "-m",
        "riemb",
        "train",
        f"data.path={corpus}",
        "output=run",
        *ARGUMENTS,
        *launcher,
    ]
    sweep = subprocess.Popen(command, cwd=tmp_path)

    def errors():
        return "".join(path.read_text() for path in tmp_path.glob("run/.submitit/*/*.err"))

    wait_until(lambda: "left" in errors())
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            command = (process / "cmdline").read_text()
            if "submitit.core._submit" in command and str(tmp_path) in command:
                os.kill(int(process.name), signal.SIGUSR2)
    assert sweep.wait(200) == 0
    assert "SIGUSR2: checkpoint saved" in errors()
    assert "Resuming" in errors()
    assert riemb.load(tmp_path / "run").log[-1]["epoch"] == 30
    assert (tmp_path / "run" / "model.safetensors").read_bytes() == whole
