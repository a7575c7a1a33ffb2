"""A user's own manifold, similarity, objective and tokenizer: given as objects, or imported."""

import pkgutil
from typing import Any, NamedTuple

from riemb.errors import InputError
from riemb.geometry import MatrixManifold, Similarity
from riemb.recipes.losses import Objective
from riemb.text.tokenizer import Splitter


class OwnParts(NamedTuple):
    """What a program gives as objects, where the command line gives import paths."""

    manifold: type[MatrixManifold] | None = None
    tokenizer: Splitter | None = None
    similarity: type[Similarity] | None = None
    objective: Objective | None = None


def imported(key: str, path: str | None) -> Any:
    """The class or function at an import path, or None for a built-in name, which has no dot.

    Call this only on what the user typed. A file must never choose code to import.
    """
    if path is None or not ("." in path or ":" in path or key.endswith("_target_")):
        return None
    try:
        found = pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot import {key}={path}: {error}") from None
    if not callable(found):
        raise InputError(f"{key}={path} is not a function or a class")
    return found
