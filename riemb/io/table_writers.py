"""The one writer of tables: CSV, TSV, JSON Lines and Parquet."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

from riemb.io.outputs import Suffixes, open_output
from riemb.io.records import import_pyarrow
from riemb.io.spreadsheets import no_formula, text_cell

TABLE_FORMATS = ("csv", "tsv", "jsonl", "parquet")
TABLE_SUFFIXES: Suffixes = {f".{kind}": [kind] for kind in TABLE_FORMATS} | {".ndjson": ["jsonl"]}

_PARQUET_ROWS = 16_384

Row = Sequence[Any]


class Column(NamedTuple):
    """A cell of any kind but `vector` may be None.

    A `typed` cell is the user's own text, which stays as it was typed unless it is a formula. A
    `given` one is for Parquet alone, and has the `arrow_type`.
    """

    name: str
    kind: Literal[
        "text",
        "texts",
        "labels",
        "typed",
        "integer",
        "number",
        "numbers",
        "vector",
        "object",
        "given",
    ] = "text"
    width: int = 0  # of a vector, which CSV and TSV spread over the columns x1, x2, …
    arrow_type: Any = None


def write_table(path: Path, kind: str, columns: Sequence[Column], rows: Iterable[Row]) -> None:
    """If `rows` raises, nothing is written."""
    if kind != "jsonl":  # the other formats hold an object as JSON text
        objects = [column.kind == "object" for column in columns]
        columns = [c._replace(kind="text") if c.kind == "object" else c for c in columns]
        rows = (list(map(_as_json, row, objects)) for row in rows) if any(objects) else rows
    with open_output(path) as stream:
        if kind == "parquet":
            _write_parquet(path, stream, columns, iter(rows))
        elif kind == "jsonl":
            for row in rows:
                record = {column.name: cell for column, cell in zip(columns, row, strict=True)}
                line = json.dumps(record, ensure_ascii=False, default=_plain)
                stream.write(line.encode(errors="backslashreplace") + b"\n")
        else:
            # Without a byte order mark, Excel does not take the file for UTF-8.
            with io.TextIOWrapper(stream, "utf-8", "replace", newline="") as text:
                text.write("\ufeff")
                table = csv.writer(text, "excel-tab" if kind == "tsv" else "excel")
                table.writerow(name for column in columns for name in _names(column))
                table.writerows(_cells(columns, row) for row in rows)


def _plain(cell: Any) -> Any:
    return cell.tolist() if hasattr(cell, "tolist") else str(cell)


def _as_json(cell: Any, is_object: bool) -> Any:
    return json.dumps(cell, ensure_ascii=False) if is_object else cell


def _names(column: Column) -> list[str]:
    return [f"x{at + 1}" for at in range(column.width)] or [no_formula(column.name)]


def _cells(columns: Sequence[Column], row: Row) -> Iterator[Any]:
    for column, cell in zip(columns, row, strict=True):
        if column.kind == "vector":
            # Nine digits give back every float32.
            yield from map("{:.9g}".format, cell.tolist())
        elif cell is None or column.kind in ("integer", "number"):
            yield cell
        elif column.kind == "labels":  # no separator is safe within every label
            yield json.dumps(cell, ensure_ascii=False)
        elif column.kind in ("typed", "numbers"):
            yield no_formula(cell if column.kind == "typed" else ", ".join(map(str, cell)))
        else:
            yield text_cell(", ".join(cell) if column.kind == "texts" else cell)


def _write_parquet(
    path: Path, stream: IO[bytes], columns: Sequence[Column], rows: Iterator[Row]
) -> None:
    arrow = import_pyarrow(path)
    types = {"text": arrow.string(), "integer": arrow.int64(), "number": arrow.float64()}
    types |= {"texts": arrow.list_(arrow.string()), "vector": arrow.list_(arrow.float32())}
    types |= {"typed": arrow.string(), "numbers": arrow.list_(arrow.float64())}
    types["labels"] = types["texts"]
    schema = arrow.schema([(c.name, types.get(c.kind, c.arrow_type)) for c in columns])
    with arrow.parquet.ParquetWriter(stream, schema) as writer:
        while block := list(islice(rows, _PARQUET_ROWS)):
            writer.write_table(
                arrow.table(list(map(list, zip(*block, strict=True))), schema=schema)
            )
