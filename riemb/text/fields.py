"""From the rows of a table, or from records, to documents: which field is the text or the label."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from riemb.errors import InputError
from riemb.io.headers import find_name, fold_name, listed
from riemb.io.records import Record, typed
from riemb.io.settings import FileSettings
from riemb.io.tables import Dialect, Table
from riemb.text.labels import DECIMAL_COMMA, SingleClass, is_list, split_cell
from riemb.text.source import ROLES, Document, as_cell, as_label, check_tokens

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_QUOTES = {"double": '"', "single": "'"}


def _id_names(*things: str) -> tuple[str, ...]:
    return tuple(f"{thing}{gap}id" for thing in things for gap in ("_", "", "-", " "))


_ID_NAMES = ("id", "_id", *_id_names("doc", "document", "passage", "corpus"), "docno", "pid")
_QUERY_NAMES = {
    "text": ("text", "query", "question", "title"),
    "id": ("id", "_id", "qid", *_id_names("query", "topic", "question"), "num", "number"),
}


@dataclass
class FileOptions(FileSettings):
    """What the `data` keys say of a file's columns and dialect."""

    keeps_fields: ClassVar[bool] = False
    keeps_rows: ClassVar[bool] = False

    @property
    def given(self) -> dict[str, str]:
        """The columns that the user named, by the field of a Document."""
        named = {field: getattr(self, f"{field}_column") for field in ROLES}
        return {field: name for field, name in named.items() if name not in (None, "none")}

    def is_missing(self, label: str) -> bool:
        """Whether it is `missing_label`, in any letter case."""
        return self.missing_label is not None and fold_name(label) == fold_name(self.missing_label)

    def names(self, field: str) -> tuple[str, ...]:
        """What a field's column may be called, the likeliest first."""
        if field in self.given:
            return (self.given[field],)
        if field == "title":  # a user who names the text's columns wants those alone
            return ("title",) if self.beir and self.text_column is None else ()
        if getattr(self, f"{field}_column") == "none":
            return ()
        return self._usual_names(field)

    def _usual_names(self, field: str) -> tuple[str, ...]:
        return _ID_NAMES if field == "id" and self.beir else (field,)

    def text_columns(self, has: Callable[[str], object]) -> list[str]:
        """The columns that `text_column` lists, unless the file `has` one of that very name."""
        whole = self.given.get("text", "")
        if "," not in whole or has(whole) is not None:
            return []
        return [name.strip() for name in whole.strip("[]").split(",")]

    @property
    def dialect(self) -> Dialect:
        separator = _SEPARATORS.get(self.separator or "", self.separator)
        if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
            raise InputError(f"data.separator must be one character, or tab; got {separator!r}")
        text = str(self.header).lower()
        if text not in ("none", "true", "false") and not (text.isdecimal() and int(text)):
            raise InputError(f"data.header must be true, false or a line from 1 on; got {text!r}")
        header = int(text) if text.isdecimal() else {"true": True, "false": False}.get(text)
        quote = _QUOTES.get(self.quote or "")
        return Dialect(
            self.encoding, separator, header, self.quoted, quote, self.sheet, has_keys=True
        )


class IndexOptions(FileOptions):
    """An index keeps each document's other columns, or its file's path."""

    keeps_fields = True


class RowOptions(FileOptions):
    """Predictions are written beside all of a row's columns, which are its document's fields."""

    keeps_rows = True


class WholeRow(dict[str, Any]):
    """Fields that hold the text and the id too."""


class QueryOptions(FileOptions):
    """Files of queries have usual names of their own."""

    def _usual_names(self, field: str) -> tuple[str, ...]:
        return _QUERY_NAMES.get(field, (field,))


FIELDS = (*ROLES, "title")
# The keys that lead to a field of a record, or None if it has no such field.
_Steps = list[str] | None


def table_documents(table: Table, options: FileOptions) -> Callable[[], Iterator[Document]]:
    """Settle the columns now, and give a function that reads the documents."""
    texts = [table.required(name) for name in options.text_columns(table.column)]
    for field, name in options.given.items():
        if field != "text" or not texts:
            table.required(name)
    text, *others, title = (_first(map(table.column, options.names(field))) for field in FIELDS)
    texts = texts or [at for at in dict.fromkeys([title, text]) if at is not None]
    if text is None and not options.given.get("text"):
        raise InputError(f"{table.path} has no header, so give data.text_column as a number from 1")
    table.announce(text=texts, **dict(zip(FIELDS[1:], others, strict=False)))
    names = table.names or [str(at + 1) for at in range(table.width)]
    rest = {name: at for at, name in enumerate(names) if name and at not in (*texts, others[-1])}
    distinct = [f"{name}_{at + 1}" if name in names[:at] else name for at, name in enumerate(names)]

    def read() -> Iterator[Document]:
        is_bare_na = table.finder_of_bare_na(None if options.exact_labels else others[0])
        for row in table.rows():
            cells = row.cells
            label, split, name = (None if at is None else cells[at] for at in others)
            text = _joined([cells[at] for at in texts])
            document = make_document(options, text, None if is_bare_na(row) else label, split, name)
            # A spreadsheet parts cells by semicolons just where it writes decimal commas.
            if table.separator == ";" and DECIMAL_COMMA.fullmatch(str(document.label)):
                document = document._replace(label=SingleClass(document.label))
            if options.keeps_fields:
                document = document._replace(fields={key: cells[at] for key, at in rest.items()})
            elif options.keeps_rows:
                document = document._replace(fields=WholeRow(zip(distinct, cells, strict=True)))
            yield document

    return read


