"""From the `data` settings to documents and a tokenizer, and from a run back to its texts."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from riemb.datasets.corpora import named_source
from riemb.errors import InputError
from riemb.runs.own_parts import imported
from riemb.runs.run_files import Run
from riemb.runs.settings import DataSettings, InputSettings, from_stored
from riemb.text.documents import FileOptions, file_source
from riemb.text.given import memory_source
from riemb.text.source import Source
from riemb.text.tokenizer import Splitter, Tokenizer


def find_source(data: InputSettings) -> Source:
    if data.path is None:
        return named_source(data.name)
    return file_source(Path(data.path).expanduser(), _file_options(data))


def _file_options(data: InputSettings) -> FileOptions:
    return FileOptions(**{name: getattr(data, name) for name in vars(FileOptions())})


def given_source(
    texts: Any, labels: Any, splits: Any, ids: Any, data: InputSettings
) -> Source | None:
    """The source of texts that a program holds. A path gives None, and goes into `data`."""
    if texts is None or isinstance(texts, str | os.PathLike):
        if any(column is not None for column in (labels, splits, ids)):
            raise InputError("labels, splits and ids go with a list of texts; a file has columns")
        data.path = None if texts is None else os.fspath(texts)
        return None
    return memory_source(texts, labels, splits, ids, _file_options(data))


def find_tokenizer(data: DataSettings, own: Splitter | None = None) -> Tokenizer:
    lowercase = data.tokenizer == "words" if data.lowercase is None else data.lowercase
    split = own or imported("data.tokenizer", data.tokenizer)
    return Tokenizer(data.tokenizer, lowercase, split, data.stemmer, data.casing)


def stored_input(data: dict[str, Any]) -> InputSettings:
    """A run's `data` settings, with a path that works from any folder while the file stays put."""
    found_at = data.get("found_at")
    is_there = found_at and Path(found_at).exists()
    return from_stored(data | ({"path": found_at} if is_there else {}), InputSettings)


def with_full_path(data: InputSettings) -> dict[str, Any]:
    """The `data` settings as a run stores them."""
    return asdict(data) | {"found_at": data.path and str(Path(data.path).expanduser().resolve())}


def stored_texts(run: Run, purpose: str) -> Iterator[str | Sequence[str]]:
    """The texts of a run's documents, read again from where they lay. A change is refused."""
    places: Iterable[dict[str, Any]] = [
        run.settings.get("data", {}),
        *run.settings.get("added", []),
    ]
    lengths = iter(run.document_lengths.tolist())
    for data in map(stored_input, places):
        if data.path is None and data.name == "texts":
            raise InputError(
                f"{purpose} the texts, which are not stored; give them as a file, or train with "
                "baselines=True"
            )
        source = find_source(data)
        changed = InputError(f"{purpose} the model's own texts, and {source.origin} has changed")
        for document in source.read():
            length = next(lengths, None)
            if length is not None and "documents" not in run.tables:
                yield document.text  # a run of words alone keeps only the number of its texts
                continue
            tokens = run.tokenizer.tokens_of(document.text, run.vocabulary)
            if sum(run.find_token(token) is not None for token in tokens) != length:
                raise changed
            yield document.text
    if next(lengths, None) is not None:
        raise changed
