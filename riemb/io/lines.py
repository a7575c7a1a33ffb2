"""Reads the lines of a text file, whatever its compression, encoding and line endings."""

import io
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from xopen import xopen

from riemb.errors import InputError, MissingFileError, UserError

# These signatures serve only to word a refusal.
_OTHER_FORMATS = {
    rb"PK\x03\x04": "a zip archive; unpack it, or give it its suffix, such as .xlsx or .docx",
    rb".{257}ustar[\0 ]": "a tar archive; unpack it, and give its folder",
    rb"PAR1\x15": "a Parquet file",
    rb"%PDF-": "a PDF file; end its name in .pdf",
    rb"(?:.{0,15}?\0\0\0\0){4}": "binary, and not text",
}
_COMPRESSED_SUFFIXES = (".xz", ".gz", ".bz2", ".zst")
# text8 is one line of 100 million characters, and fil9 one of 713 million.
LONGEST_LINE = 1_000_000_000
# One rare character makes a whole string take four bytes for each, so pieces of a line are short.
_PIECE_CHARACTERS = 1 << 13
UNDECODED = re.compile("[\udc80-\udcff]")


class EncodingError(InputError):
    def __init__(self, problem: str, advice: str = "") -> None:
        super().__init__(f"{problem}; {advice}" if advice else problem)
        self.problem = problem


def as_path(path: str | os.PathLike[str]) -> Path:
    return Path(path).expanduser()


def check_file(path: Path) -> None:
    if not path.exists():
        raise MissingFileError(f"{path} does not exist")
    if not path.is_file():
        kind = "a folder" if path.is_dir() else "a pipe or device, which can be read only once"
        raise InputError(f"{path} is {kind}; give a file")


def plain_name(path: Path) -> Path:
    """The file's name without its compression suffix."""
    return Path(path.stem if path.suffix.lower() in _COMPRESSED_SUFFIXES else path.name)


def find_plain(path: Path) -> Path | None:
    """The file of this name, compressed or not."""
    found = (path.with_name(path.name + suffix) for suffix in ("", *_COMPRESSED_SUFFIXES))
    return next((file for file in found if file.is_file()), None)


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """The file's content, decompressed."""
    check_file(path)
    # A file that is opened by number has no name, so xopen goes by its content alone.
    with open(os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0)), "rb") as file:  # noqa: PTH123
        try:
            with xopen(file, "rb", threads=0) as stream:
                yield stream
        except (UserError, UnicodeError, MemoryError):
            raise
        except Exception as error:  # each decompressor has errors of its own
            raise InputError(f"{path} is damaged or cut short: {error}") from error


def read_lines(
    path: Path, encoding: str | None = None, *, strict: bool = True, has_key: bool = True
) -> Iterator[str]:
    """Each line, ending in "\\n" except perhaps the last. Only LF, CRLF and CR end a line.

    Unless `strict`, a byte that cannot be decoded is passed on as a surrogate. `has_key` says
    whether `data.encoding` applies to this file.
    """
    advice = "save it as UTF-8"
    if has_key:
        advice += ", or name its encoding, as in data.encoding=cp1252"
    try:
        with open_bytes(path) as stream:
            encoding = _choose_encoding(path, stream.read(512), encoding)
            stream.seek(0)
            # Escaping bad bytes, rather than stopping at them, tells which line they are on.
            with io.TextIOWrapper(stream, encoding, errors="surrogateescape") as text:
                for number, line in enumerate(
                    iter(lambda: text.readline(_PIECE_CHARACTERS), ""), 1
                ):
                    if len(line) == _PIECE_CHARACTERS:
                        line = _whole_line(line, text, f"{path}, line {number}")
                    if strict and not line.isascii() and (bad := UNDECODED.search(line)):
                        byte = f"the byte {ord(bad[0]) - 0xDC00:#x}"
                        raise EncodingError(
                            f"{path}, line {number}: {byte} is not valid {encoding}", advice
                        )
                    yield line
    except UnicodeError as error:
        raise EncodingError(f"{path} is not valid {encoding} ({error})", advice) from None


def _whole_line(start: str, text: IO[str], place: str) -> str:
    pieces, size = [start], len(start)
    while not pieces[-1].endswith("\n") and (piece := text.readline(_PIECE_CHARACTERS)):
        pieces.append(piece)
        if (size := size + len(piece)) > LONGEST_LINE:
            raise InputError(
                f"{place}: a line may have at most {LONGEST_LINE:,} characters; break it into lines"
            )
    return "".join(pieces)


def is_text(path: Path, encoding: str | None) -> bool:
    """Whether the file starts as text does, though perhaps in another encoding."""
    with open_bytes(path) as stream:
        start = stream.read(4096)
    if any(re.match(mark, start, re.DOTALL) for mark in _OTHER_FORMATS):
        return False
    text = start.decode(_choose_encoding(path, start, encoding), "replace")
    unreadable = len(re.findall("[\0-\x08\x0e-\x1a\x1c-\x1f]", text))
    return unreadable <= len(text) / 50


def _choose_encoding(path: Path, start: bytes, asked: str | None) -> str:
    for mark, kind in _OTHER_FORMATS.items():
        if re.match(mark, start, re.DOTALL):
            raise InputError(f"{path} is {kind}")
    found = json.detect_encoding(start)
    # A byte order mark outranks the encoding that was asked for.
    if asked is None or found in ("utf-8-sig", "utf-16", "utf-32"):
        return found
    try:
        "".encode(asked)
    except LookupError:
        raise InputError(f"data.encoding={asked} is not a known text encoding") from None
    return asked
