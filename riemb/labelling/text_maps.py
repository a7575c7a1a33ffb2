"""Maps of a table's rows and of any texts, which are placed as `riemb.cluster` compares them."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from riemb.encoders.base import TextEncoder
from riemb.encoders.choice import HasEncoder, fitted_encoder
from riemb.errors import InputError
from riemb.labelling.classifier import Classifier
from riemb.labelling.clusters import Clusters, topic_features, uses_features
from riemb.labelling.components import principal_components
from riemb.maps.chart import Map, groups_of, shown_rows
from riemb.maps.layouts import in_the_plane
from riemb.maps.run_maps import map_writer, places_of
from riemb.model import Model
from riemb.text.bags import Texts
from riemb.text.passes import passes_over
from riemb.text.rows import Rows, whole_text
from riemb.text.source import Document

logger = logging.getLogger(__name__)

_COMPONENTS = 50
_DRAWING = "Drawing the map; map=false skips it"


def map_of_labels(classifier: Classifier, table: Rows, predicted: Mapping[int, list[Any]]) -> Map:
    """`predicted` has each unlabelled row's labels, their probabilities, and its `label_next`."""
    logger.info(_DRAWING)
    labels, origins = list(table.labels or ()), ["given"] * table.count
    chances: dict[int, float | None] = {}
    for row, (label, chance, is_next, _) in predicted.items():
        labels[row], origins[row] = label, "label next" if is_next else "predicted"
        chances[row] = min(chance, default=None) if isinstance(chance, list) else chance
    groups = {"label": labels} | ({"given or predicted": origins} if predicted else {})
    marked = [row for row, origin in enumerate(origins) if origin == "label next"]
    seed, source = int(classifier.seed), table.source
    rows = shown_rows(table.count, seed, marked, _labelled(table.labels))
    made = _text_map(
        classifier.text_encoder, source.name, source.read(), rows, groups, seed, classifier.threads
    )
    return made._replace(probabilities=list(map(chances.get, rows))) if predicted else made


def map_of_clusters(clusters: Clusters, table: Rows, seed: int, threads: int | None) -> Map:
    logger.info(_DRAWING)
    names = [f"{at}: {', '.join(words[:3])}" for at, words in enumerate(clusters.keywords)]
    groups = {"cluster": [None if at < 0 else names[at] for at in clusters.labels]}
    if table.labels:
        groups["label"] = table.labels
    rows, source = shown_rows(table.count, seed, _labelled(table.labels)), table.source
    return _text_map(clusters.text_encoder, source.name, source.read(), rows, groups, seed, threads)


def _text_map(
    encoder: TextEncoder,
    title: str,
    documents: Iterable[Document],
    rows: list[int],
    groupings: Mapping[str, Sequence[object]],
    seed: int,
    threads: int | None,
) -> Map:
    """Of the documents at these rows. Each grouping has an entry for every document."""
    wanted = set(rows)
    shown = [document for row, document in enumerate(documents) if row in wanted]
    texts = [document.text for document in shown]
    return Map(
        title=title,
        kind="documents",
        total=max(map(len, groupings.values())),
        places=_places(encoder, texts, seed, threads),
        names=[one.id or f"row {row + 1}" for row, one in zip(rows, shown, strict=True)],
        texts=list(map(whole_text, texts)),
        groupings={name: [groups_of(own[row]) for row in rows] for name, own in groupings.items()},
        is_disc=encoder.point_geometry[0].is_hyperbolic,
    )


def _places(encoder: TextEncoder, texts: Texts, seed: int, threads: int | None) -> np.ndarray:
    with passes_over(texts, True) as passes:
        if not uses_features(encoder):
            points = torch.cat([encoder.points(some, threads) for some in passes.blocks("placing")])
            return places_of(*encoder.point_geometry, points, seed)
        fitted = topic_features(encoder, passes, threads, seed)
        features = fitted.of_rows(passes, list(range(passes.size)), threads)[0].features
    points = principal_components(features, _COMPONENTS, seed).coordinates
    points = torch.nn.functional.normalize(points, eps=1e-3)
    return in_the_plane(lambda a, b: torch.cdist(points[a], points[b]), len(points), seed)


def draw_map(
    model: Model | HasEncoder,
    texts: Texts,
    output: str | os.PathLike[str],
    labels: Iterable[object] | None = None,
    *,
    seed: int = 0,
    overwrite: bool = False,
) -> None:
    """Draw the texts as an `.html` page, or a `.png` or `.pdf` figure, coloured by their `labels`.

    `model` is a `Model`, an `Index`, a `Classifier` or `Clusters`.
    """
    write = map_writer(output, overwrite)
    with passes_over(texts) as passes:
        groups = [None] * passes.size if labels is None else list(labels)
        if len(groups) != passes.size:
            raise InputError(f"got {len(groups)} labels for {passes.size} texts")
        # A table of words is weighted by these texts; any other encoder is used as it is.
        if isinstance(model, HasEncoder) and not model.text_encoder.pools_counts:
            encoder = model.text_encoder
        else:
            encoder = fitted_encoder(model, None, passes, {"seed": seed}, keeps_manifold=True)
        rows = shown_rows(passes.size, seed, _labelled(groups))
        title, documents = Path(output).stem, passes.source.read()
        made = _text_map(encoder, title, documents, rows, {"label": groups}, seed, None)
    write(made._replace(groupings={}) if labels is None else made)


def _labelled(labels: Sequence[object] | None) -> list[int]:
    return [row for row, label in enumerate(labels or ()) if label is not None]
