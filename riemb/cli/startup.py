"""Shortens a command's start, which is nearly all imports. A library's process is left alone."""

import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import LazyLoader

# They import most of SciPy, and only the torch engine needs one of them.
_DEFERRED = ("geoopt.optim", "geoopt.samplers")
# Importing torch makes about a million objects, which the collector would search again and again.
_OBJECTS_PER_COLLECTION = 1_000_000


class _Deferring(MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _DEFERRED else None
        if spec and spec.loader:
            spec.loader = LazyLoader(spec.loader)
        return spec


@contextmanager
def quick_imports() -> Iterator[None]:
    finder, thresholds = _Deferring(), gc.get_threshold()
    sys.meta_path.insert(0, finder)
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        sys.meta_path.remove(finder)
