"""`riemb.map_model`: a map of a model's own words, documents or nodes, by its own distance."""

import logging
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from riemb.errors import InputError
from riemb.geometry import HyperbolicBall, MatrixManifold, Similarity
from riemb.io.outputs import choose_format
from riemb.io.safe_files import check_free, written_aside
from riemb.maps import chart
from riemb.maps.chart import Map, groups_of, shown_rows
from riemb.maps.figure import write_figure
from riemb.maps.layouts import in_the_disc, in_the_plane
from riemb.maps.page import write_page
from riemb.model import Model
from riemb.search.index import Index
from riemb.store.stored_texts import texts_to_show
from riemb.text.rows import whole_text

_SUFFIXES = {f".{kind}": [kind] for kind in ("html", "png", "pdf")}


def map_model(
    model: Model | Index,
    output: str | os.PathLike[str],
    table: str | None = None,
    *,
    seed: int = 0,
    overwrite: bool = False,
) -> None:
    """Draw a model as an `.html` page, or as a `.png` or `.pdf` figure.

    `table` is `documents`, the default for a model that has them, or `words`. A model of edges
    shows its nodes and edges. A hyperbolic model is drawn in the disc.
    """
    write = map_writer(output, overwrite)
    if table not in (None, "words", "documents"):
        raise InputError(f"table must be words or documents, got {table!r}")
    run = model.to_model() if isinstance(model, Index) else model
    has_documents = run.documents is not None and bool(run.document_lengths.any())
    if table == "documents" and not has_documents:
        raise InputError("this model has no documents to draw")
    title = Path(output).stem
    if has_documents and table != "words":
        write(_of_documents(run, model, title, seed))
    else:
        write(_of_words(run, title, seed))


def map_writer(output: str | os.PathLike[str], overwrite: bool) -> Callable[[Map], None]:
    """It refuses an output that cannot be written before any map is made."""
    path = Path(output).expanduser()
    kind = choose_format(path, _SUFFIXES, "html")
    check_free(path, overwrite)

    def write(made: Map) -> None:
        with written_aside(path) as draft:
            (write_page if kind == "html" else partial(write_figure, kind=kind))(made, draft)

    return write


@torch.no_grad()
def places_of(
    manifold: MatrixManifold, similarity: Similarity, points: Tensor, seed: int
) -> np.ndarray:
    def distances(rows: Tensor, others: Tensor) -> Tensor:
        return similarity.pairwise_distance(points[rows], points[others]).nan_to_num()

    if isinstance(manifold, HyperbolicBall) and manifold.dim == 2:
        return points[..., 0].cpu().double().numpy()
    return (in_the_disc if manifold.is_hyperbolic else in_the_plane)(distances, len(points), seed)


def _of_words(run: Model, title: str, seed: int) -> Map:
    """The most frequent come first, and of nodes those with the most children."""
    words, manifold, edges = run.vocabulary.words, run.geometry.words, None
    rows = np.arange(len(words))[: chart.MOST_POINTS]
    texts = [""] * len(rows)
    if "edges" in run.statistics:
        edges = run.statistics["edges"].cpu().numpy()
        children = np.bincount(edges[:, 1], minlength=len(words))
        rows = np.argsort(-children, kind="stable")[: chart.MOST_POINTS]
        shown = np.full(len(words), -1)
        shown[rows] = np.arange(len(rows))
        for child, parent in edges[shown[edges[:, 0]] >= 0].tolist():
            texts[shown[child]] += f"→ {words[parent]}\n"
        edges = shown[edges][(shown[edges] >= 0).all(1)]
    places = places_of(manifold, run.geometry.similarity, run.words.points[rows], seed)
    kind, names = "words" if edges is None else "nodes", [words[row] for row in rows]
    return Map(
        title, kind, len(words), places, names, texts, {}, None, edges, manifold.is_hyperbolic
    )


def _of_documents(run: Model, origin: Model | Index, title: str, seed: int) -> Map:
    """One with no known word was never trained, and is left out."""
    table, ids, labels = run.document_table(), run.document_ids, run.document_labels
    known = run.document_lengths.nonzero()[:, 0].tolist()
    labelled = [at for at, row in enumerate(known) if labels and labels[row] is not None]
    rows = [known[at] for at in shown_rows(len(known), seed, labelled)]
    texts = _texts(origin, set(rows))
    return Map(
        title=title,
        kind="documents",
        total=len(known),
        places=places_of(table.manifold, run.geometry.of_documents, table.points[rows], seed),
        names=[(ids and ids[row]) or f"row {row + 1}" for row in rows],
        texts=[whole_text(texts.get(row) or "") for row in rows],
        groupings={"label": [groups_of(labels[row]) for row in rows]} if labels else {},
        is_disc=table.manifold.is_hyperbolic,
    )


def _texts(model: Model | Index, rows: set[int]) -> dict[int, Any]:
    if isinstance(model, Index):
        with model.reading() as stored:
            return {row: one.text for row, one in enumerate(stored.documents()) if row in rows}
    return texts_to_show(model, rows, "to show its documents' words, a map needs", logging.WARNING)
