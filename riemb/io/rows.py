"""Splits delimited text into rows of cells.

Tab-separated text often has no quoting, and its cells may start with a stray quotation mark
that a CSV parser would pair with one many rows later. So there, quotes may hide tabs and line
breaks only if the file cannot be read one row to a line, or shows a CSV writer's escapes.
"""

import csv
import logging
import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain
from typing import NamedTuple

from riemb.errors import InputError

logger = logging.getLogger(__name__)

_WHOLLY_QUOTED = re.compile(r'"((?:[^"]++|"")*+)"')
# The csv module refuses a cell of more than 128 kB unless it is told otherwise.
csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def last_line(self) -> int:
        return self.line + sum(cell.count("\n") for cell in self.cells)

    def cell(self, column: int) -> str:
        """Without blanks around it, and empty where the row is too short."""
        return self.cells[column].strip() if column < len(self.cells) else ""


def split_line(line: str, separator: str) -> list[str]:
    """The cells of a line in which no quotes hide a separator. Any run of blanks is one blank."""
    cells = line.split() if separator == " " else line.rstrip("\n").split(separator)
    return list(map(_unquote, cells)) if '"' in line else cells


def read_rows(
    body: Callable[[], Iterator[tuple[int, str]]],
    delimiter: str,
    width: int,
    quoted: bool | None,
    origin: str,
) -> Iterator[Row]:
    """The rows of `width` cells in the numbered lines that `body` gives, without empty ones."""

    @cache
    def uses_quotes() -> bool:
        if delimiter != "\t":
            return True
        rows = (line.split(delimiter) for _, line in body() if line.strip())
        escapes = False
        for cells in rows:
            if len(cells) != width:
                return True
            whole = [bool(_WHOLLY_QUOTED.fullmatch(cell.rstrip("\n"))) for cell in cells]
            broken = (cell for cell, is_whole in zip(cells, whole, strict=True) if not is_whole)
            escapes = escapes or (width > 1 and all(whole)) or any('""' in cell for cell in broken)
        parses = _parses_as_quoted((line for _, line in body()), width)
        if parses and not (escapes or width == 1):
            logger.warning(
                "%s has quotes that could join its lines, and is read one row to a line; "
                "data.quoted=true joins them, and data.quoted=false hides this",
                origin,
            )
        return parses and (escapes or width == 1)

    lines = body()
    for number, line in lines:
        # A table that was copied from a page of Markdown ends with its fence.
        if not line.strip(f"{delimiter} \t\n") or (
            width > 1 and len(line) < 5 and line.strip() == "```"
        ):
            continue
        cells = line.rstrip("\n").split(delimiter)
        unpaired = '"' in line and quoted is not False and any(map(_opens_quote, cells))
        if unpaired and (quoted or len(cells) != width or uses_quotes()):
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
        elif delimiter == " " or ('"' in line and quoted is not False):
            cells = split_line(line, delimiter)
        if len(cells) < width or any(cell.strip() for cell in cells[width:]):
            raise InputError(
                f"{origin}, line {number}: {len(cells)} cells where the table has {width}; a "
                f"cell that holds {delimiter!r} or a line break must be in double quotes"
            )
        if any(cells) or width == 1:
            yield Row(number, cells[:width])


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
