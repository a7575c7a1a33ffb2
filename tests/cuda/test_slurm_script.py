"""`scripts/slurm_torchrun.sh`, against stand-ins for Slurm's commands."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs bash and POSIX signals")

SCRIPT = Path(__file__).parents[2] / "scripts" / "slurm_torchrun.sh"
COMMANDS = {
    "scontrol": 'if [ "$1" = show ]; then echo node1; echo node2; else echo "$*" >>events; fi',
    "scancel": 'kill -"${1#--signal=}" "$(cat pid)"',
    # A run that takes a while to save, and that ends by itself if it is given a status.
    "srun": """trap 'sleep 0.3; echo saved >>events; exit 1' TERM
echo "$SRUN_CPUS_PER_TASK $*" >arguments
echo "$TORCH_ELASTIC_SHUTDOWN_TIMEOUT" >timeout
[ -z "$STATUS" ] || exit "$STATUS"
echo $$ >pid.new && mv pid.new pid
while :; do sleep 0.02; done""",
}


@pytest.fixture
def sbatch(tmp_path):
    for name, body in COMMANDS.items():
        (tmp_path / name).write_text(f"#!/usr/bin/env bash\n{body}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "events").touch()

    def start(status=""):
        slurm = {"JOB_ID": "42", "JOB_NODELIST": "node[1-2]", "NNODES": "2", "CPUS_PER_TASK": "16"}
        variables = {f"SLURM_{name}": value for name, value in slurm.items()}
        variables |= {"PATH": f"{tmp_path}:{os.environ['PATH']}", "STATUS": status}
        job = subprocess.Popen(["bash", SCRIPT, "output=a b"], cwd=tmp_path, env=variables)
        while not (tmp_path / "pid").exists() and job.poll() is None:
            time.sleep(0.01)
        return job

    return start


def test_at_its_time_limit_it_saves_and_then_requeues(sbatch, tmp_path):
    warning = re.search(r"^#SBATCH --signal=B:(\w+)@", SCRIPT.read_text(), re.MULTILINE)[1]
    job = sbatch()
    job.send_signal(getattr(signal, f"SIG{warning}"))
    assert job.wait(20) == 0
    assert (tmp_path / "events").read_text() == "saved\nrequeue 42\n"
    arguments = (tmp_path / "arguments").read_text()
    assert re.fullmatch(r"16 .*endpoint=node1:20042 -m riemb train output=a b\n", arguments)


def test_torchrun_waits_for_most_of_the_time_that_slurm_leaves(sbatch, tmp_path, monkeypatch):
    from torch.distributed.launcher.api import LaunchConfig

    assert sbatch("0").wait(20) == 0
    left = int(re.search(r"^#SBATCH --signal=.*@(\d+)", SCRIPT.read_text(), re.MULTILINE)[1])
    monkeypatch.setenv("TORCH_ELASTIC_SHUTDOWN_TIMEOUT", (tmp_path / "timeout").read_text())
    if (timeout := getattr(LaunchConfig(1, 1, 1), "shutdown_timeout", None)) is None:
        pytest.skip("this torchrun's wait is fixed")
    assert left - 20 <= timeout < left


def test_when_cancelled_it_waits_for_the_checkpoint_and_does_not_requeue(sbatch, tmp_path):
    job = sbatch()
    for pid in job.pid, int((tmp_path / "pid").read_text()):
        os.kill(pid, signal.SIGTERM)
    assert job.wait(20) == 1
    assert (tmp_path / "events").read_text() == "saved\n"


@pytest.mark.parametrize("status", [0, 3])
def test_a_run_that_ends_by_itself_gives_its_status(sbatch, tmp_path, status):
    assert sbatch(str(status)).wait(20) == status
    assert (tmp_path / "events").read_text() == ""
