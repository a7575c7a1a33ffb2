"""Labels and the names of splits, as people type them."""

import ast
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

Label = str | list[str]

_ITEM = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|-?[0-9]++"""
# As JSON, Python and NumPy write a list into a cell; NumPy leaves out the commas.
_WRITTEN_LIST = re.compile(rf"\[\s*+(?:(?:{_ITEM})[\s,]*+)*+\]")
# How pandas, databases, spreadsheets and Weka write a missing value.
_MISSING_MARKS = {"n/a", "#n/a", "<na>", "nan", "null", "\\n", "?"}
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?")
DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+")
_SPLITS = {
    "train": "train|training|trn|tr",
    "test": "test|testing|tst|te",
    "validation": "validation|validate|validating|valid|val|dev|devel|development",
}


class SingleClass(str):
    """A label that is known to be one class, whatever it looks like."""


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


def usual_spellings(counts: Counter[str], settled: Iterable[str]) -> dict[str, str | None]:
    """For each label, the most frequent spelling of its class, or None if it marks a missing label.

    A `settled` label stays as it is, and goes before any other spelling.
    """
    usual: dict[str, str] = {}
    spellings: dict[str, str | None] = {label: label for label in settled}
    for label in [*spellings, *sorted(counts, key=lambda label: (-counts[label], label))]:
        plain = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
        # A spreadsheet writes the whole number 1 as 1.0, and people end a word with a stop.
        plain = re.sub(r"^(-?\d+)\.0+$|(?<=\w)\.$", r"\1", plain)
        is_missing = plain in _MISSING_MARKS
        spellings.setdefault(label, None if is_missing else usual.setdefault(plain, label))
    return spellings


def is_missing_mark(label: Label | None) -> bool:
    """Whether a cell is blank, or holds a mark that never names a class."""
    return label is None or (isinstance(label, str) and label.casefold() in _MISSING_MARKS)


def doubtful_classes(classes: set[str]) -> list[str]:
    """Those that R and Python write for a missing value, but that also name real classes."""
    return sorted(name for name in classes if name.upper() == "NA" or name == "None")


def are_numbers(labels: Iterable[str]) -> bool:
    return all(map(_NUMBER.fullmatch, labels))


def joining_mark(cells: set[str], labels: set[str]) -> str | None:
    """The mark between several labels in a cell, if most such cells join labels seen alone."""
    for mark in ";|,":
        joined = [{part.strip() for part in one.split(mark)} for one in cells if mark in one]
        if 2 * sum(parts <= labels for parts in joined) > len(joined):
            return mark
    return None


@lru_cache(maxsize=256)  # it is called for each row, and the names are few
def plain_split(name: str | None) -> str:
    """`train`, `test` or `validation` for their usual names, such as "Training set"."""
    typed = unicodedata.normalize("NFKC", name or "").casefold().removesuffix(".")
    named = (
        s for s in _SPLITS if re.fullmatch(rf"(?:{_SPLITS[s]})(?:[-_ ]?(?:set|data|split))?", typed)
    )
    return next(named, typed)
