"""Reads a folder: of files that are one document each, or of shards that hold many."""

import logging
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from riemb.errors import InputError, MissingLibraryError
from riemb.io.lines import EncodingError, plain_name
from riemb.io.record_files import format_by_suffix, installed_libraries, read_whole
from riemb.io.workbooks import is_workbook
from riemb.text.fields import FileOptions
from riemb.text.folder_files import text_files
from riemb.text.formats import SUFFIXES, UNREAD, Reader, find_format, open_documents
from riemb.text.labels import SingleClass
from riemb.text.source import Document, Source, content_key, quiet

logger = logging.getLogger(__name__)

_SPLIT = re.compile(
    r"(?:^|[-_. ])(train|test|dev|val|valid|validation)(?:ing)?(?:$|[-_. ]?\d|[-_. ]set)", re.I
)
_UNLABELLED = {"unsup", "unlabeled", "unlabelled"}
# What stands beside a data set's shards.
_BESIDE_SHARDS = re.compile(r"(readme|licen[cs]e|_success|dataset_infos?|state)(\.\w+)?", re.I)
_ONE_DOCUMENT = {"lines", "document", "subtitles", *UNREAD}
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

    def listed(found: list[Path]) -> tuple[str, ...]:
        return tuple("/".join(_parts(path, folder)) for path in found)

    whole_files = _WholeFiles(options.encoding, set(listed(files.unreachable)))

    def read() -> Iterator[Document]:
        try:
            if are_shards:
                yield from _read_shards(map(reader_of, paths), names, options)
            else:
                yield from _read_files(whole_files, paths, names, options)
        except EncodingError as error:
            raise InputError(
                f"{error.problem}; save that file as UTF-8, or leave it out with data.exclude. "
                "data.encoding is for a folder whose files all have another encoding"
            ) from None

    return Source(
        name=folder.resolve().name,
        origin=str(folder),
        read=read,
        key=lambda: content_key(paths, names, options, installed_libraries()),
        excluded=listed(files.excluded),
        unreachable=whole_files.unreachable,
    )


def _are_shards(folder: Path, paths: list[Path], options: FileOptions) -> bool:
    if options.format != "auto" or options.given:
        return options.format != "files"
    by_suffix = [path for path in paths if plain_name(path).suffix.lower() in SUFFIXES]
    sample = paths[:: -(-len(paths) // _SAMPLE_FILES)]
    plain = [p for p in sample if p not in by_suffix and find_format(p, options) in _ONE_DOCUMENT]
    # Among tables, a plain file such as train/1.txt is a shard too.
    are_splits = all(_split_in(_parts(path, folder)) for path in plain)
    if are_splits and 2 * len(plain) <= len(sample):
        has_texts = any(_holds_texts(path, options) for path in sample)
        # Tables without a column of texts are refused as such. JSON without texts is a setting.
        if has_texts or any(path.suffix.lower() != ".json" for path in sample):
            return True
    if holding := next((p for p in by_suffix[:_SAMPLE_FILES] if _holds_texts(p, options)), None):
        raise InputError(
            f"{folder} holds plain files, and also {holding.name} with many documents. Choose "
            "data.format=files for one document to a file, or data.format=shards to read each file "
            "as it would be read alone"
        )
    sample = [path for path in sample if not format_by_suffix(path)]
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
    splits = list(map(_split_in, names))
    has_splits = "train" in [split and split.casefold() for split in splits]
    for reader, name, split in zip(readers, names, splits, strict=True):
        for document in reader.read():
            if options.keeps_fields:
                fields = {"path": "/".join(name)} | (document.fields or {})
                document = document._replace(fields=fields)
            yield document._replace(split=document.split or split) if has_splits else document


class _WholeFiles:
    """Reads files as one document each. A converted one is kept, since converting takes long."""

    def __init__(self, encoding: str | None, unreachable: set[str]) -> None:
        self._encoding, self.unreachable = encoding, unreachable
        self._converted: dict[Path, tuple[str, dict[str, Any]]] = {}
        self._unreported: list[MissingLibraryError] = []

    def read(self, path: Path, name: str) -> tuple[str, dict[str, Any]] | None:
        """Its text and fields, or None if it cannot be read."""
        if name in self.unreachable or path in self._converted:
            return self._converted.get(path)
        try:
            found = read_whole(path, self._encoding)
        except EncodingError:
            raise
        except MissingLibraryError as error:
            self._unreported.append(error)
        except InputError as error:
            logger.warning("%s. It is skipped", str(error).rstrip("."))
        else:
            if format_by_suffix(path):
                self._converted[path] = found
                if not found[0].strip():
                    logger.warning("%s has no text; a scan needs OCR first", path)
            return found
        self.unreachable.add(name)
        return None

    def report(self) -> None:
        if errors := self._unreported:
            logger.warning("Skipped %s files, because %s", f"{len(errors):,}", errors[0])
            self._unreported = []


def _read_files(
    files: _WholeFiles, paths: list[Path], names: list[tuple[str, ...]], options: FileOptions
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
        if (found := files.read(path, "/".join(name))) is None:
            continue
        text, own_fields = found
        missing = is_unlabelled or label == options.missing_label
        fields = own_fields | {"path": "/".join(name)} if options.keeps_fields else None
        label = None if missing or label is None else SingleClass(label)
        yield Document(text, label, split, "/".join(name), fields)
    files.report()


def _split_in(name: tuple[str, ...]) -> str | None:
    return next(filter(None, (_split_of(part.split(".")[0]) for part in name)), None)


def _split_of(name: str) -> str | None:
    found = _SPLIT.search(name)
    return found[1] if found else None


def _parts(path: Path, folder: Path) -> tuple[str, ...]:
    """The same on every system: macOS decomposes accents, and a name need not be UTF-8."""
    parts = path.relative_to(folder).parts
    names = (os.fsencode(part).decode(errors="backslashreplace") for part in parts)
    return tuple(unicodedata.normalize("NFC", name) for name in names)
