"""From the rows of a table, or from records, to documents: which field is the text or the label."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from riemb.errors import InputError
from riemb.io.headers import find_name, fold_name, listed
from riemb.io.records import Record, typed
from riemb.io.rows import Row
from riemb.io.settings import FileSettings
from riemb.io.spreadsheets import without_guard
from riemb.io.tables import Dialect, Table
from riemb.text.indicators import as_bits, marked_columns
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

    def listed_columns(self, field: str, has: Callable[[str], object]) -> list[str]:
        """Those that a field's key lists, unless the file `has` a column of that very name."""
        whole = self.given.get(field, "")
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

    def several(field: str) -> list[str]:
        return options.listed_columns(field, lambda name: table.columns(name) or None)

    def places(field: str) -> list[int]:
        """Columns that repeat a name count as one."""
        if field in options.given:
            given = several(field) or [options.given[field]]
            return [at for name in given for at in table.columns(name) or [table.required(name)]]
        return next(filter(None, map(table.columns, options.names(field))), [])

    for field in options.given.keys() & {"split", "id"}:
        table.required(options.given[field])
    split_at, id_at = (_first(map(table.column, options.names(f))) for f in ("split", "id"))
    if not (texts := places("text")):
        raise InputError(f"{table.path} has no header, so give data.text_column as a number from 1")
    texts, labels = list(dict.fromkeys(places("title") + texts)), places("label")
    are_marks = bool(several("label"))
    table.announce(text=texts, label=labels or None, split=split_at, id=id_at)
    names = table.names or [str(at + 1) for at in range(table.width)]
    rest: dict[str, list[int]] = defaultdict(list)
    for at, name in enumerate(names):
        if name and at not in (*texts, id_at):
            rest[name].append(at)
    distinct = [f"{name}_{at + 1}" if name in names[:at] else name for at, name in enumerate(names)]

    def label_of(row: Row) -> Any:
        if are_marks:
            marks = {names[at]: row.cells[at] for at in labels}
            return marked_columns(f"{table.path}, line {row.line}", marks)
        label = _gathered(row.cells, labels)
        return without_guard(label) if isinstance(label, str) else label or None

    def read() -> Iterator[Document]:
        has_marks = len(labels) == 1 and not options.exact_labels
        is_bare_na = table.finder_of_bare_na(labels[0] if has_marks else None)
        for row in table.rows():
            cells, label = row.cells, None if is_bare_na(row) else label_of(row)
            split, name = (None if at is None else cells[at] for at in (split_at, id_at))
            document = make_document(
                options, _joined([cells[at] for at in texts]), label, split, name
            )
            # A spreadsheet parts cells by semicolons just where it writes decimal commas.
            if table.separator == ";" and DECIMAL_COMMA.fullmatch(str(document.label)):
                document = document._replace(label=SingleClass(document.label))
            if options.keeps_fields:
                fields = {key: _gathered(cells, own) for key, own in rest.items()}
                document = document._replace(fields=fields)
            elif options.keeps_rows:
                document = document._replace(fields=WholeRow(zip(distinct, cells, strict=True)))
            yield document

    return read


def _gathered(cells: list[str], places: list[int]) -> str | list[str]:
    """One column's cell, or the filled cells of several."""
    return (
        cells[places[0]] if len(places) == 1 else [cells[at] for at in places if cells[at].strip()]
    )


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
            _refuse_lists_of_rows(place, record)
            raise InputError(
                f"{place}: there is no field {options.names('text')[0]!r}, only {listed(names)}. "
                "Name the text's with data.text_column, and a nested one as OUTER.INNER"
            )
        if marks := options.listed_columns("label", partial(_steps, path, names)):
            cells = {name: _follow(record, _steps(path, names, name)) for name in marks}
            if absent := {name for name, cell in cells.items() if cell is _ABSENT}:
                raise InputError(
                    f"{place}: there is no field {min(absent)!r}, only {listed(names)}"
                )
            values["label"] = marked_columns(place, cells)
        unseen = unseen and {field for field in unseen if values[field] is _ABSENT}
        label, split, name, title = (None if v is _ABSENT else v for v in values.values())
        label = _flat(label) if isinstance(label, list) else label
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
    listed_names = options.listed_columns("text", partial(_steps, path, names))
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
    if (bits := as_bits(label)) is not None:
        return Document(text, bits, _note(split), _note(name))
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
        inside = (_inside(item, steps) for item in value)
        present = [found for found in inside if found is not _ABSENT and found is not None]
        # An annotation tool leaves the outer lists empty where nobody has labelled a text.
        return present if present or len(steps) == 1 else None
    inner = value.items() if isinstance(value, dict) else ()
    matches = (own for key, own in inner if fold_name(key) == fold_name(steps[0]))
    found = next(matches, _ABSENT)
    return found if found is _ABSENT else _inside(found, steps[1:])


def _flat(items: list[Any]) -> list[Any]:
    return [one for item in items for one in (_flat(item) if isinstance(item, list) else [item])]


def _refuse_lists_of_rows(place: str, record: dict[str, Any]) -> None:
    lists = [value for value in record.values() if isinstance(value, list)]
    rows = [item for own in lists for item in own if isinstance(item, list | dict)]
    if len(lists) == len(record) and rows:
        raise InputError(
            f"{place} is valid JSON, but one object that holds the lists {listed([*record])}. "
            'riemb reads an object for each document, such as {"text": "...", "label": "a", '
            '"split": "train"}, in one array or one to a line'
        )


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
