"""`riemb.export`."""

import logging
import os
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from riemb.analysis.coordinates import faithful_coordinates
from riemb.analysis.senses import sense_vectors
from riemb.errors import InputError
from riemb.geometry import ManifoldEmbedding, PoincareBall
from riemb.io.outputs import choose_format
from riemb.io.vector_writers import ARRAY_FORMATS, FORMATS, SUFFIXES, word2vec_names, write_vectors
from riemb.runtime.public import public
from riemb.store.run import Run

logger = logging.getLogger(__name__)

_GRAM_FUNCTIONS = {"bures": "the sum of the singular values of AᵀB"}


@public
class Export(NamedTuple):
    """What `export` wrote, and how its vectors are to be compared."""

    paths: list[Path]
    count: int  # type: ignore[assignment]
    form: str  # what the vectors are, and how to compare them


def export(
    model: Run,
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
    Words are in order of frequency. With `coordinates="similarity"`, the distances between the
    written vectors follow the model's own similarity.
    """
    target = Path(path).expanduser()
    if format not in (None, *FORMATS):
        raise InputError(f"format must be one of {', '.join(FORMATS)}, got {format!r}")
    kind = choose_format(target, SUFFIXES, "text", format)
    if coordinates != "stored" and (coordinates != "similarity" or table == "senses"):
        raise InputError("coordinates must be stored or, for words and documents, similarity")
    as_vectors = _as_vectors if coordinates == "stored" else _as_coordinates
    order, labels = model.vocabulary.most_frequent_first(), None
    names = [model.vocabulary.words[row] for row in order]
    if table == "words":
        vectors, form = as_vectors(model, model.words)
        vectors = vectors[order] if order != sorted(order) else vectors
    elif table == "senses":
        names, vectors, form = sense_vectors(model)
    elif table == "documents":
        vectors, form = as_vectors(model, model.document_table())
        trained = model.document_lengths > 0
        # An array keeps row i for document i; the other formats have names.
        rows = (trained | (kind in ARRAY_FORMATS)).nonzero()[:, 0].tolist()
        vectors = vectors.where(trained[:, None].to(vectors.device), 0)[rows]
        ids = model.document_ids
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


def _as_vectors(model: Run, table: ManifoldEmbedding) -> tuple[Tensor, str]:
    manifold = table.manifold
    if manifold.has_vectors:
        form = "Compare them by their cosine."
        if model.geometry.similarity.is_column_mean:
            form = "Each is a matrix's column mean; compare them by their dot product."
        elif isinstance(manifold, PoincareBall):
            form = f"Each is a point of the {manifold.name}."
        if manifold.extra_rows or manifold.extra_columns:
            form += " The rest of each point is left out."
        return manifold.vectors(table.points), form
    similarity = model.geometry.of_documents
    if not manifold.ignores_basis:
        return table.weight.detach(), (
            f"Each is a point of the {manifold.name} manifold, column after column. Their cosine "
            f"is not the model's similarity, which is {similarity.title}."
        )
    measure = _GRAM_FUNCTIONS.get(similarity.title, "‖AᵀB‖_F")
    if similarity.is_own:
        measure = f"the similarity {similarity.title}"
    return table.weight.detach(), (
        f"Each holds the {manifold.rank} column(s) of an unsigned {manifold.dim} × {manifold.rank} "
        f"matrix, one after another. Their cosine means nothing: compare two by {measure}."
    )


def _as_coordinates(model: Run, table: ManifoldEmbedding) -> tuple[Tensor, str]:
    geometry = model.geometry
    similarity = geometry.similarity if table is model.words else geometry.of_documents
    coordinates = faithful_coordinates(table.manifold, similarity, table.points)
    return coordinates, f"The nearer two are, the greater their {similarity.title} similarity."
