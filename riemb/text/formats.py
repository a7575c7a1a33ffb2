"""Tells a file's format, whatever its name, and gives the function that reads its documents."""

import html
import logging
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from riemb.errors import InputError
from riemb.io.headers import fold_name
from riemb.io.lines import check_file, plain_name, read_lines
from riemb.io.record_files import READERS, format_by_suffix
from riemb.io.records import Record, is_parquet, read_json, read_parquet
from riemb.io.tables import Expected, MissingColumnError, Table, open_table
from riemb.io.tagged import SMART_START, TREC_START, read_smart, read_trec
from riemb.io.workbooks import SUFFIXES as WORKBOOK_SUFFIXES
from riemb.io.workbooks import is_workbook
from riemb.text.fields import FIELDS, FileOptions, make_document, record_documents, table_documents
from riemb.text.indicators import with_bits_read
from riemb.text.source import ROLES, Document

logger = logging.getLogger(__name__)

SUFFIXES = {
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "json"),
    **dict.fromkeys([".tsv", ".tab", ".csv", *WORKBOOK_SUFFIXES], "table"),
    ".parquet": "parquet",
}
_STARTS = {
    "json": re.compile(r'\{\s*"[^"]*"\s*:.*\}\s*$|\[\s*(\{\s*"|"([^"\\]|\\.)*+"\s*[,\]])', re.M),
    "wiki": re.compile(r"<doc [^>\n]*>\s*$(?!\s*<)", re.M),
    "trec": TREC_START,
    "smart": SMART_START,
    "document": re.compile(r"(<\?xml[^>]*>\s*)?<(!doctype html|html)\b(?!.*</html>\s+<)", re.I),
    "mbox": re.compile(r"From \S+ .*\d:\d\d.*\n[\w-]+: "),
    "ris": re.compile(r"TY  - "),
    "bibtex": re.compile(r"(%.*\n)*@[a-zA-Z]+\{[^,\s]+,\s*\w+\s*="),
    "subtitles": re.compile(r"WEBVTT\b|\d+\s*\n[\d:,.]+ --> "),
    "javascript": re.compile(r"(window\.|var |const |let )[\w.$]+ *= *[\[{]"),
    "xml": re.compile(r"<\?xml "),
    "medline": re.compile(r"PMID- \d"),
    "cards": re.compile(r"BEGIN:V(CARD|CALENDAR)"),
    "rtf": re.compile(r"\{\\rtf"),
}
# Their lines are no documents, and riemb has no reader for them.
UNREAD = {
    "javascript": "an export in JavaScript; delete what precedes its data, and save it as JSON",
    "xml": "XML; convert it to a table or to JSON",
    "medline": "in PubMed's MEDLINE format; export it as RIS or CSV",
    "cards": "a vCard or iCalendar file; export it as CSV",
    "rtf": "an RTF file; save it as a Word file or as text",
}
_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")
_SAMPLE_LINES = 50
_LEAST_SUSPECT_ROWS = 5


class Reader(NamedTuple):
    format: str
    read: Callable[[], Iterator[Document]]
    # For a table or a file of records: each row with all its fields.
    records: Callable[[], Iterator[Record]] = lambda: iter(())


