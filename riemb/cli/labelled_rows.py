"""What `classify`, `cluster` and `predict` share: the rows, their new columns, and the map."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from riemb.cli.own_words import OwnWords
from riemb.cli.query import TextInput
from riemb.config.inputs import find_source
from riemb.errors import InputError
from riemb.io.lines import as_path
from riemb.io.outputs import check_folder_name
from riemb.io.settings import setting
from riemb.io.table_writers import Column
from riemb.text.fields import RowOptions
from riemb.text.rows import Rows, whole_text

logger = logging.getLogger(__name__)

CLUSTER = Column("cluster", "integer")


@dataclass
class Labelling(OwnWords):
    map: bool = setting(True, "draw map.html and map.png")

    @contextmanager
    def folder(self, *results: str) -> Iterator[Any]:
        """The output, once it is sure that these files and the map can be written there."""
        from riemb.store.folder import claim

        check_folder_name(output := self.target("FOLDER"))
        with claim(output) as folder:
            folder.check_unused([*results, *("map.html", "map.png") * self.map])
            data = as_path(self.data.path).resolve() if self.data.path else None
            if data in {(output / name).resolve() for name in folder.added_files()}:
                raise InputError(
                    f"{self.data.path} would be lost when {output} is replaced; move it out of "
                    "that folder, or choose another output"
                )
            yield folder

    def remember_data(self, model: Any, data: TextInput) -> None:
        """So that `predict` reads new rows with the same keys."""
        from riemb.store.data_paths import stored_input

        model.provenance = replace(model.provenance, inputs=[stored_input(data, "")])


def read_rows(data: TextInput, **options: bool) -> Rows:
    return Rows(find_source(data, RowOptions), **options)


def predicted_columns(classifier: Any) -> list[Column]:
    if classifier.head_.facts["form"] == "one":
        return [Column("predicted", "typed"), Column("probability", "number")]
    return [Column("predicted", "texts"), Column("probability", "numbers")]


def predicted_cells(classifier: Any, predictions: Any) -> Iterator[tuple[Any, Any]]:
    """With several labels, the likeliest comes first."""
    names, is_one = list(map(str, classifier.classes_)), classifier.head_.facts["form"] == "one"
    for probabilities, given, known in zip(*predictions, strict=True):
        order = [at for at in (-probabilities).argsort(kind="stable") if given[at]]
        labels, chances = [names[at] for at in order], probabilities[order].round(4).tolist()
        yield (
            (None, None) if not known else (labels[0], chances[0]) if is_one else (labels, chances)
        )


def report_unknown(count: int, thing: str) -> None:
    if count:
        rows = f"{count:,} rows have" if count > 1 else "1 row has"
        logger.warning("%s no known word, and no %s", rows, thing)


def map_writers(
    query: Labelling, rows: Rows, model: Any, groupings: Callable[[list[int]], dict]
) -> dict[str, Callable[[Path], None]]:
    """`groupings` gives the ways to colour the rows that it is given."""
    import torch

    from riemb.clusters import point_features, text_points
    from riemb.labelling.drawing import MOST_POINTS, Map, lay_out, write_page, write_picture
    from riemb.labelling.passes import in_blocks, sample_rows

    if not query.map:
        return {}
    logger.info("Drawing the map; map=false skips it")
    shown = sample_rows(rows.count, MOST_POINTS, query.seed or 0)
    documents = rows.documents_at(shown)
    texts = [document.text for document in documents]
    blocks = in_blocks(texts, "placing", True, len(texts))
    points = torch.cat([text_points(model, block, query.threads) for block in blocks])
    places = lay_out(point_features(model, points), query.seed or 0)
    names = [one.id or f"row {row + 1}" for row, one in zip(shown, documents, strict=True)]
    lines, groups = list(map(whole_text, texts)), groupings(shown)
    chart = Map(rows.source.name, rows.count, places, names, lines, groups)
    return {"map.html": partial(write_page, chart), "map.png": partial(write_picture, chart)}
