"""What Triton needs from the machine, and how to install what is missing."""

import os
import shutil
import sysconfig
from importlib.util import find_spec
from pathlib import Path

# The `cuda` extra of pyproject.toml states the same.
_OLDEST_TRITON = (3, 6)


def missing_triton() -> str | None:
    if find_spec("triton") is None:
        return "Triton is not installed; it comes with the CUDA builds of torch for Linux"
    import triton

    if tuple(map(int, triton.__version__.split(".")[:2])) < _OLDEST_TRITON:
        return (
            f"Triton {triton.__version__} is too old for its kernels, which need 3.6 or later; "
            "that comes with torch 2.11 or later"
        )
    return None


def missing_build_tools() -> str | None:
    """Triton builds a small C module on its first run. Once that is cached, it needs no tools."""
    named = os.environ.get("CC")
    if not any(map(shutil.which, [named] if named else ["gcc", "clang"])):
        return (
            f"Triton needs a C compiler, and there is no {named or 'gcc or clang'}; install one, "
            "or name it in the variable CC"
        )
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        return "Triton needs Python.h; install Python's headers, such as the package python3-dev"
    return None
