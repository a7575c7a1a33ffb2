"""From a user's table to a folder of results, as in `riemb classify`, `cluster` and `predict`."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from riemb.config.inputs import find_source, input_settings, read_like
from riemb.config.settings import InputSettings
from riemb.encoders.choice import EncoderSource
from riemb.errors import InputError
from riemb.io.lines import as_path
from riemb.io.outputs import check_folder_name, choose_format
from riemb.io.safe_files import check_free
from riemb.io.table_writers import TABLE_SUFFIXES, Column, write_table
from riemb.labelling.classifier import Classifier, Predictions
from riemb.labelling.clusters import Clusters, cluster
from riemb.labelling.fitted import Checkpoint
from riemb.labelling.targets import ONE
from riemb.labelling.text_maps import map_of_clusters, map_of_labels
from riemb.labelling.typed_labels import PREDICTIONS, TypedLabels
from riemb.maps.chart import Map
from riemb.maps.figure import write_figure
from riemb.maps.page import write_page
from riemb.store.data_paths import stored_input
from riemb.store.folder import RunFolder, claim
from riemb.store.heads import Writers
from riemb.text.fields import RowOptions
from riemb.text.passes import in_blocks
from riemb.text.rows import Rows, whole_text
from riemb.text.source import Document

logger = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]
Table = PathLike | InputSettings

_CLUSTER = Column("cluster", "integer")
_SCORES = [Column("label", "typed"), Column("examples", "integer")]
_SCORES += [Column("f1", "number"), Column("tfidf_f1", "number")]
_SUMMARY = [_CLUSTER, Column("size", "integer"), Column("keywords", "texts")]
_SUMMARY += [Column(f"typical_{number}", "typed") for number in (1, 2, 3)]
_TYPICAL_CHARACTERS = 1000


def classify_table(
    table: Table,
    output: PathLike,
    classifier: Classifier | None = None,
    *,
    label_next: int = 20,
    map: bool = True,
    overwrite: bool = False,
    **reading: Any,
) -> Classifier:
    """Fit the classifier to a table's labelled rows, and write the folder of `riemb classify`.

    `reading` holds the `data.` keys, such as `label_column`.
    """
    classifier, data = classifier or Classifier(), _settings(table, reading)
    with _folder(output, data, [PREDICTIONS, "scores.csv", "doubts.csv"], map) as folder:
        typed = TypedLabels(folder.path, find_source(data, RowOptions), data)
        # Newly typed labels ask for a new fit, and so need no overwrite=true.
        folder.check_empty(overwrite or typed.are_new, spared=typed.file_to_keep)
        rows = Rows(typed.labelled_source(), with_labels=True, for_learning=True)
        if (labels := rows.labels) is None:
            raise InputError(
                f"{rows.source.origin} has no labels; name their column with data.label_column, or "
                "group the texts with riemb cluster"
            )
        classifier.fit(rows.texts(), labels, rows.splits)
        scores = [
            [label, of_class["examples"], round(of_class["f1"], 4), round(of_class["tfidf_f1"], 4)]
            for label, of_class in classifier.scores_.items()
        ]
        cells = _unlabelled_cells(classifier, rows, label_next)
        logger.info("%s unlabelled rows get predictions", f"{len(cells):,}")
        unlabelled = (one for row, one in enumerate(rows.source.read()) if row in cells)
        columns = [*_predicted_columns(classifier), Column("label_next"), Column("row", "integer")]
        predicted = zip(unlabelled, cells.values(), strict=True)
        writers: Writers = {
            "scores.csv": partial(write_table, kind="csv", columns=_SCORES, rows=scores),
            PREDICTIONS: partial(rows.write, kind="csv", added=columns, rows=predicted),
        }
        if doubts := classifier.doubts_:
            logger.info("Cross-validation doubts %d given labels; see doubts.csv", len(doubts))
            writers["doubts.csv"] = partial(_write_doubts, classifier, rows)
        if map:
            writers |= _map_writers(map_of_labels(classifier, rows, cells))
        typed.keep()
        _commit(folder, classifier, data, writers)
    return classifier


def cluster_table(
    table: Table,
    output: PathLike,
    k: int | None = None,
    model: Checkpoint = None,
    *,
    encoder: EncoderSource = None,
    map: bool = True,
    overwrite: bool = False,
    **settings: Any,
) -> Clusters:
    """Cluster a table's rows, and write the folder of `riemb cluster`.

    `settings` holds the `data.` keys for reading the table, and the keywords of `riemb.cluster`.
    """
    reading = {key: settings.pop(key) for key in vars(RowOptions()).keys() & settings}
    data = _settings(table, reading)
    with _folder(output, data, ["documents.csv", "clusters.csv"], map) as folder:
        folder.check_empty(overwrite)
        rows = Rows(find_source(data, RowOptions), with_labels=True)
        clusters = cluster(rows.texts(), k, model, encoder=encoder, **settings)
        _report_unknown(rows.count - sum(clusters.sizes), "cluster")
        assigned = zip(rows.source.read(), _cluster_cells(clusters.labels), strict=True)
        summary = _summary(clusters, rows)
        writers: Writers = {
            "documents.csv": partial(rows.write, kind="csv", added=[_CLUSTER], rows=assigned),
            "clusters.csv": partial(write_table, kind="csv", columns=_SUMMARY, rows=summary),
        }
        if map:
            seed, threads = settings.get("seed") or 0, settings.get("threads")
            writers |= _map_writers(map_of_clusters(clusters, rows, seed, threads))
        _commit(folder, clusters, data, writers)
    return clusters


def predict_table(
    fitted: Classifier | Clusters,
    table: Table,
    output: PathLike,
    *,
    threads: int | None = None,
    overwrite: bool = False,
    **reading: Any,
) -> int:
    """Write a table's rows with their labels or clusters, and give their number."""
    path = Path(output).expanduser()
    kind = choose_format(path, TABLE_SUFFIXES, "csv")
    check_free(path, overwrite)
    data = read_like(_settings(table, reading), fitted.text_encoder.data)
    rows, unknown = Rows(find_source(data, RowOptions)), 0

    def cells_of(texts: list[Any]) -> list[list[Any]]:
        nonlocal unknown
        if isinstance(fitted, Classifier):
            predictions = fitted.predictions(texts, threads)
            unknown += int((~predictions.known).sum())
            return _predicted_cells(fitted, predictions)
        nearest = fitted.nearest(texts, threads)
        unknown += int((nearest < 0).sum())
        return _cluster_cells(nearest)

    def predicted() -> Iterator[tuple[Document, list[Any]]]:
        for block in in_blocks(rows.source.read(), "predicting", True, rows.count):
            added = cells_of([document.text for document in block])
            yield from zip(block, added, strict=True)

    columns = _predicted_columns(fitted) if isinstance(fitted, Classifier) else [_CLUSTER]
    rows.write(path, kind, columns, predicted())
    _report_unknown(unknown, "cluster" if columns == [_CLUSTER] else "label")
    return rows.count


