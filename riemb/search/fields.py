"""Documents' fields, and the values under which an index lists them for its filters."""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from datetime import date
from functools import lru_cache
from typing import Any

from riemb.text.labels import DECIMAL_COMMA, is_list, split_cell
from riemb.text.source import Document

_DECIMAL = re.compile(r"(-?(?:0|[1-9]\d*))\.(\d*?)0*")
_ISO_TIME = re.compile(r"^(\d{4}-\d\d-\d\d)t(?=\d)")
# A longer value is running text, of which only the start is listed.
_LONGEST_VALUE = 500


def notes_of(document: Document) -> str:
    """The document's fields, label and split, as JSON. An unknown type, such as a date, is text."""
    notes = document.fields or {}, document.label, document.split
    return json.dumps(notes, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v))


def plain_value(value: Any) -> str:
    """The text that equal values share: News and news, 2020 and 2020.0, True and true."""
    if not isinstance(value, date) and hasattr(value, "item"):
        value = value.item()
    text = "null" if value is None else str(value).encode(errors="replace").decode()
    text = unicodedata.normalize("NFC", text.strip().casefold())[:_LONGEST_VALUE]
    if number := _DECIMAL.fullmatch(text):
        return f"{number[1]}.{number[2]}".removesuffix(".")
    return _ISO_TIME.sub(r"\1 ", text)


@lru_cache(maxsize=256)  # Many documents have only a label and a split.
def listed_values(notes: str) -> frozenset[tuple[str, str]]:
    """Each field's name with each of its plain values. A nested field is named OUTER.INNER."""
    fields, label, split = json.loads(notes)
    roles = {"label": label, "split": split}
    named = {name: value for name, value in roles.items() if value is not None} | fields
    return frozenset((name, plain_value(value)) for name, value in _leaves("", named))


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _leaves(f"{name}.{key}" if name else key, inner)
    elif is_list(value):
        for item in value:
            yield from _leaves(name, item)
    else:
        yield name, value
        if isinstance(value, str) and len(value) <= _LONGEST_VALUE:
            yield from ((name, part) for part in _parts(name, value) if part.strip())


def _parts(name: str, cell: str) -> list[str]:
    """A table's cell may hold several values. A comma parts only labels."""
    if isinstance(items := split_cell(cell, None), list):
        return items
    has_commas = name == "label" and not DECIMAL_COMMA.fullmatch(cell)
    return re.split("[;|,]" if has_commas else "[;|]", cell)
