"""Documents, and where they come from."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from riemb.errors import InputError
from riemb.text.labels import Label, is_list


class Document(NamedTuple):
    text: str | Sequence[str]  # raw text, or its tokens
    label: Label | None = None
    split: str | None = None
    id: str | None = None


@dataclass(frozen=True)
class Source:
    name: str  # for the default output folder
    origin: str  # for messages
    read: Callable[[], Iterable[Document]]
    # Equal keys promise equal documents. A source with no key is never cached.
    key: Callable[[], str] | None = None


def content_key(paths: Iterable[Path], *options: object) -> str:
    """A hash of the files' bytes and of the options that they are read with."""
    digest = hashlib.sha256(repr(options).encode())
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def memory_source(
    texts: Iterable[Any],
    labels: Iterable[Any] | None = None,
    splits: Iterable[Any] | None = None,
    ids: Iterable[Any] | None = None,
) -> Source:
    """Strings or token lists, read once, with a label, split and id for each if given."""
    given = {"labels": labels, "splits": splits, "ids": ids}
    columns: dict[str, list[Any]] = {
        name: [(as_label if name == "labels" else as_cell)(value) for value in values]
        for name, values in given.items()
        if values is not None
    }

    def read() -> Iterator[Document]:
        count = 0
        for count, text in enumerate(texts, 1):
            cells = (columns.get(name, ())[count - 1 : count] for name in given)
            yield Document(_text(text, count - 1), *(cell[0] if cell else None for cell in cells))
        for name, values in columns.items():
            if len(values) != count:
                raise InputError(f"got {len(values)} {name} for {count} texts")

    return Source("texts", "the list of texts", read)


def as_cell(value: Any) -> str | None:
    if hasattr(value, "item"):
        value = value.item()
    # NaN is how pandas marks a missing value.
    return None if value is None or value != value else str(value)


def as_label(value: Any, cell: Callable[[Any], str | None] = as_cell) -> Label | None:
    """One label, or a list of distinct ones. A set has no order of its own, so it is sorted."""
    if not is_list(value):
        return cell(value)
    labels = list(dict.fromkeys(filter(None, map(cell, value))))
    return sorted(labels) if isinstance(value, Set) else labels


def checked_texts(texts: Iterable[Any]) -> Iterator[str | list[str]]:
    if isinstance(texts, str):
        raise InputError("expected a list of texts, got one string; put it in a list")
    return (_text(text, index) for index, text in enumerate(texts))


def _text(text: Any, index: int) -> str | list[str]:
    """The string, or the tokens as a list."""
    if isinstance(text, str):
        return text
    if isinstance(text, Iterable) and not isinstance(text, bytes | dict):
        tokens = list(text)
        if all(isinstance(token, str) for token in tokens):
            return tokens
    raise InputError(f"text {index} must be a string or a list of strings, got {text!r:.80}")
