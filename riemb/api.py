"""`riemb.train`."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

from riemb.configuration import settings_from_keywords
from riemb.model import Model
from riemb.pipeline import OwnParts, run_training
from riemb.text.source import memory_source
from riemb.text.tokenizer import own_name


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

    `texts` is the path of a file or folder, or any iterable of strings or of token lists; without
    it, the keyword `data` names a data set. `labels`, `splits` and `ids` go with an iterable. The
    other keywords are the last parts of the command line's keys:

        riemb.train("corpus.txt", model="grassmann", r2=3, epochs=20)

    `manifold` may also be a class of your own, such as a `LieGroup`, and `tokenizer` a function
    from a text to its tokens.
    """
    if texts is not None and "data" in settings:
        raise ValueError("give texts or the name of a data set, not both")
    for name in "output", "warm_start":
        if settings.get(name) is not None:
            settings[name] = os.fspath(settings[name])
    manifold = None if isinstance(settings.get("manifold", ""), str) else settings.pop("manifold")
    tokenizer = settings["tokenizer"] if callable(settings.get("tokenizer")) else None
    if tokenizer is not None:
        settings["tokenizer"] = own_name(tokenizer)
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
    model = run_training(
        chosen, source, own=OwnParts(manifold, tokenizer), show_progress=progress
    ).model
    assert model is not None
    return model
