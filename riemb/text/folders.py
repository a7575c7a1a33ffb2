"""Reads a folder: of files that are one document each, or of shards that hold many."""

import logging
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from riemb.errors import InputError
from riemb.io.lines import plain_name, read_lines
from riemb.io.workbooks import is_workbook
from riemb.text.fields import FileOptions
from riemb.text.folder_files import text_files
from riemb.text.formats import SUFFIXES, Reader, find_format, open_documents
from riemb.text.labels import SingleClass
from riemb.text.source import Document, Source, content_key, quiet

logger = logging.getLogger(__name__)

_SPLIT = re.compile(
    r"(?:^|[-_. ])(train|test|dev|val|valid|validation)(?:ing)?(?:$|[-_. ]?\d|[-_. ]set)", re.I
)
_UNLABELLED = {"unsup", "unlabeled", "unlabelled"}
# What stands beside a data set's shards.
_BESIDE_SHARDS = re.compile(r"(readme|licen[cs]e|_success|dataset_infos?|state)(\.\w+)?", re.I)
_SAMPLE_FILES = 20
_SUSPECT_BYTES = 5_000_000


def folder_source(folder: Path, options: FileOptions) -> Source:
    files = text_files(folder, options)
    paths = sorted(files.paths, key=lambda path: _parts(path, folder))
    shards = [path for path in paths if not _BESIDE_SHARDS.fullmatch(path.name)]
    are_shards = bool(shards) and _are_shards(folder, shards, options)
    if not are_shards and (tables := [path for path in paths if _is_binary_table(path)]):
        logger.info("%s: skipped %d not text (such as %s)", folder, len(tables), tables[0].name)
        paths = [path for path in paths if not _is_binary_table(path)]
    paths = shards if are_shards else paths
    names = [_parts(path, folder) for path in paths]
    logger.info(
        "%s: %s files, each %s",
        folder,
        f"{len(paths):,}",
        "a shard" if are_shards else "one document",
    )
    # A shard's format is settled, and logged, when it is first read.
    reader_of = cache(lambda path: open_documents(path, options))

    def read() -> Iterator[Document]:
        if are_shards:
            return _read_shards(map(reader_of, paths), names, options)
        return _read_files(paths, names, options)

    def listed(found: list[Path]) -> tuple[str, ...]:
        return tuple("/".join(_parts(path, folder)) for path in found)

    return Source(
        name=folder.resolve().name,
        origin=str(folder),
        read=read,
        key=lambda: content_key(paths, names, options),
        excluded=listed(files.excluded),
        unreachable=listed(files.unreachable),
    )


def _are_shards(folder: Path, paths: list[Path], options: FileOptions) -> bool:
    if options.format != "auto" or options.given:
        return options.format != "files"
    by_suffix = [path for path in paths if plain_name(path).suffix.lower() in SUFFIXES]
    sample = paths[:: -(-len(paths) // _SAMPLE_FILES)]
    found = [path for path in sample if path in by_suffix or find_format(path, options) != "lines"]
    if 2 * len(found) >= len(sample) and (
        len(by_suffix) != 1 or len(paths) == 1 or _holds_texts(by_suffix[0], options)
    ):
        return True
    if holding := next((p for p in by_suffix[:_SAMPLE_FILES] if _holds_texts(p, options)), None):
        raise InputError(
            f"{folder} holds plain files, and also {holding.name} with many documents. Choose "
            "data.format=files for one document to a file, or data.format=shards to read each file "
            "as it would be read alone"
        )
    if sum(path.stat().st_size for path in sample) > _SUSPECT_BYTES * len(sample):
        raise InputError(
            f"the files of {folder} are large for one document each. Set data.format=lines to read "
            "each of their lines as a document, or data.format=files to read each file as one"
        )
    return False


def _is_binary_table(path: Path) -> bool:
    return is_workbook(path) or plain_name(path).suffix.lower() == ".parquet"


def _holds_texts(path: Path, options: FileOptions) -> bool:
    try:
        with quiet():
            return next(open_documents(path, options).read(), None) is not None
    except InputError:
        return False


def _read_shards(
    readers: Iterable[Reader], names: list[tuple[str, ...]], options: FileOptions
) -> Iterator[Document]:
    """A split that the rows lack comes from the names, as in train/part-0.jsonl or test.csv."""
    splits = [
        next(filter(None, (_split_of(part.split(".")[0]) for part in name)), None) for name in names
    ]
    has_splits = "train" in [split and split.casefold() for split in splits]
    for reader, name, split in zip(readers, names, splits, strict=True):
        for document in reader.read():
            if options.keeps_fields:
                fields = {"path": "/".join(name)} | (document.fields or {})
                document = document._replace(fields=fields)
            yield document._replace(split=document.split or split) if has_splits else document


def _read_files(
    paths: list[Path], names: list[tuple[str, ...]], options: FileOptions
) -> Iterator[Document]:
    """The subfolder is the label, below one for the split if there are such."""
    tops = {name[0]: _split_of(name[0]) for name in names if len(name) > 1}
    splits = {split.casefold() for split in tops.values() if split}
    # A class may be called "train" too, but then it has neither a test nor classes of its own.
    has_classes = any(len(name) > 2 and tops[name[0]] for name in names)
    others = {top.casefold() for top, split in tops.items() if not split} - _UNLABELLED
    has_splits = "train" in splits and (not others or (has_classes and len(splits) > 1))
    for path, name in zip(paths, names, strict=True):
        above = list(name[:-1])
        split = (tops[above[0]] or above[0]) if has_splits and above else None
        label = next(iter(above[split is not None :]), None)
        is_unlabelled = label is not None and label.casefold() in _UNLABELLED
        text = "".join(read_lines(path, options.encoding))
        missing = is_unlabelled or label == options.missing_label
        fields = {"path": "/".join(name)} if options.keeps_fields else None
        label = None if missing or label is None else SingleClass(label)
        yield Document(text, label, split, "/".join(name), fields)


def _split_of(name: str) -> str | None:
    found = _SPLIT.search(name)
    return found[1] if found else None


def _parts(path: Path, folder: Path) -> tuple[str, ...]:
    """The same on every system: macOS decomposes accents, and a name need not be UTF-8."""
    parts = path.relative_to(folder).parts
    names = (os.fsencode(part).decode(errors="backslashreplace") for part in parts)
    return tuple(unicodedata.normalize("NFC", name) for name in names)
