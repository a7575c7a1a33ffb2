"""A user's own classes and functions: given as objects, or imported."""

import pkgutil
from collections.abc import Callable
from typing import Any, NamedTuple

from riemb.errors import InputError


class CustomCode(NamedTuple):
    """What a program gives as objects, where the command line gives import paths."""

    manifold: Any = None
    tokenizer: Callable | None = None
    similarity: type | None = None
    objective: Callable | None = None
    family: type | None = None


def imported(key: str, path: str | None) -> Any:
    """The class or function at an import path, or None for a built-in name, which has no dot.

    Call this only on what the user typed. A file must never choose code to import.
    """
    if path is None or not ("." in path or ":" in path or key.endswith(("_target_", "family"))):
        return None
    try:
        found = pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot import {key}={path}: {error}") from None
    if not callable(found):
        raise InputError(f"{key}={path} is not a function or a class")
    return found
