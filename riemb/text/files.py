"""Reads documents from a user's file: one to a line, or one to a row of a table."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from riemb.text.lines import check_file, plain_name, read_lines
from riemb.text.source import Document, Source, content_key
from riemb.text.tables import read_rows, split_header

_TABLE_SUFFIXES = {".tsv": "\t,;|", ".tab": "\t,;|", ".csv": ",;\t|"}  # delimiters to try
_UNREAD_SUFFIXES = (".json", ".jsonl", ".ndjson")
# A title or notes may stand above the header.
_HEADER_SEARCH_LINES = 20


@dataclass(frozen=True)
class FileOptions:
    format: str = "auto"
    encoding: str | None = None
    text_column: str | None = None
    label_column: str | None = None


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


def file_source(path: Path, options: FileOptions) -> Source:
    check_file(path)
    name = plain_name(path)
    return Source(
        name=name.stem,
        origin=str(path),
        read=partial(read_documents, path, options),
        key=lambda: content_key([path], name.suffix.lower(), options),
    )


def read_documents(path: Path, options: FileOptions) -> Iterator[Document]:
    read = partial(read_lines, path, options.encoding)
    header = None if options.format == "lines" else _find_header(path, options)
    if header is None:
        yield from map(Document, read())
        return

    wanted = options.text_column or "text", options.label_column or "label", "split", "id"
    text, *others = (_column(path, header, name) for name in wanted)
    assert text is not None
    if options.label_column is not None and others[0] is None:
        raise ValueError(
            f"{path} has no column {options.label_column!r}; it has {_listed(header.names)}"
        )
    for _, cells in read_rows(read, header.line, header.delimiter, len(header.names), str(path)):
        notes = (None if at is None else _compose(cells[at].strip()) or None for at in others)
        yield Document(cells[text], *notes)


def _find_header(path: Path, options: FileOptions) -> _Header | None:
    """The table's header, or None for a file of lines."""
    suffix = plain_name(path).suffix.lower()
    if suffix in _UNREAD_SUFFIXES:
        raise ValueError(f"{path} is JSON, which riemb does not read; save it as TSV or CSV")
    is_table = bool(
        suffix in _TABLE_SUFFIXES
        or options.format == "table"
        or options.text_column
        or options.label_column
    )
    # Spreadsheets save tab-separated text as .txt; prose has commas, but seldom tabs.
    delimiters = _TABLE_SUFFIXES.get(suffix, "\t,;|" if is_table else "\t")
    lines = islice(enumerate(read_lines(path, options.encoding), 1), _HEADER_SEARCH_LINES)
    rows = [
        _Header(number, delimiter, split_header(line[:65_536], delimiter))
        for number, line in lines
        if line.strip()
        for delimiter in delimiters
    ]
    text = options.text_column or "text"
    headers = [row for row in rows if _fold(text) in map(_fold, row.names)]
    if not is_table:
        # Below the first line, only a second known name tells a header from a document.
        known = {"label", "split", "id"}
        headers = [
            row
            for row in headers
            if len(row.names) > 1 and (row is rows[0] or known & set(map(_fold, row.names)))
        ]
    if headers:
        return next((row for row in headers if len(row.names) > 1), headers[0])
    if is_table and rows:
        widest = max(rows[: 4 * len(delimiters)], key=lambda row: (row.line == 1, len(row.names)))
        raise ValueError(
            f"{path} has no column {text!r}; its columns seem to be {_listed(widest.names)}. Name "
            "one with data.text_column, or set data.format=lines to read each line as a document"
        )
    return None


def _column(path: Path, header: _Header, name: str) -> int | None:
    places = [at for at, cell in enumerate(header.names) if _fold(cell) == _fold(name)]
    if len(places) > 1:
        places = [at for at in places if header.names[at] == name]
        if len(places) != 1:
            raise ValueError(f"{path} has more than one column {name!r}: {_listed(header.names)}")
    return places[0] if places else None


def _compose(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _fold(name: str) -> str:
    return _compose(name.strip().casefold())


def _listed(names: list[str]) -> str:
    return ", ".join(f"{name[:40]!r}" for name in names[:30])