def open_documents(path: Path, options: FileOptions) -> Reader:
    check_file(path)
    kind = (
        options.format if options.format not in ("auto", "shards") else find_format(path, options)
    )
    if kind in UNREAD:
        raise InputError(
            f"{path} is {UNREAD[kind]}. data.format=lines reads each line as a document"
        )
    if kind == "table":
        table = _table(path, options)
        rows = table_documents(table, options)
        return Reader(kind, lambda: with_bits_read(rows()), table.records)
    if kind == "lines" and options.format != "lines":
        _refuse_columns(path, options)
    elif kind != "lines":
        logger.info("%s is read as data.format=%s", path, kind)
    names = (name for field in FIELDS for name in options.names(field))
    parts = (part for name in names for part in (name, *name.strip("[]").split(",")))
    wanted = {fold_name(outer) for part in parts for outer in (part, part.split(".")[0])}
    keeps_all = options.keeps_fields or options.keeps_rows
    records: dict[str, Callable[[], Iterator[Record]]] = {
        "json": lambda: read_json(path, options.encoding),
        "parquet": lambda: read_parquet(path, None if keeps_all else wanted),
        "trec": lambda: read_trec(path, options.encoding),
        "smart": lambda: read_smart(path, options.encoding),
        **{name: partial(read, path, options.encoding) for name, read in READERS.items()},
    }
    if own := records.get(kind):
        return Reader(kind, lambda: with_bits_read(record_documents(path, own(), options)), own)
    readers: dict[str, Callable[[], Iterator[Document]]] = {
        "lines": lambda: map(Document, read_lines(path, options.encoding)),
        "fasttext": lambda: _read_fasttext(path, options),
        "wiki": lambda: _read_wiki(path, options),
    }
    if kind not in readers:
        raise InputError(f"data.format={kind} is for a folder, and {path} is a file")
    return Reader(kind, readers[kind])


def find_format(path: Path, options: FileOptions) -> str:
    if is_parquet(path):
        return "parquet"
    if named := format_by_suffix(path):
        return named
    by_suffix = SUFFIXES.get(plain_name(path).suffix.lower())
    if by_suffix and (by_suffix == "parquet" or is_workbook(path)):
        return by_suffix
    filled = (line for line in read_lines(path, options.encoding, strict=False) if line.strip())
    lines = [
        line if len(line) < 1 << 20 else line[:9999] + line[-99:]
        for line in islice(filled, _SAMPLE_LINES)
    ]
    start = "".join(lines[:4]).lstrip()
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
    texts = [*options.names("text"), *options.listed_columns("text", lambda _: None)]
    others = [name for field in ROLES for name in options.names(field)]
    others += options.listed_columns("label", lambda _: None)
    known = set(map(fold_name, [*texts, *others]))
    # A small number is a column's place, and says nothing of a header.
    known = {name for name in known if not re.fullmatch(r"\[?\d{1,3}(, *\d{1,3})*\]?", name)}
    needed = [name for name in map(fold_name, texts) if name in known]
    needed = needed or [name for name in map(fold_name, options.given.values()) if name in known]
    if options.dialect.header is False:
        needed = []
    expected = Expected(separators, 1, needed, known | {"text"})
    try:
        return open_table(path, expected, options.dialect)
    except MissingColumnError as error:
        raise MissingColumnError(
            f"{error}. Give data.text_column as a name, or as a number from 1. data.header=N names "
            "the header's line, and data.format=lines reads each line as a document",
            error.table,
        ) from None


def _refuse_columns(path: Path, options: FileOptions) -> None:
    """If a table with no header were read as lines, its labels or ids would become words."""
    try:
        _table(path, options)
    except InputError as error:
        table = getattr(error, "table", None)
        if not (table and table.width > 1 and table.is_even):
            return
        columns = list(zip(*(row.cells for row in table.first), strict=True))
        has_names = any(all(len(cell.split()) == 1 for cell in cells) for cells in columns)
        has_texts = any(len(cell.split()) > 1 for cells in columns for cell in cells)
        if has_names and has_texts and len(table.first) >= _LEAST_SUSPECT_ROWS:
            raise InputError(
                f"{path} may be a table of {table.width} columns with no header. If so, name them, "
                "as in data.label_column=1 data.text_column=2; if each line is one document, set "
                "data.format=lines"
            ) from None


def _read_fasttext(path: Path, options: FileOptions) -> Iterator[Document]:
    for line in filter(str.strip, read_lines(path, options.encoding)):
        labels = _FASTTEXT_LABEL.findall(line)
        label = labels[0] if len(labels) == 1 else labels or None
        yield make_document(options, _FASTTEXT_LABEL.sub("", line), label, None, None)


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
