"""The user's own rows, to be written out again with further columns."""

import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from riemb.errors import InputError
from riemb.io.records import parquet_schema
from riemb.io.table_writers import Column, write_table
from riemb.text.annotations import Annotator
from riemb.text.fields import WholeRow
from riemb.text.source import Document, Source

logger = logging.getLogger(__name__)


class Rows:
    """Reads the source once to learn its columns."""

    def __init__(
        self, source: Source, *, with_labels: bool = False, for_learning: bool = False
    ) -> None:
        self.source, self.count = source, 0
        self._types: dict[str, set[type]] = {}
        annotator = Annotator(source.exact_labels)
        for document in source.read():
            for name, cell in _cells(document).items():
                self._types.setdefault(name, set()).add(type(cell))
            if with_labels:
                annotator.add(Document("", document.label, document.split))
            self.count += 1
        if not self.count:
            raise InputError(f"{source.origin} is empty")
        annotations = annotator.annotations(for_learning=for_learning)
        self.labels, self.splits = annotations.labels, annotations.splits

    def texts(self) -> Iterator[Any]:
        return (document.text for document in self.source.read())

    def documents_at(self, rows: Iterable[int]) -> list[Document]:
        """In the order of the data."""
        wanted = set(rows)
        return [document for row, document in enumerate(self.source.read()) if row in wanted]

    def write(
        self,
        path: Path,
        kind: str,
        added: Sequence[Column],
        rows: Iterable[tuple[Document, Sequence[Any]]],
    ) -> None:
        """Each document's own cells, and then those of the `added` columns."""
        schema = parquet_schema(Path(self.source.origin)) if kind == "parquet" else None
        own = [self._column(name, kind, schema) for name in self._types]

        def cells(document: Document) -> Iterator[Any]:
            given = _cells(document)
            for column in own:
                cell = given.get(column.name)
                yield _as_text(cell) if column.kind == "typed" and kind != "jsonl" else cell

        columns = [*own, *(column._replace(name=self._free(column.name)) for column in added)]
        write_table(path, kind, columns, ([*cells(document), *new] for document, new in rows))

    def _column(self, name: str, kind: str, schema: Any) -> Column:
        if schema is not None:
            return Column(name, "given", arrow_type=schema.field(name).type)
        types = self._types[name] - {type(None)}
        if kind == "parquet" and types in ({int}, {float}):
            return Column(name, "integer" if int in types else "number")
        return Column(name, "typed")

    def _free(self, name: str) -> str:
        names = (f"{name}_{number}" if number > 1 else name for number in count(1))
        if (free := next(one for one in names if one not in self._types)) != name:
            logger.info("The data has a column %s already, so the new one is %s", name, free)
        return free


def whole_text(text: str | Sequence[str]) -> str:
    return text if isinstance(text, str) else " ".join(text)


def _cells(document: Document) -> dict[str, Any]:
    """Data without columns of its own gets them from what was read."""
    if isinstance(document.fields, WholeRow):
        return document.fields
    text = whole_text(document.text).removesuffix("\n")
    cells = {"id": document.id, "split": document.split, "label": document.label, "text": text}
    return {name: cell for name, cell in cells.items() if cell is not None}


def _as_text(cell: Any) -> str | None:
    if isinstance(cell, list | dict | bool):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return None if cell is None else str(cell)
