"""Reads the lines of a text file, whatever its compression, encoding and line endings."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from riemb.errors import InputError, MissingFileError

_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive or a spreadsheet",
    b"PAR1\x15": "a Parquet file",
    b"%PDF-": "a PDF file",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
}
_COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz")
UNDECODED = re.compile("[\udc80-\udcff]")


def check_file(path: Path) -> None:
    if not path.exists():
        raise MissingFileError(f"{path} does not exist")
    if not path.is_file():
        kind = "a folder" if path.is_dir() else "a pipe or device, which can be read only once"
        raise InputError(f"{path} is {kind}; give a file")


def plain_name(path: Path) -> Path:
    """The file's name without its compression suffix."""
    return Path(path.stem if path.suffix.lower() in _COMPRESSED_SUFFIXES else path.name)


def as_path(path: str | os.PathLike[str]) -> Path:
    return Path(path).expanduser()


def find_plain(path: Path) -> Path | None:
    """The file of this name, compressed or not."""
    found = (path.with_name(path.name + suffix) for suffix in (".xz", "", ".gz", ".bz2"))
    return next((file for file in found if file.is_file()), None)


@contextmanager
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    """The file's content, decompressed if it is gzip, bzip2 or xz, whatever its name."""
    check_file(path)
    with path.open("rb") as file:
        magic = file.read(10)
    opener = next((way for mark, way in _DECOMPRESSORS.items() if re.match(mark, magic)), open)
    try:
        with opener(path, "rb") as stream:
            yield stream
    except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"{path} is damaged or cut short: {error}") from None


def read_lines(path: Path, encoding: str | None = None, *, strict: bool = True) -> Iterator[str]:
    """Each line, ending in "\\n" except perhaps the last. Only LF, CRLF and CR end a line.

    Unless `strict`, a byte that cannot be decoded is passed on as a surrogate.
    """
    try:
        with open_bytes(path) as stream:
            encoding = _choose_encoding(path, stream.read(4096), encoding)
            stream.seek(0)
            # Escaping bad bytes, rather than stopping at them, tells which line they are on.
            with io.TextIOWrapper(stream, encoding, errors="surrogateescape") as text:
                for number, line in enumerate(text, 1):
                    if strict and not line.isascii() and (bad := UNDECODED.search(line)):
                        raise InputError(
                            f"{path}, line {number}: the byte {ord(bad[0]) - 0xDC00:#x} is not "
                            f"valid {encoding}; name the file's encoding, for example "
                            "data.encoding=cp1252"
                        )
                    yield line
    except UnicodeError as error:
        raise InputError(f"{path} is not valid {encoding} ({error}); set data.encoding") from None


def _choose_encoding(path: Path, start: bytes, asked: str | None) -> str:
    for mark, kind in _OTHER_FORMATS.items():
        if start.startswith(mark):
            raise InputError(f"{path} is {kind}; riemb reads text, plain or as .gz, .bz2 or .xz")
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if start.startswith(mark):
            return encoding
    if asked is not None:
        try:
            "".encode(asked)
        except LookupError:
            raise InputError(f"data.encoding={asked} is not a known text encoding") from None
        return asked
    if start.count(0) > len(start) // 20:
        raise InputError(
            f"{path} is not UTF-8 text: it is full of zero bytes. If it is UTF-16, set "
            "data.encoding=utf-16-le or utf-16-be"
        )
    return "utf-8"