def _settings(table: Table, reading: dict[str, Any]) -> InputSettings:
    return table if isinstance(table, InputSettings) else input_settings(table, reading)


@contextmanager
def _folder(
    output: PathLike, data: InputSettings, results: list[str], has_map: bool
) -> Iterator[RunFolder]:
    """The output, once it is sure that these files and the map can be written there."""
    path = Path(output).expanduser()
    check_folder_name(path)
    with claim(path) as folder:
        folder.check_unused([*results, "map.html", "map.png"] if has_map else results)
        replaced = {(path / name).resolve() for name in folder.added_files()}
        if data.path and as_path(data.path).resolve() in replaced:
            raise InputError(
                f"{data.path} would be lost when {path} is replaced; move it out of that folder, "
                "or choose another output"
            )
        yield folder


def _commit(
    folder: RunFolder, fitted: Classifier | Clusters, data: InputSettings, results: Writers
) -> None:
    # So that new rows are read with the same keys.
    fitted.text_encoder.inputs = [stored_input(data, "")]
    folder.commit(fitted.text_encoder.contents(), fitted.head_.writers() | results)


def _map_writers(made: Map) -> Writers:
    return {"map.html": partial(write_page, made), "map.png": partial(write_figure, made)}


def _unlabelled_cells(classifier: Classifier, rows: Rows, marked: int) -> dict[int, list[Any]]:
    """The new cells of each unlabelled row."""
    labels = rows.labels or []
    unlabelled = [row for row, label in enumerate(labels) if label is None]

    def texts() -> Iterator[Any]:
        return (text for text, label in zip(rows.texts(), labels, strict=True) if label is None)

    predictions = classifier.all_predictions(texts())
    _report_unknown(int((~predictions.known).sum()), "label")
    uncertain = set(classifier.label_next(texts(), marked) if marked and unlabelled else ())
    numbered = enumerate(zip(unlabelled, _predicted_cells(classifier, predictions), strict=True))
    return {
        row: [*cells, "yes" if at in uncertain else None, row + 1] for at, (row, cells) in numbered
    }


