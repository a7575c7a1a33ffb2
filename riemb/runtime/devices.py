"""Which devices and CPUs this job has, and how much memory it may use."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, TypeVar

import torch

from riemb.errors import InputError, NoRoomError

logger = logging.getLogger(__name__)

Module = TypeVar("Module", bound=torch.nn.Module)

# The caching allocator rounds sizes up, and kernels need some memory of their own.
_USABLE_SHARE = 0.9
_DRIVER_VERSION = Path("/proc/driver/nvidia/version")
_OWN_CGROUPS, _CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def find_device(name: str | torch.device) -> torch.device:
    """`auto` is CUDA where there is one, and the CPU elsewhere.

    A GPU always gets its index, because plain `cuda` means another GPU in another thread.
    """
    if name == "auto":
        if not torch.cuda.is_available() and (fault := _unusable_gpu()):
            logger.warning(
                "Using the CPU, because %s. Set device=cpu to silence this warning", fault
            )
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
    except RuntimeError:
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise InputError(f"device must be cpu, cuda, cuda:N or auto, got {str(name)!r}")
    if device.type == "cpu":
        return device
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if (device.index or 0) >= gpus:
        seen = f"torch {torch.__version__} sees {gpus} CUDA devices"
        raise InputError(
            f"device={device} is not available: {seen if gpus else _unusable_gpu() or seen}"
        )
    index = torch.cuda.current_device() if device.index is None else device.index
    return torch.device("cuda", index)


def _unusable_gpu() -> str | None:
    """Where torch has no CUDA: why it cannot use a GPU that this job has, and the remedy."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    driver = None
    with suppress(OSError):
        driver = re.search(r"\d{3,}(\.\d+)+", _DRIVER_VERSION.read_text())
    # torch counts GPUs through the driver's own library, which works where CUDA does not start.
    if torch.cuda.device_count() > 0:
        named = f"its driver, {driver[0]}," if driver else "its driver"
        return (
            f"this machine has an NVIDIA GPU, but torch {torch.__version__} cannot start CUDA "
            f"{torch.version.cuda} on it; most likely {named} is too old. Update the driver (CUDA "
            "13 needs 580 or later), or install a torch that is built for the CUDA version that "
            "nvidia-smi shows"
        )
    if driver and torch.version.cuda is None:
        return (
            f"this machine has NVIDIA's driver {driver[0]}, but torch {torch.__version__} is built "
            "without CUDA. Install a CUDA build of torch"
        )
    return None


def on_device(device: torch.device) -> AbstractContextManager[Any]:
    """Make a GPU this thread's current one for a while: Triton and NCCL work on that one."""
    return torch.cuda.device(device) if device.type == "cuda" else nullcontext()


def allowed_cpus() -> int:
    import joblib

    allowed = joblib.cpu_count()  # honours affinity and container quotas
    slurm = os.environ.get("SLURM_CPUS_PER_TASK", "")
    return min(allowed, max(1, int(slurm))) if slurm.isdigit() else allowed


@contextmanager
def using_threads(count: int | None) -> Iterator[None]:
    """Limit torch's threads for a while. None leaves them as they are."""
    before = torch.get_num_threads()
    torch.set_num_threads(count or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def usable_memory(device: torch.device) -> float:
    """The bytes that a GPU has free, or all the main memory that this job may use."""
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return _USABLE_SHARE * (torch.cuda.mem_get_info(device)[0] + cached)
    if not hasattr(os, "sysconf"):
        return torch.inf
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *_cgroup_limits()])


def moved_if_it_fits(module: Module, device: torch.device) -> Module:
    """A run that several GPUs trained may be too large for one, and then stays in main memory."""
    size = sum(weight.nbytes for weight in module.parameters() if weight.device != device)
    if device.type == "cuda" and size > usable_memory(device):
        logger.warning(
            "The tables take %.1f GB and do not fit on %s, so the CPU is used", size / 1e9, device
        )
        return module
    return module.to(device)


def _cgroup_limits() -> Iterator[int]:
    """The memory limits of this process's cgroup and of those above it, where Slurm sets its."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else []:
        _, controllers, own = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        # Version 1 of cgroups names its controllers, and version 2 does not.
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        group = Path(own.lstrip("/"))
        for folder in group, *group.parents:
            with suppress(OSError, ValueError):  # no such file, or "max"
                yield int((_CGROUP_ROOT / controllers / folder / name).read_text())


def check_memory_for(size: int, purpose: str) -> None:
    """Raise a MemoryError if this many bytes cannot fit in the job's main memory."""
    if size > (most := usable_memory(torch.device("cpu"))):
        raise NoRoomError(f"{purpose} needs {size / 1e9:.1f} GB, and there are {most / 1e9:.1f}")
