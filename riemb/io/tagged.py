"""Reads the records of search collections: TREC's documents and topics, and SMART files.

TREC's files are SGML, in which a tag need not be closed, so an XML parser cannot read them.
"""

import html
import re
from collections.abc import Iterator
from pathlib import Path

from riemb.errors import InputError
from riemb.io.lines import read_lines
from riemb.io.records import Record

# Up to three other tags, such as XML's declaration and a root, may come before the first record.
TREC_START = re.compile(r"(?:<[^<>]*>\s*){0,3}?<(doc|top|topic)(?:\s[^<>]*)?>", re.I)
SMART_START = re.compile(r"\.I[ \t]+\S+\s*\n\.[A-Z]\s")

_BOUNDARY = re.compile(r"<(/?)(doc|top|topic)(\s[^<>]*)?>", re.I)
_TAG = re.compile(r"<(/?)([A-Za-z][\w.:-]*+)[^<>]*+>|<!--[^<>]*+>")
_ATTRIBUTE = re.compile(r"""([\w-]++)\s*=\s*(["'])(.*?)\2""")
_CAPTION = re.compile(r"^(?:number|topic|title|description|narrative):\s*", re.I)
_TITLES = {"headline", "head", "hl", "ti", "doctitle"}
_NO_TEXT = {"docno", "docid", "id", "dochdr", "docoldno", "title"}
_SMART_FIELDS = {"T": "title", "W": "text", "A": "author", "B": "source", "K": "keywords"}


def read_trec(path: Path, encoding: str | None) -> Iterator[Record]:
    """Each <DOC>, <top> or <topic>, with its attributes and its inner elements as fields."""
    opened: re.Match[str] | None = None
    first = 0
    parts: list[str] = []
    for number, line in enumerate(read_lines(path, encoding), 1):
        start = 0
        for tag in _BOUNDARY.finditer(line):
            if opened is not None and tag[2].lower() != opened[2].lower():
                continue
            if bool(tag[1]) != (opened is not None):
                raise InputError(f"{path}, line {number}: the <{tag[2]}> tags do not pair up")
            if opened is None:
                opened, first, parts = tag, number, []
            else:
                body = "".join([*parts, line[start : tag.start()]])
                yield f"{path}, line {first}", _fields(opened, body)
                opened = None
            start = tag.end()
        if opened is not None:
            parts.append(line[start:])
    if opened is not None:
        raise InputError(f"{path}, line {first}: this <{opened[2]}> is never closed")


def _fields(opened: re.Match[str], body: str) -> dict[str, str]:
    fields = {name.lower(): [value] for name, _, value in _ATTRIBUTE.findall(opened[3] or "")}
    body = re.sub(r"<!\[CDATA\[|\]\]>", "", body)
    tags = list(_TAG.finditer(body))
    closed = {tag[2].lower() for tag in tags if tag[1]}
    name, start, rest = None, 0, []
    for tag in [*tags, None]:
        text, start = body[start : tag and tag.start()], tag.end() if tag else 0
        field = "title" if name in _TITLES else name
        if field:
            fields.setdefault(field, []).append(text)
        if field not in _NO_TEXT:
            rest.append(text)
        # An element runs to its closing tag, or if it has none, to the next tag.
        if tag and tag[2] and (name not in closed or (tag[1] and tag[2].lower() == name)):
            name = None if tag[1] else tag[2].lower()
    is_document = opened[2].lower() == "doc"
    if is_document:
        fields.setdefault("text", rest)
    found = {key: " ".join(html.unescape(" ".join(parts)).split()) for key, parts in fields.items()}
    if is_document:
        # Newspapers' collections have a DOCID too, but judgments name the DOCNO.
        return found | ({"id": found["docno"]} if "docno" in found else {})
    found = {key: _CAPTION.sub("", text) for key, text in found.items()}
    return found | ({"num": _without_zeros(found["num"])} if "num" in found else {})


def read_smart(path: Path, encoding: str | None) -> Iterator[Record]:
    """`.I` and an id begin a record, and a line such as `.W` begins one of its fields."""
    place, field = "", ""
    fields: dict[str, str] = {}
    for number, line in enumerate(read_lines(path, encoding), 1):
        if found := re.fullmatch(r"\.I[ \t]+(\S+)\s*", line):
            if fields:
                yield place, fields
            place, field = f"{path}, line {number}", ""
            fields = {"id": _without_zeros(found[1]), "text": ""}
        elif fields and (found := re.fullmatch(r"\.([A-Z])\s*", line)):
            field = _SMART_FIELDS.get(found[1], found[1])
        elif field:
            fields[field] = fields.get(field, "") + line
        elif line.strip():
            raise InputError(f"{path}, line {number}: expected a line such as .I 1 or .W")
    if fields:
        yield place, fields


def _without_zeros(name: str) -> str:
    """Topics are numbered 051, and their judgments 51."""
    return (name.lstrip("0") or "0") if name.isdecimal() else name
