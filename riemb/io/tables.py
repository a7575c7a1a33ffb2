"""Splits delimited text into rows of cells.

Tab-separated text often has no quoting, and its cells may start with a stray quotation mark
that a CSV parser would pair with one many rows later. So there, quotes may hide tabs and line
breaks only if the file cannot be read one row to a line, or shows a CSV writer's escapes.
"""

import csv
import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain, islice

from riemb.errors import InputError

_WHOLLY_QUOTED = re.compile(r'"((?:[^"]++|"")*+)"')
_LARGEST_CELL = 2**31 - 1


def split_header(line: str, delimiter: str) -> list[str]:
    """The names on one line, without quotes or surrounding blanks."""
    return [_unquote(cell.strip()).strip() for cell in line.rstrip("\n").split(delimiter)]


def read_rows(
    read: Callable[[], Iterator[str]], skip: int, delimiter: str, width: int, origin: str
) -> Iterator[tuple[int, list[str]]]:
    """The line number and `width` cells of each row after `skip` lines; empty rows are skipped."""

    def body() -> Iterator[tuple[int, str]]:
        return islice(enumerate(read(), 1), skip, None)

    @cache
    def uses_quotes() -> bool:
        if delimiter != "\t":
            return True
        rows = (line.split(delimiter) for _, line in body() if line.strip())
        escapes = False
        for cells in rows:
            if len(cells) != width:
                return True
            escapes = escapes or any(_opens_quote(cell) and '""' in cell for cell in cells)
        return (escapes or width == 1) and _parses_as_quoted((line for _, line in body()), width)

    if csv.field_size_limit() < _LARGEST_CELL:
        csv.field_size_limit(_LARGEST_CELL)
    lines = body()
    for number, line in lines:
        if not line.strip(f"{delimiter} \t\n"):
            continue
        cells = line.rstrip("\n").split(delimiter)
        unpaired = any(_opens_quote(cell) for cell in cells)
        if unpaired and (len(cells) != width or uses_quotes()):
            rest = chain([line], (text for _, text in lines))
            try:
                cells = next(
                    csv.reader(rest, delimiter=delimiter, strict=True, skipinitialspace=True)
                )
            except csv.Error as error:
                raise InputError(
                    f"{origin}, line {number}: a quoted cell is not closed properly ({error}). "
                    f"If the file has no quoting, some line does not have {width} cells"
                ) from None
        else:
            cells = [_unquote(cell) for cell in cells]
        if len(cells) < width or any(cell.strip() for cell in cells[width:]):
            raise InputError(
                f"{origin}, line {number}: {len(cells)} cells where the header has {width}; a "
                f"cell that holds {delimiter!r} or a line break must be in double quotes"
            )
        if any(cells) or width == 1:
            yield number, cells[:width]


def _opens_quote(cell: str) -> bool:
    cell = cell.lstrip(" ")
    return cell.startswith('"') and not _WHOLLY_QUOTED.fullmatch(cell)


def _unquote(cell: str) -> str:
    quoted = _WHOLLY_QUOTED.fullmatch(cell.lstrip(" "))
    return quoted[1].replace('""', '"') if quoted else cell


def _parses_as_quoted(lines: Iterator[str], width: int) -> bool:
    try:
        return all(len(row) in (0, width) for row in csv.reader(lines, "excel-tab", strict=True))
    except csv.Error:
        return False
