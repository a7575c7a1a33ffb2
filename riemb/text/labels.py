"""A document's label, or its list of labels."""

import ast
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

Label = str | list[str]

_ITEM = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|-?[0-9]++"""
# As JSON, Python and NumPy write a list into a cell; NumPy leaves out the commas.
_WRITTEN_LIST = re.compile(rf"\[\s*+(?:(?:{_ITEM})[\s,]*+)*+\]")


def is_list(value: Any) -> bool:
    is_scalar = isinstance(value, str | bytes | Mapping) or getattr(value, "ndim", 1) == 0
    return isinstance(value, Iterable) and not is_scalar


def split_cell(cell: str, separator: str | None) -> Label:
    """The labels of a cell that holds a written list, or the separator; else the cell itself."""
    if _WRITTEN_LIST.fullmatch(cell.strip()):
        return [_unquoted(item) for item in re.findall(_ITEM, cell)]
    return cell.split(separator) if separator and cell.strip() else cell


def _unquoted(item: str) -> str:
    try:
        if item[0] == '"':
            return json.loads(item)
        return ast.literal_eval(item) if item[0] == "'" else item
    except (ValueError, SyntaxError):
        return item[1:-1]  # a backslash that escapes nothing


def as_list(label: Label | None) -> list[str]:
    return [] if label is None else [label] if isinstance(label, str) else label


def as_text(label: Label | None) -> str:
    return ", ".join(as_list(label))
