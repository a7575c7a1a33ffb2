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
from typing import Any, NamedTuple

from riemb.errors import InputError

logger = logging.getLogger(__name__)

_WHOLLY_QUOTED = {q: re.compile(f"{q}((?:[^{q}]++|{q}{q})*+){q}") for q in "\"'"}
# The limit for a cell in quotes, which may run over many lines.
LONGEST_CELL = 250_000_000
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


def split_line(line: str, separator: str, quote: str = '"') -> list[str]:
    """The cells of a line in which no quotes hide a separator. Any run of blanks is one blank."""
    cells = line.split() if separator == " " else line.rstrip("\n").split(separator)
    return [unquote(cell, quote) for cell in cells] if quote in line else cells


def read_rows(
    body: Callable[[], Iterator[tuple[int, str]]],
    delimiter: str,
    quote: str,
    width: int,
    quoted: bool | None,
    origin: str,
    has_keys: bool,
) -> Iterator[Row]:
    """The rows of `width` cells in the numbered lines that `body` gives, without empty ones."""

    def parsed(lines: Iterator[tuple[int, str]]) -> Iterator[list[str]]:
        size = first = 0

        def counted() -> Iterator[str]:
            nonlocal size, first
            for number, line in lines:
                first, size = first if size else number, size + len(line)
                if size > LONGEST_CELL:
                    raise InputError(
                        f"{origin}, line {first}: a row with a quoted cell may have at most "
                        f"{LONGEST_CELL:,} characters; is the quote never closed?"
                    )
                yield line

        options: Any = {"delimiter": delimiter, "quotechar": quote, "skipinitialspace": True}
        for cells in csv.reader(counted(), strict=True, **options):
            size = 0
            yield cells

    @cache
    def uses_quotes() -> bool:
        if delimiter != "\t":
            return True
        rows = (line.split(delimiter) for _, line in body() if line.strip())
        escapes = False
        for cells in rows:
            if len(cells) != width:
                return True
            whole = [bool(_WHOLLY_QUOTED[quote].fullmatch(cell.rstrip("\n"))) for cell in cells]
            broken = (cell for cell, is_whole in zip(cells, whole, strict=True) if not is_whole)
            escapes = escapes or (width > 1 and all(whole)) or any(2 * quote in c for c in broken)
        try:
            parses = all(len(cells) in (0, width) for cells in parsed(body()))
        except (csv.Error, InputError):
            return False
        # If each line is a whole row and no quote is escaped, two stray quotes are far likelier
        # than a cell that holds both a line break and just the right number of tabs.
        if parses and not (escapes or width == 1):
            logger.warning(
                "%s has quotes that could join its lines, and is read one row to a line%s",
                origin,
                "; data.quoted=true joins them" if has_keys else "",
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
        has_quotes = quote in line and quoted is not False
        unpaired = has_quotes and any(_opens_quote(cell, quote) for cell in cells)
        if unpaired and (quoted or len(cells) != width or uses_quotes()):
            try:
                cells = next(parsed(chain([(number, line)], lines)))
            except csv.Error as error:
                raise InputError(
                    f"{origin}, line {number}: a quoted cell is not closed properly ({error}). "
                    f"If the file has no quoting, some line does not have {width} cells"
                ) from None
        elif delimiter == " " or has_quotes:
            cells = split_line(line, delimiter, quote)
        if len(cells) < width or any(cell.strip() for cell in cells[width:]):
            is_single = quote == '"' and any(_opens_quote(cell, "'") for cell in cells)
            raise InputError(
                f"{origin}, line {number}: {len(cells)} cells where the table has {width}; a "
                f"cell that holds {delimiter!r} or a line break must be in quotes"
                + (". For single quotes, set data.quote=single" if is_single and has_keys else "")
            )
        if any(cells) or width == 1:
            yield Row(number, cells[:width])


def is_quoted(text: str, column: int, separator: str, quote: str) -> bool:
    """Whether a cell is in quotes, in the text of its row."""
    cell = rf" *+(?>{_WHOLLY_QUOTED[quote].pattern}|[^{re.escape(separator)}]*+)"
    return bool(re.match(rf"(?:{cell}{re.escape(separator)}){{{column}}} *{quote}", text))


def _opens_quote(cell: str, quote: str) -> bool:
    cell = cell.lstrip(" ")
    return cell.startswith(quote) and not _WHOLLY_QUOTED[quote].fullmatch(cell)


def unquote(cell: str, quote: str) -> str:
    quoted = _WHOLLY_QUOTED[quote].fullmatch(cell.lstrip(" "))
    return quoted[1].replace(2 * quote, quote) if quoted else cell
