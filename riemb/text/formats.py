"""Tells a file's format, whatever its name, and gives the function that reads its documents."""

import html
import logging
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from riemb.errors import InputError
from riemb.io.headers import fold_name
from riemb.io.lines import check_file, plain_name, read_lines
from riemb.io.records import read_json, read_parquet
from riemb.io.tables import Expected, MissingColumnError, Table, open_table
from riemb.text.fields import FIELDS, FileOptions, make_document, record_documents, table_documents
from riemb.text.source import Document

logger = logging.getLogger(__name__)

SUFFIXES = {
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "json"),
    **dict.fromkeys([".tsv", ".tab", ".csv"], "table"),
    ".parquet": "parquet",
}
_STARTS = {
    "json": re.compile(r'\{\s*"[^"]*"\s*:.*\}\s*$|\[\s*(\{\s*"|"([^"\\]|\\.)*+"\s*[,\]])', re.M),
    "wiki": re.compile(r"<doc [^>\n]*>\s*$", re.M),
}
_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")
_SAMPLE_LINES = 50
_LEAST_SUSPECT_ROWS = 5


class Reader(NamedTuple):
    format: str
    read: Callable[[], Iterator[Document]]


def open_documents(path: Path, options: FileOptions) -> Reader:
    check_file(path)
    kind = (
        options.format if options.format not in ("auto", "shards") else find_format(path, options)
    )
    if kind == "table":
        return Reader(kind, table_documents(_table(path, options), options))
    if kind == "lines" and options.format != "lines":
        _warn_of_columns(path, options)
    elif kind != "lines":
        logger.info("%s is read as data.format=%s", path, kind)
    wanted = {
        fold_name(part)
        for f in FIELDS
        for name in options.names(f)
        for part in (name, name.split(".")[0])
    }
    readers: dict[str, Callable[[], Iterator[Document]]] = {
        "lines": lambda: map(Document, read_lines(path, options.encoding)),
        "json": lambda: record_documents(path, read_json(path, options.encoding), options),
        "parquet": lambda: record_documents(path, read_parquet(path, wanted), options),
        "fasttext": lambda: _read_fasttext(path, options),
        "wiki": lambda: _read_wiki(path, options),
    }
    if kind not in readers:
        raise InputError(f"data.format={kind} is for a folder, and {path} is a file")
    return Reader(kind, readers[kind])


def find_format(path: Path, options: FileOptions) -> str:
    with path.open("rb") as file:
        if file.read(5) == b"PAR1\x15":
            return "parquet"
    by_suffix = SUFFIXES.get(plain_name(path).suffix.lower())
    if by_suffix == "parquet":
        return by_suffix
    filled = (line for line in read_lines(path, options.encoding) if not line.isspace())
    lines = [
        line if len(line) < 1 << 20 else line[:9999] + line[-99:]
        for line in islice(filled, _SAMPLE_LINES)
    ]
    start = "".join(lines[:3]).lstrip()
    # A table's header may look like the start of anything, so only a whole object outranks .csv.
    kinds = (kind for kind, pattern in _STARTS.items() if pattern.match(start))
    if (kind := next(kinds, None)) and (by_suffix != "table" or start[0] != "["):
        return kind
    is_labelled = 2 * sum(bool(_FASTTEXT_LABEL.search(line)) for line in lines) > len(lines)
    if is_labelled and not options.given and _FASTTEXT_LABEL.search(lines[0]):
        return "fasttext"
    if not lines:
        return "lines"
    if by_suffix == "json" and any(line.lstrip()[0] in '{["' for line in lines[:3]):
        return "json"
    if by_suffix == "table" or options.given or options.separator or options.header:
        return "table"
    try:
        table = _table(path, options)
    except InputError:
        return by_suffix or ("fasttext" if is_labelled else "lines")
    # Prose has commas, and may well begin "text, ...". It seldom has tabs, or even rows.
    has_second_name = len({*FIELDS} & set(map(fold_name, table.names or ()))) > 1
    is_table = table.separator == "\t" or has_second_name or (table.is_even and table.first)
    return "table" if table.width > 1 and is_table else by_suffix or "lines"


def _table(path: Path, options: FileOptions) -> Table:
    separators = ",;\t|" if plain_name(path).suffix.lower() == ".csv" else "\t,;|"
    known = {fold_name(name) for field in Document._fields for name in options.names(field)}
    # A small number is a column's place, and says nothing of a header.
    known = {name for name in known if not (name.isdecimal() and int(name) < 1000)}
    needed = [name for name in map(fold_name, options.names("text")) if name in known]
    needed = needed or [name for name in map(fold_name, options.given.values()) if name in known]
    if options.dialect.header is False:
        needed = []
    expected = Expected(separators, 1, needed, known | {"text"}, has_keys=True)
    try:
        return open_table(path, expected, options.dialect)
    except MissingColumnError as error:
        raise MissingColumnError(
            f"{error}. Give data.text_column as a name, or as a number from 1. data.header=N names "
            "the header's line, and data.format=lines reads each line as a document",
            error.table,
        ) from None


def _warn_of_columns(path: Path, options: FileOptions) -> None:
    """A table with no header cannot be told from lines for sure, and its labels become words."""
    try:
        _table(path, options)
    except InputError as error:
        table = getattr(error, "table", None)
        if table and table.width > 1 and table.is_even and len(table.first) >= _LEAST_SUSPECT_ROWS:
            logger.warning(
                "%s is read as one document to a line, but looks like a table of %d columns. If it "
                "is one, name them, as in data.label_column=1 data.text_column=2; if not, "
                "data.format=lines hides this",
                *(path, table.width),
            )


def _read_fasttext(path: Path, options: FileOptions) -> Iterator[Document]:
    for line in filter(str.strip, read_lines(path, options.encoding)):
        labels = _FASTTEXT_LABEL.findall(line)
        label = labels[0] if len(labels) == 1 else labels or None
        yield make_document(options, _FASTTEXT_LABEL.sub("", line), label, None, None, None)


def _read_wiki(path: Path, options: FileOptions) -> Iterator[Document]:
    """WikiExtractor's <doc id="..."> ... </doc>, with each tag on a line of its own."""
    name, opened = None, 0
    lines: list[str] = []
    for number, line in enumerate(read_lines(path, options.encoding), 1):
        if line.startswith("<doc ") and not opened:
            found = re.search(r'\bid="([^"]*)"', line)
            name, lines, opened = found and found[1], [], number
        elif line.strip() == "</doc>" and opened:
            yield Document(html.unescape("".join(lines)), id=name)
            opened = 0
        elif opened and not line.startswith("<doc "):
            lines.append(line)
        elif line.strip():
            raise InputError(
                f"{path}, line {number}: the <doc> tags do not pair up; data.format=lines reads "
                "each line as a document"
            )
    if opened:
        raise InputError(f"{path}, line {opened}: this <doc> is never closed")
