"""`riemb.index`."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

from riemb.devices import allowed_cpus
from riemb.errors import InputError
from riemb.model import Model
from riemb.runs.indexing import Densities, index_source
from riemb.runs.inputs import find_source, given_source, read_like
from riemb.runs.run_files import DOCUMENT_TABLES
from riemb.runs.settings import InputSettings
from riemb.text.source import Source

DEFAULT_RANK = 8


def index(
    model: Model,
    texts: str | os.PathLike[str] | Iterable[str] | Iterable[Sequence[str]],
    rank: int | None = None,
    add: bool = False,
    *,
    labels: Iterable[Any] | None = None,
    splits: Iterable[str] | None = None,
    ids: Iterable[Any] | None = None,
    whitening: float | None = None,
) -> Model:
    """A new model in which each text is a density of this rank (8), over the model's word vectors.

    `texts`, `labels`, `splits` and `ids` are as for `riemb.train`. With `add`, the model must be an
    index already. Its rank and its rows stay as they are, and the new documents follow them.
    `whitening`, from 0 to 1, evens out the directions of word vectors that are no index's yet.
    """
    data = InputSettings()
    source = given_source(texts, labels, splits, ids, data)
    data = read_like(data, model.settings)
    return index_documents(model, source or find_source(data), data, rank, whitening, add, None)


def index_documents(
    model: Model,
    source: Source,
    data: InputSettings,
    rank: int | None,
    whitening: float | None,
    add: bool,
    threads: int | None,
) -> Model:
    run = model._as_run()
    if add:
        if run.collection is None:
            raise InputError(
                "add needs an index, from model=density or riemb index, and this model is none; "
                "index all the documents without add"
            )
        if rank not in (None, own := run.tables["documents"].shape[-1]):
            raise InputError(
                f"this index has rank {own}, so documents of rank {rank} cannot join it"
            )
        rank = own
    if run.collection is not None:
        stored = run.settings.get("model", {}).get("whitening", 0.0)
        if whitening not in (None, stored):
            raise InputError(
                f"this model is an index, whose word vectors got a whitening of {stored} when it "
                f"was made, so they cannot get {whitening}"
            )
        whitening = stored
    whitening = whitening or 0.0
    if not 0 <= whitening <= 1:
        raise InputError(f"whitening must be between 0 and 1, got {whitening!r}")
    how = Densities(DEFAULT_RANK if rank is None else rank, whitening, threads or allowed_cpus())
    indexed = index_source(run, source, data, how, add)
    if add:  # the two models must not share their words
        indexed.tables |= {
            k: t.clone() for k, t in indexed.tables.items() if k not in DOCUMENT_TABLES
        }
    return Model(indexed).to(model.words.weight.device)
