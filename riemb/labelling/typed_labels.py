"""Takes up the labels that a user typed into a classifier's `predictions.csv`.

That file is then kept whole as `labels-1.csv`, the next one as `labels-2.csv`, and so on. Every
later fit in the folder reads them again. A label in the data itself goes before a typed one.
"""

import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

from riemb.config.settings import ReadingSettings
from riemb.errors import InputError
from riemb.store.contents import TYPED_LABELS
from riemb.text.documents import read_documents
from riemb.text.fields import RowOptions, make_document
from riemb.text.indicators import with_bits_read
from riemb.text.labels import Label, is_missing_mark
from riemb.text.rows import whole_text
from riemb.text.source import Document, Source, quiet

logger = logging.getLogger(__name__)

PREDICTIONS = "predictions.csv"


class _Typed(NamedTuple):
    label: Label
    row: int | None  # in the data, from 0
    text: str | None  # None if it lies inside a nested field


class TypedLabels:
    """Those of a folder, matched to the rows of the data."""

    def __init__(self, folder: Path, source: Source, data: ReadingSettings) -> None:
        self._folder, self._source = folder, source
        self._rounds = sorted(filter(_round, folder.glob(TYPED_LABELS.format("*"))), key=_round)
        self._labels: dict[int, Label] = {}
        self.are_new = self._must_be_kept = False
        for path in filter(Path.is_file, [*self._rounds, folder / PREDICTIONS]):
            labels, unused = _matched(list(_typed(path, data)), source, path)
            self._labels |= labels
            if path.name == PREDICTIONS:
                self.are_new, self._must_be_kept = bool(labels), bool(labels or unused)
        if self._labels:
            logger.info("Using %d labels that were typed into the predictions", len(self._labels))

    def labelled_source(self) -> Source:
        def read() -> Iterator[Document]:
            for row, document in enumerate(self._source.read()):
                yield document._replace(label=self._labels.get(row, document.label))

        return replace(self._source, read=read, key=None)

    @property
    def file_to_keep(self) -> Path | None:
        return self._folder / PREDICTIONS if self._must_be_kept else None

    def keep(self) -> None:
        """Move the predictions out of the way of the new ones, if they hold typed labels."""
        if self.file_to_keep:
            number = 1 + max(map(_round, self._rounds), default=0)
            kept = self.file_to_keep.rename(self._folder / TYPED_LABELS.format(number))
            logger.info("Your typed labels are kept in %s, and later runs here use them too", kept)


def _round(path: Path) -> int:
    number = path.stem.rpartition("-")[2]
    return int(number) if number.isdecimal() else 0


def _matched(typed: list[_Typed], source: Source, path: Path) -> tuple[dict[int, Label], int]:
    """The labels by row, and how many found no use.

    If the data was sorted or edited since, a row is found by its text.
    """
    texts, numbers = {one.text for one in typed}, {one.row for one in typed}
    rows_of: dict[str | None, list[int]] = {}
    documents: dict[int, Document] = {}
    for row, document in enumerate(source.read() if typed else ()):
        if (text := _plain(document)) in texts or row in numbers:
            rows_of.setdefault(text, []).append(row)
            documents[row] = document
    labels, unmatched, overruled = {}, 0, 0
    for label, number, typed_text in typed:
        rows = rows_of.get(typed_text, [])
        if number is not None and number in (documents if typed_text is None else rows):
            rows = [number]
        unmatched += not rows
        for row in rows:
            given, cells = documents[row].label, documents[row].fields or {}
            if label == given or (label == "NA" and given is None and label in cells.values()):
                continue  # the cell is as the data has it
            if is_missing_mark(given) or given == "NA":
                labels[row] = label
            else:
                overruled += 1
    if unmatched:
        logger.warning("%s labels %d texts that %s lacks", path, unmatched, source.origin)
    if overruled:
        logger.warning("%d labels of %s differ from the data's, which count", overruled, path)
    return labels, unmatched + overruled


def _plain(document: Document) -> str:
    """The text, without what a spreadsheet or the guard against formulas may have changed."""
    return " ".join(word.lstrip("'") for word in whole_text(document.text).split())


def _typed(path: Path, data: ReadingSettings) -> Iterator[_Typed]:
    """A label counts in the label's column, or in `label_next` in place of its mark."""
    options = RowOptions(
        header="true",
        label_separator=data.label_separator,
        missing_label=data.missing_label,
        exact_labels=data.exact_labels,
    )
    documents, has_texts = _read(path, options, data)
    for document in documents:
        cells = document.fields or {}
        label, mark = document.label, _added_cell(cells, "label_next")
        if is_missing_mark(label) and mark.lower() != "yes":
            label = next(with_bits_read([make_document(options, "", mark, None, None)])).label
        if label is not None and not is_missing_mark(label):
            number = _added_cell(cells, "row").removesuffix(".0")
            row = int(number) - 1 if number.isdecimal() else None
            yield _Typed(label, row, _plain(document) if has_texts else None)


def _read(path: Path, options: RowOptions, data: ReadingSettings) -> tuple[list[Document], bool]:
    """The rows, and whether they show their texts. A nested field has no column of its own."""
    tries = [(data.text_column, data.label_column), (data.text_column, None), ("label_next", None)]
    for text, label in tries:
        try:
            with quiet():
                named = replace(options, text_column=text, label_column=label)
                return list(read_documents(path, named)), text != "label_next"
        except InputError as error:
            refusal = error
    raise InputError(f"{refusal}. It may hold labels, so save it as CSV in UTF-8, or delete it")


def _added_cell(cells: dict[str, str], name: str) -> str:
    """A column that riemb added has a number, if the data had one of its name."""
    names = (f"{name}_{number}" if number > 1 else name for number in count(1))
    by_name, cell = {column.lower(): value for column, value in cells.items()}, ""
    while (taken := next(names)) in by_name:
        cell = by_name[taken]
    return cell.strip()
