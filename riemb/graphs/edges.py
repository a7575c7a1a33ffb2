"""Reads edges from a table, from records or from a program's pairs."""

import math
import numbers
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from riemb.errors import InputError
from riemb.io.headers import fold_name, listed
from riemb.io.lines import check_file, plain_name
from riemb.io.numbers import as_number, is_number
from riemb.io.records import Record, is_parquet, read_json, read_parquet
from riemb.io.tables import Expected, Table, open_table
from riemb.text.fields import FileOptions
from riemb.text.formats import SUFFIXES
from riemb.text.labels import plain_split
from riemb.text.source import as_cell, quiet

SPLITS = ("train", "validation", "test")
# What the two ends of an edge may be called.
_ENDS = ("child", "parent"), ("source", "target"), ("from", "to"), ("hyponym", "hypernym")
_EXPECTED = Expected("\t,;|", least=2, notes=("# ",))
_LEAST_SUSPECT_ROWS = 5


class Edge(NamedTuple):
    child: str
    parent: str | None  # None where a row names only a root
    weight: float | None
    split: str


class EdgeSource(NamedTuple):
    name: str  # for the default output folder
    origin: str  # for messages
    edges: list[Edge]


def file_edges(path: Path, options: FileOptions) -> EdgeSource:
    check_file(path)
    if is_parquet(path):
        records = read_parquet(path, None)
    elif options.format == "json" or SUFFIXES.get(plain_name(path).suffix.lower()) == "json":
        records = read_json(path, options.encoding)
    else:
        records = _table_records(path, options)
    edges = [_of_record(place, record, options) for place, record in records]
    return EdgeSource(plain_name(path).stem, str(path), edges)


def given_edges(pairs: Any, splits: Iterable[Any] | None) -> EdgeSource:
    """Each pair is two strings or integers, and may have a weight as its third item."""
    if hasattr(pairs, "columns"):  # a data frame
        rows = enumerate(pairs.to_dict("records"))
        edges = [_of_record(f"row {at}", record, FileOptions()) for at, record in rows]
    else:
        rows = enumerate(pairs.tolist() if hasattr(pairs, "tolist") else pairs)
        edges = [_of_pair(f"edge {at}", pair) for at, pair in rows]
    if splits is not None:
        named = [_split(f"split {at}", split) for at, split in enumerate(splits)]
        if len(named) != len(edges):
            raise InputError(f"got {len(named)} splits for {len(edges)} edges")
        edges = [edge._replace(split=split) for edge, split in zip(edges, named, strict=True)]
    return EdgeSource("edges", "the list of edges", edges)


def looks_like_edges(path: Path, options: FileOptions) -> bool:
    """Whether a file has an edge list's header, or two columns that share their names."""
    try:
        with quiet():
            table = _headless(path, options)
    except (InputError, OSError):
        return False
    rows = [[cell.strip() for cell in row.cells] for row in table.first]
    if _ends_among(rows[0]):
        return "text" not in map(fold_name, rows[0])
    if not table.is_even or len(rows) < _LEAST_SUSPECT_ROWS:
        return False
    are_names = all(len(cell.split()) == 1 for row in rows for cell in row)
    has_two = table.width == 2 or (table.width == 3 and table.is_numeric(2))
    return are_names and has_two and bool({row[0] for row in rows} & {row[1] for row in rows})


def _headless(path: Path, options: FileOptions) -> Table:
    dialect = options.dialect
    dialect = dialect._replace(header=dialect.header or False)
    try:
        return open_table(path, _EXPECTED, dialect)
    except InputError:  # blanks part the cells only where nothing else does
        return open_table(path, _EXPECTED._replace(separators=" "), dialect)


def _ends_among(names: Iterable[str]) -> tuple[str, str] | None:
    folded = set(map(fold_name, names))
    return next((ends for ends in _ENDS if set(ends) <= folded), None)


def _table_records(path: Path, options: FileOptions) -> Iterator[Record]:
    table = _headless(path, options)
    if options.dialect.header is None and _has_header(table):
        table = open_table(
            path, _EXPECTED, table.dialect._replace(header=True, separator=table.separator)
        )
    names = _column_names(table, options)
    roles = (*(_ends_among(names) or ()), "weight", "split")
    table.announce(**{role: names.index(role) for role in roles if role in names})
    for line, cells in table.rows():
        yield f"{path}, line {line}", dict(zip(names, cells, strict=True))


