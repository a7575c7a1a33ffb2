"""Reads a folder of text files: each file is a document, and its subfolder is its label."""

import logging
import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from riemb.errors import InputError
from riemb.io.lines import read_lines
from riemb.text.source import Document, Source, content_key

logger = logging.getLogger(__name__)

_SPLITS = {"train", "test", "dev", "val", "valid", "validation"}
# What file managers and archivers leave behind.
_LITTER = {"thumbs.db", "desktop.ini", "__macosx"}


def folder_source(folder: Path, encoding: str | None) -> Source:
    paths = sorted(_walk(folder, {folder.resolve()}), key=lambda path: _parts(path, folder))
    if not paths:
        raise InputError(f"the folder {folder} holds no files")
    names = [_parts(path, folder) for path in paths]
    tops = {name[0].casefold() for name in names if len(name) > 1}
    has_splits = "train" in tops and tops <= _SPLITS

    def read() -> Iterator[Document]:
        for path, name in zip(paths, names, strict=True):
            above = list(name[:-1])
            split = above.pop(0) if has_splits and above else None
            text = "".join(read_lines(path, encoding))
            yield Document(text, above[0] if above else None, split, "/".join(name))

    return Source(
        folder.resolve().name, str(folder), read, lambda: content_key(paths, names, encoding)
    )


def _parts(path: Path, folder: Path) -> tuple[str, ...]:
    """The same on every system: macOS decomposes accents, and a name need not be UTF-8."""
    names = (
        os.fsencode(part).decode(errors="backslashreplace")
        for part in path.relative_to(folder).parts
    )
    return tuple(unicodedata.normalize("NFC", name) for name in names)


def _walk(folder: Path, above: set[Path]) -> Iterator[Path]:
    for path in folder.iterdir():
        if path.name.startswith(".") or path.name.casefold() in _LITTER:
            logger.info("Passing over %s", path)
        elif not path.is_dir():
            yield path
        elif path.resolve() not in above:  # a link back up would never end
            yield from _walk(path, above | {path.resolve()})