def record_documents(
    path: Path, records: Iterable[Record], options: FileOptions
) -> Iterator[Document]:
    unseen, first = set(options.given) - {"text"}, None
    finders: dict[tuple[str, ...], tuple[dict[str, _Steps], list[_Steps]]] = {}
    unseen_texts: set[str] | None = None
    for place, record in check_tokens(
        records, lambda found: found[1].get(options.names("text")[0])
    ):
        if (names := tuple(record)) not in finders:
            first = first or names
            finders[names] = _finders(path, names, options)
            absent = {name for name, steps in finders[names][0].items() if steps is None}
            unseen_texts = absent if unseen_texts is None else unseen_texts & absent
        texts = [_follow(record, steps) for steps in finders[names][0].values()]
        values = dict(
            zip(FIELDS[1:], (_follow(record, s) for s in finders[names][1]), strict=False)
        )
        if all(text is _ABSENT for text in texts):
            raise InputError(
                f"{place}: there is no field {options.names('text')[0]!r}, only {listed(names)}. "
                "Name the text's with data.text_column, and a nested one as OUTER.INNER"
            )
        unseen = unseen and {field for field in unseen if values[field] is _ABSENT}
        label, split, name, title = (None if v is _ABSENT else v for v in values.values())
        _check_label(place, options.label_column or "label", label)
        document = make_document(options, _text_of(place, title, texts), label, split, name)
        if options.keeps_fields:
            used = [*finders[names][0].values(), *finders[names][1][-2:]]  # text, id and title
            rest = record.keys() - {steps[0] for steps in used if steps}
            document = document._replace(fields={n: typed(record[n]) for n in names if n in rest})
        elif options.keeps_rows:
            document = document._replace(fields=WholeRow(typed(record)))
        yield document
    missing = [*sorted(unseen_texts or ()), *(options.given[field] for field in sorted(unseen))]
    if missing and first:
        raise InputError(f"{path} has no field {missing[0]!r}; it has {listed(first)}")


def _finders(
    path: Path, names: Sequence[str], options: FileOptions
) -> tuple[dict[str, _Steps], list[_Steps]]:
    """For a record with these names: the way to each part of its text, and to its other fields."""
    text, *others, title = (
        _first(_steps(path, names, name) for name in options.names(field)) for field in FIELDS
    )
    listed_names = options.text_columns(partial(_steps, path, names))
    texts = {name: _steps(path, names, name) for name in listed_names} or {"text": text}
    return texts, [*others, None if title == text else title]


def _text_of(place: str, title: Any, values: list[Any]) -> str | list[str]:
    parts = [value for value in values if value is not None and value is not _ABSENT]
    if len(parts) == 1 and isinstance(tokens := parts[0], list):
        if all(isinstance(token, str) for token in tokens):
            return tokens
    elif all(isinstance(part, str) for part in parts):
        return _joined([title, *parts] if isinstance(title, str) else parts)
    wrong = next(part for part in parts if not isinstance(part, str))
    raise InputError(f"{place}: the text must be a string or a list of tokens, not {wrong!r:.60}")


def _joined(parts: list[str]) -> str:
    return parts[0] if len(parts) == 1 else " ".join(filter(str.strip, parts))


def make_document(options: FileOptions, text: Any, label: Any, split: Any, name: Any) -> Document:
    if isinstance(label, str):
        label = None if options.is_missing(label) else split_cell(label, options.label_separator)
    return Document(text, as_label(label, _note), _note(split), _note(name))


_ABSENT = object()


def _first(found: Iterable[Any]) -> Any:
    return next((one for one in found if one is not None), None)


def _steps(path: Path, names: Sequence[str], name: str) -> _Steps:
    """The keys that lead to a field: its own name, or else the parts between its dots."""
    for outer, *inner in [name], name.split("."):
        if (at := find_name(path, names, outer)) is not None:
            return [names[at], *inner]
    return None


def _follow(record: dict[str, Any], steps: _Steps) -> Any:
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