def _has_header(table: Table) -> bool:
    """A first row with other names than the usual ones is an edge, if the rest shows that."""
    first = [cell.strip() for cell in table.first[0].cells]
    others = table.first[1:]
    if _ends_among(first):
        return True
    for at, cell in enumerate(first):
        if others and not is_number(cell) and all(is_number(row.cell(at)) for row in others):
            return True
    later = chain.from_iterable(row.cells[:2] for row in islice(table.rows(), 1, None))
    if (
        any(map(is_number, first))
        or not others
        or not {*first[:2]}.isdisjoint(map(str.strip, later))
    ):
        return False
    raise InputError(
        f"the first row of {table.path}, {listed(first)}, may be a header or an edge; choose with "
        "data.header=true or data.header=false"
    )


def _column_names(table: Table, options: FileOptions) -> list[str]:
    """Without the usual names, the first two columns are the child and the parent."""
    names = [fold_name(name) for name in table.names or [""] * table.width]
    if options.split_column not in (None, "none"):
        names[table.required(options.split_column or "")] = "split"
    if _ends_among(names):
        return names
    for at in range(2, table.width):
        cells = [row.cell(at) for row in table.first]
        if not table.names and not names[at]:
            is_split = all(plain_split(cell or "train") in SPLITS for cell in cells)
            names[at] = "split" if is_split else "weight"
    if names.count("weight") > 1 or not {*names[2:]} <= {"weight", "split"}:
        raise InputError(
            f"{table.path} has {table.width} columns, so its header must name two of them child "
            "and parent, or source and target"
        )
    return ["child", "parent", *names[2:]]


def _of_record(place: str, record: dict[str, Any], options: FileOptions) -> Edge:
    fields = {fold_name(str(name)): value for name, value in record.items()}
    if isinstance(fields.get("text"), list):  # JSON's bare pairs
        return _of_pair(place, fields["text"])
    if (ends := _ends_among(fields)) is None:
        raise InputError(
            f"{place}: an edge needs child and parent, or source and target; there are "
            f"{listed(list(fields))}"
        )
    split = fields.get(fold_name(options.split_column or "split"), fields.get("split"))
    edge = _of_pair(place, [*(fields[end] for end in ends), fields.get("weight")])
    return edge if options.split_column == "none" else edge._replace(split=_split(place, split))


def _of_pair(place: str, pair: Any) -> Edge:
    if isinstance(pair, str) or not isinstance(pair, Sequence) or len(pair) not in (2, 3):
        raise InputError(
            f"{place} must be (child, parent) or (child, parent, weight), got {pair!r:.60}"
        )
    child, parent = (_node(place, end) for end in pair[:2])
    if child is None:
        raise InputError(f"{place}: the edge has no child")
    return Edge(child, parent, _weight(place, pair[2]) if pair[2:] else None, "train")


def _node(place: str, value: Any) -> str | None:
    if isinstance(value, float) and value.is_integer():  # as in an array that holds weights too
        value = int(value)
    if as_cell(value) is None:
        return None
    if not isinstance(value, str | numbers.Integral):
        raise InputError(f"{place}: a node must be a string or an integer, got {value!r:.60}")
    name = unicodedata.normalize("NFC", str(value).strip())
    if len(name.splitlines()) > 1:
        raise InputError(f"{place}: a node's name cannot hold a line break, as {name!r:.60} does")
    return name or None


def _weight(place: str, value: Any) -> float | None:
    text = (as_cell(value) or "").strip()
    if not text:
        return None
    weight = as_number(text)
    if not 0 < weight < math.inf:
        raise InputError(f"{place}: a weight must be a positive number, got {text!r:.40}")
    return weight


def _split(place: str, value: Any) -> str:
    split = plain_split((as_cell(value) or "").strip() or "train")
    if split not in SPLITS:
        raise InputError(
            f"{place}: an edge's split must be one of {', '.join(SPLITS)}, got {value!r}"
        )
    return split
