"""`riemb.index`: densities for any texts, over any run's word vectors."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from riemb.config.inputs import find_source, given_source, read_like
from riemb.config.settings import InputSettings
from riemb.devices import allowed_cpus
from riemb.encoders.densities import survey
from riemb.errors import InputError
from riemb.recipes import density
from riemb.store.data_paths import stored_input
from riemb.store.run import AnyRun, Run
from riemb.text.annotations import Annotator, check_document_ids
from riemb.text.bags import Bags, spooled
from riemb.text.source import Source

logger = logging.getLogger(__name__)

DEFAULT_RANK = 8


def index(
    model: AnyRun,
    texts: str | os.PathLike[str] | Iterable[str] | Iterable[Sequence[str]],
    rank: int | None = None,
    add: bool = False,
    *,
    labels: Iterable[Any] | None = None,
    splits: Iterable[str] | None = None,
    ids: Iterable[Any] | None = None,
    whitening: float | None = None,
) -> AnyRun:
    """A new model in which each text is a density of this rank (8), over the model's word vectors.

    `texts`, `labels`, `splits` and `ids` are as for `riemb.train`. With `add`, the model must be an
    index already. Its rank and its rows stay as they are, and the new documents follow them.
    `whitening`, from 0 to 1, evens out the directions of word vectors that are no index's yet.
    """
    data = InputSettings()
    source = given_source(texts, labels, splits, ids, data)
    data = read_like(data, model.data)
    return index_documents(model, source or find_source(data), data, rank, whitening, add, None)


def index_documents(
    run: AnyRun,
    source: Source,
    data: InputSettings,
    rank: int | None,
    whitening: float | None,
    add: bool,
    threads: int | None,
) -> AnyRun:
    is_index, model = run.settings.model.densities, run.settings.model
    if add and not is_index:
        raise InputError(
            "add needs an index, from model=density or riemb index, and this model is none; "
            "index all the documents without add"
        )
    if add and rank not in (None, model.r2):
        raise InputError(
            f"this index has rank {model.r2}, so documents of rank {rank} cannot join it"
        )
    if is_index and whitening not in (None, model.whitening):
        raise InputError(
            f"this model is an index, whose word vectors got a whitening of {model.whitening} when "
            f"it was made, so they cannot get {whitening}"
        )
    rank = model.r2 if add else DEFAULT_RANK if rank is None else rank
    whitening = model.whitening if is_index else whitening or 0.0
    if not 0 <= whitening <= 1:
        raise InputError(f"whitening must be between 0 and 1, got {whitening!r}")
    density.density_geometry(run.geometry, rank)  # refuses before any reading
    earlier, origin = len(run.document_lengths) if add else 0, run.provenance.derived("an index")
    annotator = Annotator(source.exact_labels, run.annotations if add else None, earlier)
    # The texts are read once, and gone over twice. Meanwhile their word numbers wait on disk.
    with spooled(_read(run, source, annotator)) as blocks:
        annotations = annotator.annotations()
        check_document_ids(annotations.ids or ())
        read = stored_input(replace(data, name=source.name), annotator.texts_hash)
        origin.inputs = [*origin.inputs, read] if add else [read]
        if add:  # the two models must not share their words
            kept: Run = run.replace(tables={name: t.clone() for name, t in run.tables.items()})
        else:
            collection, counts = survey(blocks(), len(run.vocabulary))
            if not counts.any():
                raise InputError(f"the vectors have none of the words of {source.origin}")
            counts = run.vocabulary.counts if run.vocabulary.counts.any() else counts
            kept = density.without_documents(run, rank, whitening, collection, counts)
        count = annotator.rows - earlier
        filled = density.with_documents(kept, blocks(), count, threads or allowed_cpus())
    model = replace(model, name="density", densities=True, r2=rank, whitening=whitening)
    settings = replace(run.settings, model=model)
    return run.of(filled, annotations=annotations, settings=settings, provenance=origin)


def _read(run: Run, source: Source, annotator: Annotator) -> Iterator[Bags]:
    """The source's texts in blocks, with their annotations noted on the way."""
    block: list[list[int]] = []
    size = tokens = known = empty = 0
    first_row, most = annotator.rows, density.block_tokens(run)
    for document in source.read():
        annotator.add(document)
        found = run.tokenizer.tokens_of(document.text, run.vocabulary)
        block.append([row for row in map(run.find_token, found) if row is not None])
        size += len(block[-1]) + 1
        tokens, known, empty = tokens + len(found), known + len(block[-1]), empty + (not block[-1])
        if size >= most:
            yield Bags.of_rows(block)
            block, size = [], 0
    if annotator.rows == first_row:
        raise InputError(f"{source.origin} is empty")
    yield Bags.of_rows(block)
    if known < tokens:
        share = f"{tokens - known:,} of the {tokens:,} tokens"
        logger.warning("The vectors lack %s of %s, which are left out", share, source.origin)
    if empty:
        logger.warning("%d documents have no known word; no search finds them", empty)
