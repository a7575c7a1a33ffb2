"""Reads a file of queries with their ids.

Judgments name queries by id, so numbering a file that has ids would score each query against
another's judgments. Such a file is read with its ids, or refused.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from riemb.errors import InputError
from riemb.io.headers import fold_name
from riemb.io.lines import check_file, read_lines
from riemb.io.rows import unquote
from riemb.io.tables import Expected, open_table
from riemb.io.workbooks import is_workbook
from riemb.text.annotations import check_distinct
from riemb.text.fields import FileOptions, QueryOptions
from riemb.text.formats import Reader, find_format, open_documents
from riemb.text.source import Document

Queries = dict[str, str | Sequence[str]]

_ID = r"[^\s\d:,;|]{0,30}+\d[^\s:,;|]{0,60}?"
# The ways to write an id before a query. Only before a tab may the id have no digit.
_LAYOUTS = {
    "a tab": re.compile(r" *(\S+) *\t(.*)"),
    "a colon": re.compile(rf"\s*(?!\d\d?:\d\d\b)({_ID})\s*:(.*)"),
    "a mark": re.compile(rf"\s*({_ID})(?:\s*[,;|](?!\d{{3}}\b)|[.)]\s)(.*)"),
}
_FIRST_WORD = re.compile(r"\s*(\S+)\s(.*)")
_ID_NAME = re.compile(r"id$|(?<![a-z])(no|nr|num|number|key)\.?$")
_SAMPLE_QUERIES = 100


def read_query_file(
    path: Path,
    options: FileOptions = FileOptions(),  # noqa: B008
    numbered: bool = False,
) -> Queries:
    """Each query's text by its id. If `numbered`, or with no ids, queries count from 1."""
    check_file(path)
    options = QueryOptions(**vars(options))
    documents = _without_header(path, options)
    if documents is None:
        reader = open_documents(path, options)
        documents = list(reader.read())
        if not (numbered or options.id_column or any(document.id for document in documents)):
            _refuse_unread_ids(path, reader, documents)
    if not documents:
        raise InputError(f"{path} holds no queries")
    ids = [None if numbered else document.id for document in documents]
    if any(ids) and None in ids:
        raise InputError(f"{path}: query {ids.index(None) + 1} has no id, though others have")
    check_distinct(ids, f"query in {path}")
    pairs = zip(ids, documents, strict=True)
    return {name or str(at): document.text for at, (name, document) in enumerate(pairs, 1)}


def _without_header(path: Path, options: QueryOptions) -> list[Document] | None:
    """The queries of a file whose lines begin with ids; None if it is another kind of file."""
    is_told = options.given or options.id_column or options.dialect.header
    if is_told or options.format not in ("auto", "table") or is_workbook(path):
        return None
    if find_format(path, options) not in ("lines", "table"):
        return None
    numbered = enumerate(read_lines(path, options.encoding), 1)
    lines = {number: line.rstrip("\n") for number, line in numbered if line.strip()}
    if not lines or _has_header(path, options):
        return None
    if (separator := options.dialect.separator) is not None:
        given = re.compile(rf"\s*(.+?){re.escape(separator)}(.*)")
        return _split(path, lines, repr(separator), given)
    for name, layout in _LAYOUTS.items():
        if 2 * sum(bool(layout.match(line)) for line in lines.values()) > len(lines):
            return _split(path, lines, name, layout)
    if 2 * sum("\t" in line.strip() for line in lines.values()) > len(lines):
        raise _unnamed_columns(path)
    starts = {found[1] for line in lines.values() if (found := _FIRST_WORD.match(line))}
    if len(lines) > 1 and 2 * sum(bool(re.fullmatch(_ID, word)) for word in starts) > len(lines):
        raise InputError(
            f"the lines of {path} may begin with ids. If they do, set data.separator=space; if "
            "each whole line is a query, set data.format=lines"
        )
    return None


def _has_header(path: Path, options: QueryOptions) -> bool:
    names = {*options.names("text"), *options.names("id")}
    try:
        table = open_table(path, Expected("\t,;|"), replace(options, header="false").dialect)
    except InputError:
        return True  # the reader of tables gives the reason
    cells = [cell for row in table.first[:1] for cell in row.cells]
    return options.header is None and bool(names & set(map(fold_name, cells)))


def _split(path: Path, lines: dict[int, str], name: str, layout: re.Pattern[str]) -> list[Document]:
    documents = []
    for number, line in lines.items():
        if not (found := layout.match(line)):
            raise InputError(
                f"{path}, line {number}: other lines begin with an id and {name}, and this one "
                "does not. If each whole line is a query, set data.format=lines"
            )
        own_id, text = (unquote(part.strip(), '"') for part in found.groups())
        documents.append(Document(text, id=own_id.strip('"')))
    # A tab in every query is a third column, and one name above numbers is a header.
    first, *others = (str(document.id) for document in documents)
    is_headed = len(others) > 1 and all(map(str.isdecimal, others)) and first.isidentifier()
    if is_headed or all("\t" in document.text for document in documents):
        raise _unnamed_columns(path)
    return documents


def _unnamed_columns(path: Path) -> InputError:
    return InputError(
        f"{path} has several columns, and none is named query or text. If the first holds the "
        "queries, set data.text_column=1; if it holds their ids, set data.id_column=1 "
        "data.text_column=2"
    )


def _refuse_unread_ids(path: Path, reader: Reader, documents: list[Document]) -> None:
    records = [record for _, record in islice(reader.records(), _SAMPLE_QUERIES)]
    positions = [str(at) for at in range(1, len(records) + 1)]
    for name in records[0] if records else ():
        cells = [str(record.get(name)).strip() for record in records]
        is_text = any(cell == one.text for cell, one in zip(cells, documents, strict=False))
        are_ids = len(set(cells)) == len(cells) > 1 and all(re.fullmatch(_ID, c) for c in cells)
        if cells != positions and not is_text and (are_ids or _ID_NAME.search(fold_name(name))):
            column = name or str(list(records[0]).index(name) + 1)
            raise InputError(
                f"the column {column!r} of {path} may hold the queries' ids. If it does, set "
                f"data.id_column={column}; to number the queries from 1, set data.id_column=none"
            )
