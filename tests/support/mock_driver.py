"""Runs Triton's real compiler and launcher against `mock_libcuda.c`, with no GPU."""

import ctypes
import os
import subprocess
from pathlib import Path

import torch


def environment(folder):
    """Build the mock in this folder, and give the variables for a process that is to use it."""
    library = Path(folder, "libcuda.so.1")
    source = Path(__file__).with_name("mock_libcuda.c")
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", library, source], check=True
    )
    Path(folder, "libcuda.so").symlink_to(library)
    paths = [str(Path(__file__).parent), *filter(None, [os.environ.get("PYTHONPATH")])]
    return os.environ | {
        "LD_LIBRARY_PATH": str(folder),
        "TRITON_LIBCUDA_PATH": str(folder),
        "PYTHONPATH": os.pathsep.join(paths),
    }


def activate():
    """In such a process, make Triton launch on the mock, which is returned."""
    from triton.backends.nvidia.driver import CudaDriver
    from triton.runtime import driver

    torch._C._cuda_getCurrentRawStream = lambda device: 0
    mock = CudaDriver()
    mock.get_current_device = lambda: 0
    mock.get_current_stream = lambda device=0: 0
    mock.get_device_capability = lambda device=0: (9, 0)
    driver.set_active(mock)
    return ctypes.CDLL(str(Path(os.environ["TRITON_LIBCUDA_PATH"], "libcuda.so.1")))
