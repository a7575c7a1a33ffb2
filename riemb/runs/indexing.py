"""Runs whose documents are densities: made from a trained run, or from any run's words."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from riemb.errors import InputError
from riemb.geometry import Geometry
from riemb.runs.inputs import stored_data
from riemb.runs.run_files import DOCUMENT_TABLES, Run
from riemb.runs.settings import InputSettings
from riemb.runs.spelling import carried_over
from riemb.text.annotations import Notebook, check_document_ids
from riemb.text.bags import Bags, spooled
from riemb.text.source import Source
from riemb.training.densities import Collection, centred, survey, write_densities

logger = logging.getLogger(__name__)

_BLOCK_TOKENS, _GPU_BLOCK_TOKENS = 1 << 19, 1 << 22


@dataclass(frozen=True)
class Densities:
    """How an index is made."""

    rank: int
    whitening: float
    threads: int


def as_densities(run: Run, texts: Bags, how: Densities) -> Run:
    """The run with its words centred, and a density for each text that it was trained on."""
    collection, _ = survey(texts.blocks(_BLOCK_TOKENS), len(run.vocabulary))
    run = _empty_index(run, how, collection, run.vocabulary.counts)
    return _with_documents(run, texts.blocks(_block_tokens(run)), len(texts.lengths), how.threads)


def densities_of(run: Run, texts: Bags, threads: int) -> Tensor:
    """The `(n, d, r)` points that an index would give these texts."""
    tables = run.tables | {name: run.tables[name][:0] for name in DOCUMENT_TABLES}
    empty = replace(run, tables=tables, document_lengths=run.document_lengths[:0])
    filled = _with_documents(empty, texts.blocks(_block_tokens(run)), len(texts.lengths), threads)
    return filled.tables["documents"]


def index_source(run: Run, source: Source, where: InputSettings, how: Densities, add: bool) -> Run:
    """An index of the source over this run's words. `where` says how it was read."""
    if not run.geometry.words.has_vectors:
        raise InputError(
            f"an index needs word vectors, and points of the {run.geometry.words.name} manifold "
            "have no sign; use model=density, jose or jose_words, or imported vectors"
        )
    Geometry.of_densities(
        run.geometry.words.dim - run.geometry.words.free, how.rank
    )  # refuses a rank before any reading
    earlier = len(run.document_lengths) if add else 0
    notebook = Notebook(source.exact_labels, run.annotations if add else None, earlier)
    # The texts are read once, and gone over twice. Meanwhile their word numbers wait on disk.
    with spooled(_read(run, source, notebook)) as blocks:
        annotations = notebook.annotations()
        check_document_ids(annotations.ids or ())
        data = stored_data(replace(where, name=source.name), notebook.texts_hash)
        settings: dict[str, Any]
        if add:
            settings = run.settings | {"added": [*run.settings.get("added", []), data]}
        else:
            collection, counts = survey(blocks(), len(run.vocabulary))
            if not counts.any():
                raise InputError(f"the vectors have none of the words of {source.origin}")
            own_counts = run.vocabulary.counts
            run = _empty_index(run, how, collection, own_counts if own_counts.any() else counts)
            # How the words were split and trained stays on record; where the texts lie is new.
            settings = {key: value for key, value in run.settings.items() if key != "added"}
            settings["data"] = settings.get("data", {}) | data
            made = {"name": "density", "r2": how.rank, "whitening": how.whitening}
            settings["model"] = settings.get("model", {}) | made
        run = _with_documents(run, blocks(), notebook.rows - earlier, how.threads)
    identity = {"index": how.rank}  # saved, it must not pass for the run that it came from
    return replace(run, annotations=annotations, settings=settings, identity=identity, metrics={})


def _block_tokens(run: Run) -> int:
    return _GPU_BLOCK_TOKENS if run.tables["words"].is_cuda else _BLOCK_TOKENS


def _empty_index(run: Run, how: Densities, collection: Collection, counts: np.ndarray) -> Run:
    vectors = run.geometry.words.vectors(run.tables["words"]).float()
    # An index's words are centred already.
    words = vectors.clone() if run.collection else centred(vectors, counts, how.whitening)
    tables = {"words": words[..., None]} | carried_over(run.tables, vectors, words)
    for name, rank in zip(DOCUMENT_TABLES, (how.rank, 1), strict=True):
        tables[name] = words.new_zeros(0, words.shape[1], rank)
    if "contexts" in run.tables:
        contexts = run.geometry.words.vectors(run.tables["contexts"]).float()
        tables["contexts"] = torch.nn.functional.normalize(contexts, dim=1)[..., None]
    return replace(
        run,
        geometry=Geometry.of_densities(words.shape[1], how.rank),
        tables=tables,
        document_lengths=torch.zeros(0, dtype=torch.int64),
        collection=collection,
    )


def _with_documents(run: Run, blocks: Iterable[Bags], count: int, threads: int) -> Run:
    """The index with so many more documents, which come in these blocks."""
    assert run.collection is not None
    words, tables = run.tables["words"][..., 0].float(), {}
    start, lengths = len(run.document_lengths), [run.document_lengths.cpu()]
    for name in DOCUMENT_TABLES:
        # Each column is contiguous, as in a table, so that a model takes this memory as it is.
        tables[name] = words.new_empty(start + count, *run.tables[name].shape[:0:-1]).mT
        tables[name][:start] = run.tables[name]
    for block in blocks:
        lengths.append(torch.from_numpy(block.lengths))
        factors, means = (table[start : start + len(block.lengths)] for table in tables.values())
        write_densities(factors, means[..., 0], block, words, run.collection, threads)
        start += len(factors)
    return replace(run, tables=run.tables | tables, document_lengths=torch.cat(lengths))


def _read(run: Run, source: Source, notebook: Notebook) -> Iterator[Bags]:
    """The source's texts in blocks, with their annotations noted on the way."""
    block: list[list[int]] = []
    size = tokens = known = empty = 0
    first_row, most = notebook.rows, _block_tokens(run)
    for document in source.read():
        notebook.note(document)
        found = run.tokenizer.tokens_of(document.text, run.vocabulary)
        block.append([row for row in map(run.find_token, found) if row is not None])
        size += len(block[-1]) + 1
        tokens, known, empty = tokens + len(found), known + len(block[-1]), empty + (not block[-1])
        if size >= most:
            yield Bags.of_rows(block)
            block, size = [], 0
    if notebook.rows == first_row:
        raise InputError(f"{source.origin} is empty")
    yield Bags.of_rows(block)
    if known < tokens:
        share = f"{tokens - known:,} of the {tokens:,} tokens"
        logger.warning("The vectors lack %s of %s, which are left out", share, source.origin)
    if empty:
        logger.warning("%d documents have no known word; no search finds them", empty)
