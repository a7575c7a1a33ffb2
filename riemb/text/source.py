"""Documents, and where they come from."""

import hashlib
import logging
import pickle
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence, Set
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from riemb.errors import InputError
from riemb.text.labels import Label, is_list

logger = logging.getLogger(__name__)

_SAMPLE_TEXTS, _SENTENCE_WORDS = 100, 4
Item = TypeVar("Item")


class Document(NamedTuple):
    text: str | Sequence[str]  # raw text, or its tokens
    label: Label | None = None
    split: str | None = None
    id: str | None = None
    fields: dict[str, Any] | None = None  # its other columns, if they are asked for


# What a column may stand for.
ROLES = ("text", "label", "split", "id")


@dataclass(frozen=True)
class Source:
    name: str  # for the default output folder
    origin: str  # for messages
    read: Callable[[], Iterable[Document]]
    # Equal keys promise equal documents. A source with no key is never cached.
    key: Callable[[], str] | None = None
    exact_labels: bool = False  # whether labels stay as they were typed
    # A folder's files and subfolders that are there but not read, by their paths within it: those
    # that the user left out, and those that are out of reach, as behind a broken link. A
    # damaged file joins those when it is first read.
    excluded: tuple[str, ...] = ()
    unreachable: Collection[str] = ()


def content_key(paths: Iterable[Path], *options: object) -> str:
    """A hash of the files' bytes and of the options that they are read with."""
    digest = hashlib.sha256(repr(options).encode())
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def as_cell(value: Any) -> str | None:
    if hasattr(value, "item"):
        value = value.item()
    # pandas marks a missing value by NaN, which differs from itself, or by NA, which is unsure.
    return None if value is None or (value != value) is not False else str(value)


def as_label(value: Any, cell: Callable[[Any], str | None] = as_cell) -> Label | None:
    """One label, or a list of distinct ones. A set has no order of its own, so it is sorted."""
    if not is_list(value):
        return cell(value)
    labels = list(dict.fromkeys(filter(None, map(cell, value))))
    return sorted(labels) if isinstance(value, Set) else labels


def check_tokens(items: Iterable[Item], text_of: Callable[[Item], Any]) -> Iterator[Item]:
    """The items, unless the first ones' lists of tokens are really lists of sentences."""
    rest = iter(items)
    first = list(islice(rest, _SAMPLE_TEXTS))
    lists = (text for text in map(text_of, first) if isinstance(text, list))
    tokens = [token for text in lists for token in text[:100] if isinstance(token, str)]
    spaced = [token for token in tokens if len(token.split()) > 1]
    if spaced and 2 * len(spaced) >= len(tokens):
        words = sum(len(token.split()) for token in spaced) / len(spaced)
        ended = sum(token.rstrip().endswith((".", "!", "?")) for token in spaced)
        advice = (
            f"a list is taken for one text's tokens, but these hold blanks, as {spaced[0]!r:.50} "
            "does. If they are sentences, join each list into one string; if they are phrases, "
            "write them with _"
        )
        if words >= _SENTENCE_WORDS or 2 * ended > len(spaced):
            raise InputError(advice)
        logger.warning("%s", advice)
    yield from first
    yield from rest


@contextmanager
def repeatable(source: Source) -> Iterator[Source]:
    """A file is read again. A program's texts may come only once, so they wait on disk."""
    if source.key is not None:
        yield source
        return
    with tempfile.TemporaryFile() as file:
        count = 0
        for document in source.read():
            pickle.dump(document, file)
            count += 1

        def read() -> Iterator[Document]:
            file.seek(0)
            return (pickle.load(file) for _ in range(count))

        yield replace(source, read=read)


@contextmanager
def quiet() -> Iterator[None]:
    """Without the log's account of how a file is read."""
    loggers = [logging.getLogger(name) for name in ("riemb.io", "riemb.text")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
