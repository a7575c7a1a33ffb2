"""From the rows of a table, or from records, to documents: which field is the text or the label."""

import logging
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from riemb.errors import InputError
from riemb.io.headers import find_name, fold_name, listed
from riemb.io.records import Record
from riemb.io.tables import Dialect, Table
from riemb.text.labels import is_list, split_cell
from riemb.text.source import Document, as_cell, as_label, check_tokens

logger = logging.getLogger(__name__)

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_QUERY_NAMES = {"text": ("query", "question"), "id": ("qid", "query_id", "query-id")}


@dataclass(frozen=True)
class FileOptions:
    """The `data` keys that say how a file is read."""

    format: str = "auto"
    encoding: str | None = None
    separator: str | None = None
    header: str | None = None
    quoted: bool | None = None
    text_column: str | None = None
    label_column: str | None = None
    id_column: str | None = None
    split_column: str | None = None
    label_separator: str | None = None
    missing_label: str | None = None
    beir: bool = False  # `_id` is an id too, and a `title` goes before the text

    @property
    def given(self) -> dict[str, str]:
        """The columns that the user named, by the field of a Document."""
        named = {field: getattr(self, f"{field}_column") for field in Document._fields}
        return {field: name for field, name in named.items() if name is not None}

    def names(self, field: str) -> tuple[str, ...]:
        """What a field's column may be called, the likeliest first."""
        if field in self.given:
            return (self.given[field],)
        if field == "title":  # a user who names the text's column wants that one alone
            return ("title",) if self.beir and self.text_column is None else ()
        return ("id", "_id") if field == "id" and self.beir else (field,)

    @property
    def dialect(self) -> Dialect:
        separator = _SEPARATORS.get(self.separator or "", self.separator)
        if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
            raise InputError(f"data.separator must be one character, or tab; got {separator!r}")
        text = str(self.header).lower()
        if text not in ("none", "true", "false") and not (text.isdecimal() and int(text)):
            raise InputError(f"data.header must be true, false or a line from 1 on; got {text!r}")
        header = int(text) if text.isdecimal() else {"true": True, "false": False}.get(text)
        return Dialect(self.encoding, separator, header, self.quoted)


class QueryOptions(FileOptions):
    """Files of queries have some more usual names."""

    def names(self, field: str) -> tuple[str, ...]:
        return super().names(field) + (() if field in self.given else _QUERY_NAMES.get(field, ()))


FIELDS = (*Document._fields, "title")


def table_documents(table: Table, options: FileOptions) -> Callable[[], Iterator[Document]]:
    """Settle the columns now, and give a function that reads the documents."""
    for name in options.given.values():
        table.required(name)
    places = [_first(map(table.column, options.names(field))) for field in FIELDS]
    if places[0] is None:
        raise InputError(f"{table.path} has no header, so give data.text_column as a number from 1")
    table.announce(**dict(zip(FIELDS, places, strict=True)))
    return lambda: (
        make_document(options, *(None if at is None else cells[at] for at in places))
        for _, cells in table.rows()
    )


def record_documents(
    path: Path, records: Iterable[Record], options: FileOptions
) -> Iterator[Document]:
    unseen, first = set(options.given), None
    finders: dict[tuple[str, ...], list[list[str] | None]] = {}
    for place, record in check_tokens(
        records, lambda found: found[1].get(options.names("text")[0])
    ):
        if (names := tuple(record)) not in finders:
            first = first or names
            finders[names] = [
                _first(_steps(path, names, name) for name in options.names(field))
                for field in FIELDS
            ]
        values = dict(
            zip(FIELDS, (_follow(record, steps) for steps in finders[names]), strict=True)
        )
        if values["text"] is _ABSENT:
            raise InputError(
                f"{place}: there is no field {options.names('text')[0]!r}, only {listed(names)}. "
                "Name the text's with data.text_column, and a nested one as OUTER.INNER"
            )
        unseen = unseen and {field for field in unseen if values[field] is _ABSENT}
        text, label, *others = (None if value is _ABSENT else value for value in values.values())
        is_tokens = isinstance(text, list) and all(isinstance(token, str) for token in text)
        if not (is_tokens or isinstance(text, str | None)):
            raise InputError(
                f"{place}: the text must be a string or a list of tokens, not {text!r:.60}"
            )
        _check_label(place, options.names("label")[0], label)
        yield make_document(options, "" if text is None else text, label, *others)
    if unseen and first:
        name = options.given[min(unseen)]
        raise InputError(f"{path} has no field {name!r}; it has {listed(first)}")


def make_document(options: FileOptions, text: Any, label: Any, *others: Any) -> Document:
    split, name, title = others
    if isinstance(label, str):
        is_missing = options.missing_label is not None and label.strip() == options.missing_label
        label = None if is_missing else split_cell(label, options.label_separator)
    if isinstance(title, str) and isinstance(text, str) and title.strip():
        text = f"{title} {text}"
    return Document(text, as_label(label, _note), _note(split), _note(name))


_ABSENT = object()


def _first(found: Iterable[Any]) -> Any:
    return next((one for one in found if one is not None), None)


def _steps(path: Path, names: Sequence[str], name: str) -> list[str] | None:
    """The keys that lead to a field: its own name, or else the parts between its dots."""
    for outer, *inner in [name], name.split("."):
        if (at := find_name(path, names, outer)) is not None:
            return [names[at], *inner]
    return None


def _follow(record: dict[str, Any], steps: list[str] | None) -> Any:
    value = _ABSENT if steps is None else record[steps[0]]
    return _inside(value, steps[1:]) if steps and steps[1:] else value


def _inside(value: Any, steps: list[str]) -> Any:
    """In a list of objects, each one's field."""
    if not steps or value is None:
        return value
    if isinstance(value, list):
        return [found for item in value if (found := _inside(item, steps)) is not _ABSENT]
    inner = value.items() if isinstance(value, dict) else ()
    matches = (own for key, own in inner if fold_name(key) == fold_name(steps[0]))
    found = next(matches, _ABSENT)
    return found if found is _ABSENT else _inside(found, steps[1:])


def _check_label(place: str, name: str, label: Any) -> None:
    for one in label if is_list(label) else [label]:
        if isinstance(one, Mapping) or is_list(one):
            inner = next(iter(one), "FIELD") if isinstance(one, Mapping) else "FIELD"
            raise InputError(
                f"{place}: the field {name!r} holds {one!r:.60}, which is no label; name a field "
                f"inside it, as in data.label_column={name}.{inner}"
            )


def _note(value: object) -> str | None:
    if value is None:
        return None
    # JSON can spell half of a surrogate pair, which no file can hold.
    text = (as_cell(value) or "").encode(errors="backslashreplace").decode()
    return unicodedata.normalize("NFC", text.strip()) or None
