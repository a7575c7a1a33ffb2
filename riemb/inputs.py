"""From the `data` settings to documents and a tokenizer."""

import pkgutil
from pathlib import Path

from riemb.settings import DataSettings, InputSettings
from riemb.text.datasets import named_source
from riemb.text.files import FileOptions, file_source
from riemb.text.source import Source
from riemb.text.tokenizer import BUILT_IN, Splitter, Tokenizer


def find_source(data: InputSettings) -> Source:
    if data.path is None:
        return named_source(data.name)
    options = FileOptions(**{name: getattr(data, name) for name in vars(FileOptions())})
    return file_source(Path(data.path).expanduser(), options)


def find_tokenizer(data: DataSettings, own: Splitter | None = None) -> Tokenizer:
    tokenizer = Tokenizer(data.tokenizer, bool(data.lowercase), own)
    if own is not None or data.tokenizer in BUILT_IN:
        return tokenizer
    return Tokenizer(data.tokenizer, tokenizer.lowercase, import_splitter(data.tokenizer))


def import_splitter(path: str) -> Splitter:
    """The function at an import path that the user gave. Never call this on a path from a file."""
    try:
        found = pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise ValueError(f"cannot import the tokenizer {path}: {error}") from None
    if not callable(found):
        raise ValueError(f"the tokenizer {path} is not a function")
    return found
