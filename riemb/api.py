"""`riemb.train`."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

from riemb.configuration import settings_from_keywords
from riemb.model import Model
from riemb.pipeline import run_training
from riemb.text.source import memory_source


def train(
    texts: str | os.PathLike[str] | Iterable[str] | Iterable[Sequence[str]] | None = None,
    *,
    labels: Iterable[Any] | None = None,
    splits: Iterable[str] | None = None,
    ids: Iterable[Any] | None = None,
    progress: bool = True,
    **settings: Any,
) -> Model:
    """Train a model, as `riemb train` does. Nothing is written unless `output` is given.

    `texts` is a file's path, or any iterable of strings or of token lists; without it, the
    keyword `data` names a data set. `labels`, `splits` and `ids` go with an iterable. The other
    keywords are the last parts of the command line's keys:

        riemb.train("corpus.txt", model="grassmann", r2=3, epochs=20)

    `manifold` may also be a class of your own, such as a `LieGroup`.
    """
    if texts is not None and "data" in settings:
        raise ValueError("give texts or the name of a data set, not both")
    if settings.get("output") is not None:
        settings["output"] = os.fspath(settings["output"])
    own = None if isinstance(settings.get("manifold", ""), str) else settings.pop("manifold")
    chosen = settings_from_keywords(settings)
    source = None
    if texts is None or isinstance(texts, str | os.PathLike):
        if any(column is not None for column in (labels, splits, ids)):
            raise ValueError("labels, splits and ids go with a list of texts; a file has columns")
        chosen.data.path = None if texts is None else os.fspath(texts)
    elif hasattr(texts, "columns"):
        raise ValueError("texts is a whole table; pass its column of texts")
    else:
        source = memory_source(texts, labels, splits, ids)
    model = run_training(chosen, source, own_manifold=own, show_progress=progress).model
    assert model is not None
    return model
