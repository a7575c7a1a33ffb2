"""`riemb.export`."""

from __future__ import annotations

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from riemb.errors import InputError
from riemb.geometry import ManifoldEmbedding
from riemb.io.outputs import choose_format
from riemb.io.vector_writers import ARRAY_FORMATS, FORMATS, SUFFIXES, word2vec_names, write_vectors
from riemb.queries.coordinates import faithful_coordinates
from riemb.queries.senses import decompose, senses_of

if TYPE_CHECKING:
    from riemb.model import Model

logger = logging.getLogger(__name__)

_GRAM_FUNCTIONS = {"bures": "the sum of the singular values of AᵀB"}


class Export(NamedTuple):
    """What `export` wrote, and how its vectors are to be compared."""

    paths: list[Path]
    count: int  # type: ignore[assignment]
    form: str  # what the vectors are, and how to compare them


def export(
    model: Model,
    path: str | os.PathLike[str],
    table: str = "words",
    *,
    format: str | None = None,
    overwrite: bool = False,
    coordinates: str = "stored",
) -> Export:
    """Write the `words`, `senses` or `documents` in the format that the suffix names.

    That is word2vec text for `.txt` and `.vec`, word2vec binary for `.bin`, and TensorBoard's
    format for `.tsv`; or `.npy`, `.npz`, `.safetensors`, `.csv`, `.jsonl` or `.parquet`.
    Words come commonest first. With `coordinates="similarity"`, the distances between the written
    vectors follow the model's own similarity.
    """
    target = Path(path).expanduser()
    if format not in (None, *FORMATS):
        raise InputError(f"format must be one of {', '.join(FORMATS)}, got {format!r}")
    kind = choose_format(target, SUFFIXES, "text", format)
    if coordinates not in ("stored", "similarity") or (coordinates, table) == (
        "similarity",
        "senses",
    ):
        raise InputError("coordinates must be stored or, for words and documents, similarity")
    as_vectors = _as_vectors if coordinates == "stored" else _as_coordinates
    order, labels = model.vocabulary.commonest_first(), None
    names = [model.vocabulary.words[row] for row in order]
    if table == "words":
        vectors, form = as_vectors(model, model.words)
        vectors = vectors[order] if order != sorted(order) else vectors
    elif table == "senses":
        names, vectors, form = _senses(model, order)
    elif table == "documents":
        if model.documents is None:
            raise InputError("this model has no documents; train with model.with_documents=true")
        vectors, form = as_vectors(model, model.documents)
        trained = model.document_lengths > 0
        # An array keeps row i for document i; the other formats have names.
        rows = (
            list(range(len(trained))) if kind in ARRAY_FORMATS else trained.nonzero()[:, 0].tolist()
        )
        vectors, ids = (
            vectors.where(trained[:, None].to(vectors.device), 0)[rows],
            model.document_ids,
        )
        names = [(ids and ids[row]) or str(row) for row in rows]
        labels = model.document_labels and [model.document_labels[row] for row in rows]
        if untrained := int((~trained).sum()):
            fate = "are zero" if kind in ARRAY_FORMATS else "are left out"
            logger.warning("%d documents have no known word, and %s", untrained, fate)
    else:
        raise InputError(f"table must be words, senses or documents, got {table!r}")
    if kind in ("text", "binary"):
        given, names = names, word2vec_names(names)
        if changed := sum(map(str.__ne__, given, names)):
            logger.warning("%d names had blanks or were repeated, and now have _ or #2", changed)
    array = vectors.to("cpu", torch.float32).contiguous().numpy()
    return Export(write_vectors(target, kind, names, array, labels, overwrite), len(names), form)


def _as_vectors(model: Model, table: ManifoldEmbedding) -> tuple[Tensor, str]:
    manifold = table.manifold
    if model.geometry.similarity.is_column_mean:
        return manifold.vectors(
            table.points
        ), "Each is a matrix's column mean; compare them by their dot product."
    if manifold.has_vectors:
        rest = " The rest of each point is left out." * bool(
            manifold.free or manifold.extra_columns
        )
        if manifold.keeps_length:
            return manifold.vectors(table.points), f"Each is a point of the {manifold.name}.{rest}"
        return manifold.vectors(table.points), f"Compare them by their cosine.{rest}"
    similarity = model.geometry.of_documents
    measure = _GRAM_FUNCTIONS.get(similarity.title, "‖AᵀB‖_F")
    if similarity.is_own:
        measure = f"the similarity {similarity.title}"
    return table.weight.detach(), (
        f"Each holds the {manifold.rank} column(s) of an unsigned {manifold.dim} × {manifold.rank} "
        f"matrix, one after another. Their cosine means nothing: compare two by {measure}."
    )


def _as_coordinates(model: Model, table: ManifoldEmbedding) -> tuple[Tensor, str]:
    geometry = model.geometry
    similarity = geometry.similarity if table is model.words else geometry.of_documents
    coordinates = faithful_coordinates(table.manifold, similarity, table.points)
    return coordinates, f"The nearer two are, the greater their {similarity.title} similarity."


def _senses(model: Model, order: list[int]) -> tuple[list[str], Tensor, str]:
    manifold = model.geometry.words
    if manifold.has_sense_columns:
        weights, columns = senses_of(manifold, model.words.points[order].cpu())
        words, held = model.vocabulary.words, (weights > 0).nonzero().tolist()
        form = "Each is a unit vector, and WORD#1 is the heaviest sense; compare them by cosine."
        return [f"{words[order[at]]}#{k + 1}" for at, k in held], columns.mT[weights > 0], form
    if not manifold.is_covariance:
        raise InputError(
            f"points of the {manifold.name} manifold have no senses; use model=spectahedron "
            "or senses"
        )
    vectors = torch.cat(
        [decompose(block)[1].mT for block in model.words.points[order].cpu().split(1 << 14)]
    )
    names = [
        f"{word}#{sense + 1}"
        for word in map(model.vocabulary.words.__getitem__, order)
        for sense in range(manifold.rank)
    ]
    form = (
        "Each is an unsigned unit vector, and WORD#1 is the heaviest sense; compare them by |cos|."
    )
    return names, vectors.flatten(0, 1), form
