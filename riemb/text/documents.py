"""Reads documents from a user's file: one to a line, to a row of a table, or to a record."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from riemb.errors import InputError
from riemb.io.lines import check_file, find_plain, plain_name, read_lines
from riemb.io.records import Record, read_json, read_parquet
from riemb.io.tables import read_rows, split_header
from riemb.text.folders import folder_source
from riemb.text.labels import split_cell
from riemb.text.source import Document, Source, as_cell, as_label, content_key

_TABLE_SUFFIXES = {".tsv": "\t,;|", ".tab": "\t,;|", ".csv": ",;\t|"}  # delimiters to try
_RECORD_SUFFIXES = {".json": "json", ".jsonl": "json", ".ndjson": "json", ".parquet": "parquet"}
_JSON_OBJECT = re.compile(r'\{\s*"[^"]*"\s*:.*\}', re.DOTALL)
# A title or notes may stand above the header.
_HEADER_SEARCH_LINES = 20


@dataclass(frozen=True)
class FileOptions:
    format: str = "auto"
    encoding: str | None = None
    text_column: str | None = None
    label_column: str | None = None
    id_column: str | None = None
    split_column: str | None = None
    label_separator: str | None = None
    beir: bool = False  # `_id` is an id too, and a `title` goes before the text

    @property
    def columns(self) -> dict[str, str | None]:
        """The usual name of each field of a Document, and the name that the user gave."""
        return {name: getattr(self, f"{name}_column") for name in Document._fields}


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


def file_source(path: Path, options: FileOptions) -> Source:
    if path.is_dir():
        corpus = find_plain(path / "corpus.jsonl")
        if corpus is not None and (find_plain(path / "queries.jsonl") or (path / "qrels").is_dir()):
            return replace(
                file_source(corpus, replace(options, beir=True)), name=path.resolve().name
            )
        return folder_source(path, options.encoding)
    check_file(path)
    name = plain_name(path)
    return Source(
        name=name.stem,
        origin=str(path),
        read=partial(read_documents, path, options),
        key=lambda: content_key([path], name.suffix.lower(), options),
    )


def read_documents(path: Path, options: FileOptions) -> Iterator[Document]:
    kind = _sniff(path, options) if options.format == "auto" else options.format
    if kind == "json":
        return _read_records(path, read_json(path, options.encoding), options)
    if kind == "parquet":
        wanted = {_fold(given or usual) for usual, given in options.columns.items()}
        wanted |= {"_id", "title"} if options.beir else set()
        return _read_records(path, read_parquet(path, wanted), options)
    header = None if kind == "lines" else _find_header(path, options)
    if header is None:
        return map(Document, read_lines(path, options.encoding))
    return _read_table(path, header, options)


def _sniff(path: Path, options: FileOptions) -> str:
    check_file(path)
    with path.open("rb") as file:
        if file.read(5) == b"PAR1\x15":
            return "parquet"
    if kind := _RECORD_SUFFIXES.get(plain_name(path).suffix.lower()):
        return kind
    first = next((line for line in read_lines(path, options.encoding) if line.strip()), "")
    return "json" if _JSON_OBJECT.fullmatch(first.strip()) else "auto"


def _read_records(
    path: Path, records: Iterable[Record], options: FileOptions
) -> Iterator[Document]:
    unseen = {given for given in options.columns.values() if given is not None}
    places: dict[tuple[str, ...], list[int | None]] = {}
    for place, record in records:
        names, values = tuple(record), list(record.values())
        if names not in places:
            places[names] = _places(path, names, options)
            unseen = {name for name in unseen if _column(path, names, name) is None}
        if places[names][0] is None:
            raise InputError(
                f"{place}: there is no field {options.text_column or 'text'!r}, only "
                f"{_listed(names)}. Name the text's with data.text_column"
            )
        text, *notes = (None if at is None else values[at] for at in places[names])
        is_tokens = isinstance(text, list) and all(isinstance(token, str) for token in text)
        if not (is_tokens or isinstance(text, str | None)):
            raise InputError(
                f"{place}: the text must be a string or a list of tokens, not {text!r:.60}"
            )
        yield _document(options, "" if text is None else text, *notes)
    if unseen and places:
        raise InputError(
            f"{path} has no field {min(unseen)!r}; it has {_listed(next(iter(places)))}"
        )


def _read_table(path: Path, header: _Header, options: FileOptions) -> Iterator[Document]:
    places = _places(path, header.names, options)
    for given in options.columns.values():
        if given is not None and _column(path, header.names, given) is None:
            raise InputError(f"{path} has no column {given!r}; it has {_listed(header.names)}")
    read = partial(read_lines, path, options.encoding)
    for _, cells in read_rows(read, header.line, header.delimiter, len(header.names), str(path)):
        yield _document(options, *(None if at is None else cells[at] for at in places))


def _places(path: Path, names: Sequence[str], options: FileOptions) -> list[int | None]:
    """The columns of the text, label, split, id and title."""
    text, label, split, name = (
        _column(path, names, given or usual) for usual, given in options.columns.items()
    )
    if not options.beir:
        return [text, label, split, name, None]
    name = _column(path, names, "_id") if name is None else name
    # A user who names the text's column wants that one alone.
    title = None if options.text_column else _column(path, names, "title")
    return [text, label, split, name, title]


def _document(options: FileOptions, *cells: Any) -> Document:
    text, label, split, name, title = cells
    if isinstance(label, str):
        label = split_cell(label, options.label_separator)
    if isinstance(title, str) and isinstance(text, str) and title.strip():
        text = f"{title} {text}"
    return Document(text, as_label(label, _note), _note(split), _note(name))


def _note(value: object) -> str | None:
    # JSON can spell half of a surrogate pair, which no file can hold.
    text = (as_cell(value) or "").encode(errors="backslashreplace").decode()
    return _compose(text.strip()) or None


def _find_header(path: Path, options: FileOptions) -> _Header | None:
    """The table's header, or None for a file of lines."""
    suffix = plain_name(path).suffix.lower()
    is_table = (
        suffix in _TABLE_SUFFIXES or options.format == "table" or any(options.columns.values())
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
        raise InputError(
            f"{path} has no column {text!r}; its columns seem to be {_listed(widest.names)}. Name "
            "one with data.text_column, or set data.format=lines to read each line as a document"
        )
    return None


def _column(path: Path, names: Sequence[str], name: str) -> int | None:
    places = [at for at, cell in enumerate(names) if _fold(cell) == _fold(name)]
    if len(places) > 1:
        places = [at for at in places if names[at] == name]
        if len(places) != 1:
            raise InputError(f"{path} has more than one column {name!r}: {_listed(names)}")
    return places[0] if places else None


def _compose(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _fold(name: str) -> str:
    return _compose(name.strip().casefold())


def _listed(names: Sequence[str]) -> str:
    return ", ".join(f"{name[:40]!r}" for name in names[:30])
