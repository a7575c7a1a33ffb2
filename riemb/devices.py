"""Which devices exist, and how much room they have."""

import os

import torch

# The caching allocator rounds sizes up, and kernels need some room of their own.
_USABLE_SHARE = 0.9


def find_device(name: str | torch.device) -> torch.device:
    """`auto` is CUDA where there is one, and the CPU elsewhere."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
    except RuntimeError:
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise ValueError(f"device must be cpu, cuda, cuda:N or auto, got {str(name)!r}")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise ValueError(
            f"device={device} is not available: torch {torch.__version__} sees "
            f"{torch.cuda.device_count()} CUDA devices"
        )
    return device


def room(device: torch.device) -> float:
    """The bytes that a GPU has free, or all that the machine has."""
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return _USABLE_SHARE * (torch.cuda.mem_get_info(device)[0] + cached)
    if not hasattr(os, "sysconf"):
        return torch.inf
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def check_room(size: int, purpose: str) -> None:
    """Raise a MemoryError if this many bytes cannot fit in the machine's memory."""
    if size > (most := room(torch.device("cpu"))):
        raise MemoryError(f"{purpose} needs {size / 1e9:.1f} GB, and there are {most / 1e9:.1f}")
