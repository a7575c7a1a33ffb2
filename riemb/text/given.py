"""The one door for texts that a Python program gives.

A string is a text, a list of strings is a text's tokens, and a `Path` is a file of texts.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from riemb.errors import InputError
from riemb.io.lines import as_path
from riemb.text.documents import FileOptions, file_source
from riemb.text.labels import is_list
from riemb.text.source import Document, Source, as_cell, as_label, check_tokens


def memory_source(
    texts: Iterable[Any],
    labels: Iterable[Any] | None = None,
    splits: Iterable[Any] | None = None,
    ids: Iterable[Any] | None = None,
    options: FileOptions = FileOptions(),  # noqa: B008
    fields: Iterable[Any] | None = None,
) -> Source:
    """Texts or shards, read once, with a label, split and id for each document if given."""
    columns: dict[str, list[Any]] = {}
    for field, values, convert in (
        ("label", labels, _label),
        ("split", splits, as_cell),
        ("id", ids, as_cell),
    ):
        if values is not None:
            columns[field] = list(map(convert, _column(values, f"{field}s")))
    if "label" in columns:
        columns["label"] = [
            None if isinstance(label, str) and options.is_missing(label) else label
            for label in columns["label"]
        ]
    if fields is not None:
        columns["fields"] = list(map(_fields, [fields] if isinstance(fields, Mapping) else fields))
    documents = _documents(texts, options)

    def read() -> Iterator[Document]:
        count = 0
        for count, document in enumerate(documents, 1):
            own = {field: v[count - 1] for field, v in columns.items() if count <= len(v)}
            yield document._replace(**own) if own else document
        for field, values in columns.items():
            if len(values) != count:
                raise InputError(f"got {len(values)} {field.removesuffix('s')}s for {count} texts")

    return Source("texts", "the list of texts", read, exact_labels=options.exact_labels)


def given_ids(ids: Any) -> list[str | None]:
    return list(map(as_cell, [ids] if isinstance(ids, str | int) else _column(ids, "ids")))


def given_labels(labels: Any) -> list[Any]:
    """As they are, but a list of labels as a list."""
    values = list(_column([labels] if isinstance(labels, str) else labels, "labels"))
    for value in values:
        _label(value)
    return [list(value) if is_list(value) else value for value in values]


def checked_texts(texts: Iterable[Any]) -> Iterator[str | Sequence[str]]:
    return (document.text for document in _documents(texts, FileOptions()))


def _documents(texts: Any, options: FileOptions) -> Iterator[Document]:
    if isinstance(texts, str):
        raise InputError("expected a list of texts, got one string; put it in a list")
    items = iter([texts] if isinstance(texts, os.PathLike) else _column(texts, "texts"))

    def read() -> Iterator[Document]:
        for first in items:
            rest = enumerate(chain([first], items))
            if isinstance(first, os.PathLike):
                yield from chain.from_iterable(_shard(item, at, options) for at, item in rest)
            else:
                yield from map(
                    Document, check_tokens((_text(item, at) for at, item in rest), lambda t: t)
                )

    return read()


def _column(values: Any, name: str) -> Iterable[Any]:
    """The values of something that may be a table of one column."""
    if isinstance(values, Mapping):
        advice = (
            "pass list(d.values()), with ids=list(d) if its keys are ids, or pass one column of it"
        )
        raise InputError(
            f"{name} is a dict, whose keys would be read in place of its values; {advice}"
        )
    names = getattr(values, "column_names", getattr(values, "columns", None))
    if names is not None:
        if len(names) != 1 or not hasattr(values, "to_numpy"):
            raise InputError(
                f"{name} is a whole table, with the columns {list(names)[:10]}; pass its column of "
                f"{name}, as in table[{next(iter(names), 'text')!r}]"
            )
        values = values.to_numpy()
    if hasattr(values, "to_pylist"):
        return values.to_pylist()  # Arrow's own scalars are no strings
    if (
        isinstance(values, bytes)
        or not isinstance(values, Iterable)
        or getattr(values, "ndim", 1) == 0
    ):
        raise InputError(f"{name} must be a list or another iterable, got {values!r:.60}")
    if getattr(values, "ndim", 1) == 2:
        table: Any = values
        if table.shape[1] == 1:
            return table[:, 0]
        if name != "texts" and getattr(table.dtype, "kind", "f") in "biuf":
            raise InputError(
                f"{name} is a matrix of numbers; pass a list with each text's own {name}"
            )
    return values


def _shard(item: Any, index: int, options: FileOptions) -> Iterable[Document]:
    if not isinstance(item, os.PathLike):
        raise InputError(
            f"item {index} is no Path, though the first is; give all Paths or all texts"
        )
    return file_source(as_path(item), options).read()


def _text(text: Any, index: int) -> str | list[str]:
    """The string, or the tokens as a list."""
    if isinstance(text, str):
        return text
    if isinstance(text, Mapping):
        raise InputError(
            f"text {index} is a dict; pass each one's text, as in [d['text'] for d in data]"
        )
    if is_list(text) and not hasattr(text, "columns"):
        tokens = list(text)
        if all(isinstance(token, str) for token in tokens):
            return tokens
    raise InputError(f"text {index} must be a string or a list of strings, got {text!r:.80}")


def _label(value: Any) -> Any:
    if any(
        isinstance(one, Mapping) or is_list(one) for one in (value if is_list(value) else [value])
    ):
        raise InputError(
            f"a label must be a string, a number or a list of those, got {value!r:.60}"
        )
    return as_label(value)


def _fields(value: Any) -> dict[str, Any] | None:
    if not (value is None or isinstance(value, Mapping)):
        raise InputError(f"fields must hold a dict for each text, got {value!r:.60}")
    return None if value is None else {str(name): own for name, own in value.items()}
