"""What riemb says on a machine whose GPU, Triton or memory is not what it seems."""

import sys

import pytest
import torch

from riemb.runtime import devices
from riemb.runtime.devices import find_device, usable_memory

DRIVER = "NVRM version: NVIDIA UNIX x86_64 Kernel Module  535.183.01  Sun May 12 19:39:15 UTC 2024"


@pytest.fixture
def machine(monkeypatch, tmp_path):
    def set_up(driver, gpus, built_for):
        if driver:
            (tmp_path / "version").write_text(DRIVER)
        monkeypatch.setattr(devices, "_DRIVER_VERSION", tmp_path / "version")
        monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
        monkeypatch.setattr(torch.version, "cuda", built_for)
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    return set_up


@pytest.mark.parametrize(
    ("gpus", "built_for", "advice"),
    [(1, "13.0", "535.183.01, is too old. Update the driver"), (0, None, "a CUDA build of torch")],
)
def test_a_gpu_that_torch_cannot_use_is_named(machine, caplog, gpus, built_for, advice):
    machine(True, gpus, built_for)
    assert find_device("auto").type == "cpu"
    assert advice in caplog.text
    with pytest.raises(ValueError, match=advice):
        find_device("cuda")


def test_nothing_is_said_without_a_gpu_or_where_it_is_hidden(machine, caplog, monkeypatch):
    machine(False, 0, None)
    find_device("auto")
    machine(True, 0, "13.0")  # a Slurm job that was given none of its node's GPUs
    find_device("auto")
    machine(True, 0, None)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    find_device("auto")
    assert caplog.text == ""


@pytest.mark.skipif(sys.platform != "linux", reason="Triton is built for Linux only")
@pytest.mark.parametrize("advice", ["Triton 3.2.0 is too old", "needs a C compiler"])
def test_an_unfit_triton_is_named_and_the_torch_engine_trains(
    gpus, train, monkeypatch, caplog, advice
):
    def fail(*_):
        raise RuntimeError("returned non-zero exit status 1")

    monkeypatch.setattr("riemb.engines.choice.compare_with_torch", fail)
    monkeypatch.setenv("CC", "no-such-compiler")
    if "old" in advice:
        monkeypatch.setattr("triton.__version__", "3.2.0")
    assert train(device="cuda", epochs=1, evaluate=False).settings.engine == "torch"
    assert advice in caplog.text
    with pytest.raises(ValueError, match=advice):
        train(device="cuda", engine="triton")


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/job/step", {"job/memory.max": "5000", "job/step/memory.max": "max"}),
        ("3:cpu:/x\n2:memory:/job", {"memory/job/memory.limit_in_bytes": "5000"}),
        ("0::/as/the/host/names/it", {"memory.max": "5000"}),
    ],
    ids=["version 2", "version 1", "container"],
)
def test_memory_is_the_jobs_cgroup_limit(monkeypatch, tmp_path, train, own, files):
    for name, content in {"own": own, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content + "\n")
    monkeypatch.setattr(devices, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(devices, "_CGROUP_ROOT", tmp_path)
    assert usable_memory(torch.device("cpu")) == 5000
    with pytest.raises(MemoryError, match="GB on cpu"):
        train()