def _write_doubts(classifier: Classifier, rows: Rows, path: Path) -> None:
    doubts, kind = classifier.doubts_, _predicted_columns(classifier)[0].kind
    places = sorted(doubt.row for doubt in doubts)
    documents = dict(zip(places, rows.documents_at(places), strict=True))
    columns = [Column("suggested", kind), Column("probability", "number"), Column("row", "integer")]
    cells = (
        (documents[row], [other, round(chance, 4), row + 1]) for row, _, other, chance in doubts
    )
    rows.write(path, "csv", columns, cells)


def _predicted_columns(classifier: Classifier) -> list[Column]:
    if classifier.head_.facts["form"] == ONE:
        return [Column("predicted", "typed"), Column("probability", "number")]
    return [Column("predicted", "labels"), Column("probability", "numbers")]


def _predicted_cells(classifier: Classifier, predictions: Predictions) -> list[list[Any]]:
    """With several labels, the likeliest comes first."""
    names = list(map(str, classifier.classes_))
    cells: list[list[Any]] = []
    for probabilities, given, known in zip(*predictions, strict=True):
        order = [at for at in (-probabilities).argsort(kind="stable") if given[at]]
        labels, chances = [names[at] for at in order], probabilities[order].round(4).tolist()
        if not known or (not order and classifier.head_.facts["form"] == ONE):
            cells.append([None, None])
        elif classifier.head_.facts["form"] == ONE:
            cells.append([labels[0], chances[0]])
        else:
            cells.append([labels, chances])
    return cells


def _cluster_cells(labels: np.ndarray) -> list[list[Any]]:
    return [[None if label < 0 else label] for label in labels.tolist()]


def _summary(clusters: Clusters, rows: Rows) -> list[list[Any]]:
    wanted, texts = sorted(row for typical in clusters.typical for row in typical), {}
    for row, document in zip(wanted, rows.documents_at(wanted), strict=True):
        text = whole_text(document.text).removesuffix("\n")
        texts[row] = text if len(text) <= _TYPICAL_CHARACTERS else f"{text[:_TYPICAL_CHARACTERS]}…"
    columns = zip(clusters.sizes, clusters.keywords, clusters.typical, strict=True)
    return [
        [at, size, words, *map(texts.get, [*typical, None, None, None][:3])]
        for at, (size, words, typical) in enumerate(columns)
    ]


def _report_unknown(count: int, thing: str) -> None:
    if count:
        rows = f"{count:,} rows have" if count > 1 else "1 row has"
        logger.warning("%s no known word, and no %s", rows, thing)
