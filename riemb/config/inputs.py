"""From the `data` settings to documents and a tokenizer."""

import os
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from riemb.config.custom import imported
from riemb.config.settings import DataSettings, InputSettings, ReadingSettings
from riemb.datasets.corpora import named_source
from riemb.errors import InputError
from riemb.io.lines import as_path, plain_name, read_lines
from riemb.text.documents import FileOptions, file_source
from riemb.text.fields import IndexOptions
from riemb.text.given import memory_source
from riemb.text.source import Source, quiet
from riemb.text.tokenizer import BUILT_IN, Splitter, Tokenizer

Data = TypeVar("Data", bound=InputSettings)

_SAMPLE_DOCUMENTS = 50
_LABEL_KEYS = ("label_separator", "missing_label", "exact_labels", "beir")
_LAYOUT_KEYS = ("text_column", "separator", "header", "quoted", "quote", "sheet")


def find_source(data: InputSettings, kind: type[FileOptions] = FileOptions) -> Source:
    if data.path is not None:
        return file_source(as_path(data.path), kind(**vars(file_options(data))))
    given = changed_keys(data).keys() - {"exact_labels", "beir", "include"}
    if given:
        raise InputError(f"data.{min(given)} is for a file in data.path, not for data={data.name}")
    return replace(named_source(data.name), exact_labels=data.exact_labels)


def changed_keys(data: ReadingSettings) -> dict[str, Any]:
    """The keys for reading a file that are not at their defaults."""
    own = vars(file_options(data))
    return {key: own[key] for key, default in vars(FileOptions()).items() if own[key] != default}


def file_options(data: ReadingSettings) -> FileOptions:
    return FileOptions(**{name: getattr(data, name) for name in vars(FileOptions())})


def given_source(
    texts: Any, labels: Any, splits: Any, ids: Any, data: InputSettings
) -> Source | None:
    """The source of texts that a program holds. A path gives None, and goes into `data`."""
    if isinstance(texts, Source):
        return texts
    if texts is None or isinstance(texts, str | os.PathLike):
        if any(column is not None for column in (labels, splits, ids)):
            raise InputError("labels, splits and ids go with a list of texts; a file has columns")
        data.path = None if texts is None else os.fspath(texts)
        return None
    return memory_source(texts, labels, splits, ids, file_options(data))


def document_source(texts: Any, data: InputSettings, **columns: Any) -> Source:
    """For an index: the path that `data` has too, or texts with their `columns`."""
    if not isinstance(texts, str | os.PathLike):
        return memory_source(texts, options=IndexOptions(), **columns)
    if any(column is not None for column in columns.values()):
        raise InputError(
            "labels, splits, ids and fields go with a list of texts; a file has columns"
        )
    return find_source(data, IndexOptions)


def input_settings(texts: Any, reading: dict[str, Any]) -> InputSettings:
    """For a path, a program's texts or None, with the last parts of some `data.` keys."""
    if unknown := reading.keys() - vars(FileOptions()).keys():
        raise InputError(
            f"unknown key {min(unknown)!r}; there are {', '.join(vars(FileOptions()))}"
        )
    keys: dict[str, Any] = {
        key: ",".join(value) if isinstance(value, list | tuple) else value
        for key, value in reading.items()
    }
    if isinstance(texts, str | os.PathLike):
        return InputSettings(path=os.fspath(texts), **keys)
    return InputSettings(name="" if texts is None else "texts", **keys)


def find_tokenizer(data: DataSettings, own: Splitter | None = None) -> Tokenizer:
    kind = "words" if data.tokenizer == "auto" else data.tokenizer
    lowercase = (
        kind in BUILT_IN and kind != "whitespace" if data.lowercase is None else data.lowercase
    )
    split = own or imported("data.tokenizer", kind)
    stemmer = None if data.stemmer == "none" else data.stemmer
    return Tokenizer(kind, lowercase, split, stemmer, data.casing, data.fold_spellings)


def read_like(data: Data, trained: InputSettings) -> Data:
    """`data`, with the keys that a run was read with, where they are unset and fit the new file."""
    if data.path is None or not (keys := changed_keys(trained)):
        return data
    unset = keys.keys() - changed_keys(data).keys()

    def with_keys(data: Data, *names: str) -> Data:
        return replace(data, **{name: keys[name] for name in unset.intersection(names)})

    path, data = as_path(data.path), with_keys(data, *_LABEL_KEYS)
    if "encoding" in unset and path.is_file() and not _decodes(path):
        data = with_keys(data, "encoding")
    # A column's number or a separator says nothing of another kind of file.
    if plain_name(path).suffix.lower() != plain_name(Path(trained.path or "")).suffix.lower():
        unset = {key for key in unset if key.endswith("_column") and not keys[key][:1].isdecimal()}
    tries = [("text", _LAYOUT_KEYS), ("text", _LAYOUT_KEYS[:1])]
    for field, names in [*tries, *((f, (f"{f}_column",)) for f in ("label", "id", "split"))]:
        if (tried := with_keys(data, *names)) != data and _has(tried, field):
            data = tried
    return data


def _decodes(path: Path) -> bool:
    try:
        return all(read_lines(path))
    except InputError:
        return False


def _has(data: InputSettings, field: str) -> bool:
    """Whether the first documents can be read so, and have this field unless it is turned off."""
    try:
        with quiet():
            documents = list(islice(find_source(data).read(), _SAMPLE_DOCUMENTS))
    except InputError:
        return False
    is_off = getattr(data, f"{field}_column") == "none"
    return is_off or any(getattr(document, field) for document in documents)
