"""Compiles a kernel once, and keeps it in numba's cache on disk.

numba cannot cache a closure over other compiled functions, and it watches only the file that
defines the cached function. So the cached function is a thin entry point that finds its kernel
among its globals, and is named after the specialization and the plug-ins' source. Each kernel
then has cache files of its own, which parallel jobs with other ranks cannot mix up.
"""

import hashlib
from collections.abc import Callable, Hashable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

from riemb.engines import optimizer_state, polar
from riemb.geometry import gaussian, groups, poincare
from riemb.runtime.compiling import compiled

_KERNEL: Any = None


def _entry(*arguments: Any) -> Any:
    return _KERNEL(*arguments)


@cache
def compiled_kernel(build: Callable[[Any], Any], shape: Hashable) -> Any:
    """`build(shape)` gives the kernel. The shape's text is its key."""
    digest = hashlib.sha256(repr(shape).encode())
    constants = [
        Path(str(module.__file__))
        for module in (gaussian, groups, poincare, optimizer_state, polar)
    ]
    for source in sorted(Path(__file__).parent.rglob("*.py")) + constants:
        digest.update(source.read_bytes())
    entry = FunctionType(_entry.__code__, {**globals(), "_KERNEL": build(shape)})
    entry.__qualname__ = f"kernel_{digest.hexdigest()[:16]}"
    return compiled(entry)
