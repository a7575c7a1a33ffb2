"""Labels that are given as 0s and 1s: in a column for each, or in a list with a place for each."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

from riemb.errors import InputError
from riemb.io.records import typed
from riemb.text.source import Document, as_cell

_MARKS = dict.fromkeys(["1", "1.0", "true", "yes", "x"], True)
_MARKS |= dict.fromkeys(["0", "0.0", "false", "no"], False)
_WRITTEN = re.compile(r"\s*\[\s*[01](\.0?)?([\s,]+[01](\.0?)?)+\s*\]\s*")
_SAMPLE_DOCUMENTS = 1000


def marked_columns(place: str, cells: Mapping[str, Any]) -> list[str] | None:
    """The names of the columns that hold a 1. A row of blanks has not been labelled."""
    marks = {name: (as_cell(cell) or "").strip().lower() for name, cell in cells.items()}
    for name, mark in marks.items():
        if mark and mark not in _MARKS:
            raise InputError(
                f"{place}: each of several label columns must hold 0 or 1, and {name!r} holds "
                f"{cells[name]!r:.40}"
            )
    return (
        [name for name, mark in marks.items() if _MARKS.get(mark)] if any(marks.values()) else None
    )


class Bits(list[str]):
    """A label that is a list of 0s and 1s. Only other rows can tell whether those are classes."""


def as_bits(label: Any) -> Bits | None:
    if isinstance(label, str):
        return Bits(re.findall(r"(?<!\.)[01]", label)) if _WRITTEN.fullmatch(label) else None
    if isinstance(label, list) and len(label) > 1 and all(one in (0, 1) for one in typed(label)):
        return Bits(str(int(one)) for one in typed(label))
    return None


def with_bits_read(documents: Iterable[Document]) -> Iterator[Document]:
    """Lists of one length mark the classes 0, 1, 2, …. Among others, [0, 1] names two classes."""
    rest, has_others = iter(documents), False
    for first in rest:
        if isinstance(first.label, Bits):
            break
        has_others = has_others or bool(first.label)
        yield first
    else:
        return
    sample = [first, *islice(rest, _SAMPLE_DOCUMENTS)]
    labels = [one.label for one in sample if one.label]
    lists = [label for label in labels if isinstance(label, Bits)]
    is_alone = not has_others and len(lists) == len(labels)
    repeats = any(len(set(label)) < len(label) for label in lists)
    are_marks = len(set(map(len, lists))) == 1 and (is_alone or repeats)
    for document in chain(sample, rest):
        if isinstance(bits := document.label, Bits):
            marked = [str(at) for at, bit in enumerate(bits) if bit == "1"]
            document = document._replace(label=marked if are_marks else list(dict.fromkeys(bits)))
        yield document
