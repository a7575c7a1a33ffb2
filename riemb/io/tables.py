"""The one table reader. It settles a file's separator, header and columns from its first rows."""

import logging
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from riemb.errors import InputError
from riemb.io.headers import find_name, is_numeric, listed, merit, named_headers, starts_with_header
from riemb.io.lines import read_lines
from riemb.io.numbers import is_number
from riemb.io.readings import Reading, read_sample
from riemb.io.records import Record
from riemb.io.rows import Row, is_quoted, read_rows
from riemb.io.workbooks import is_workbook, sheet_lines, sheet_names

logger = logging.getLogger(__name__)

_SAMPLE_LINES, _SAMPLE_CHARACTERS = 200, 1 << 20
_SEPARATOR_NAMES = {"\t": "tabs", ",": "commas", ";": "semicolons", "|": "bars", " ": "blanks"}


class Dialect(NamedTuple):
    """What the user said of a file. None leaves the choice to the reader."""

    encoding: str | None = None
    separator: str | None = None
    header: bool | int | None = None  # a number is the header's line
    quoted: bool | None = None
    quote: str | None = None
    sheet: str | None = None  # of a workbook
    # Whether the `data` keys apply to this file. Then doubt is a reason to refuse.
    has_keys: bool = False


class Expected(NamedTuple):
    """What the caller knows of its kind of table."""

    separators: str  # the likeliest first
    least: int = 1  # columns
    needed: Collection[str] = ()  # the header has one of these names
    known: Collection[str] = ()  # other names that mark a header
    notes: tuple[str, ...] = ()  # what a line that is no row starts with


class MissingColumnError(InputError):
    def __init__(self, message: str, table: "Table | None" = None) -> None:
        super().__init__(message)
        self.table = table  # the best reading, as if it had no header


@dataclass(frozen=True)
class Table:
    path: Path
    separator: str
    quote: str
    names: list[str] | None
    width: int
    first: list[Row]  # the first rows below the header
    skipped: int  # the lines above them
    dialect: Dialect
    notes: tuple[str, ...]

    def rows(self) -> Iterator[Row]:
        def body() -> Iterator[tuple[int, str]]:
            return islice(_lines(self.path, self.dialect, self.notes), self.skipped, None)

        layout = self.separator, self.quote, self.width, self.dialect.quoted
        return read_rows(body, *layout, str(self.path), self.dialect.has_keys)

    def finder_of_bare_na(self, column: int | None) -> Callable[[Row], bool]:
        """A function that tells, of the rows in order, which have R's mark of a missing value.

        R puts every text in quotes, and writes NA without them.
        """
        if column is None or self.dialect.sheet:
            return lambda _: False
        is_quoted_cell = self._finder_of_quotes(column)
        texts = [row for row in self.first if row.cell(column) not in ("", "NA")]
        texts = [row for row in texts if not is_number(row.cell(column))]
        if not all(map(is_quoted_cell, texts or [Row(max(self.skipped, 1), [])])):
            return lambda _: False
        is_quoted_cell = self._finder_of_quotes(column)
        return lambda row: row.cell(column) == "NA" and not is_quoted_cell(row)

    def _finder_of_quotes(self, column: int) -> Callable[[Row], bool]:
        lines = _lines(self.path, self.dialect, self.notes)

        def is_quoted_cell(row: Row) -> bool:
            rest = (line for number, line in lines if number >= row.line)
            text = "".join(islice(rest, row.last_line - row.line + 1))
            return is_quoted(text, column, self.separator, self.quote)

        return is_quoted_cell

    def records(self) -> Iterator[Record]:
        names = self.names or [str(number) for number in range(1, self.width + 1)]
        for line, cells in self.rows():
            yield f"{self.path}, line {line}", dict(zip(names, cells, strict=True))

    @property
    def is_even(self) -> bool:
        return all(len(row.cells) == self.width for row in self.first)

    def column(self, given: str) -> int | None:
        """The column of this name, or else of this number, counted from 1."""
        found = find_name(self.path, self.names or (), given)
        if found is None and given.isdecimal() and 1 <= int(given) <= self.width:
            return int(given) - 1
        return found

    def columns(self, given: str) -> list[int]:
        """As `column`, but with all those that repeat a name."""
        names = self.names or []
        distinct = list(dict.fromkeys(names))
        if (found := find_name(self.path, distinct, given)) is not None:
            return [at for at, name in enumerate(names) if name == distinct[found]]
        return [] if (numbered := self.column(given)) is None else [numbered]

    def required(self, given: str) -> int:
        if (found := self.column(given)) is None:
            has = listed(self.names) if self.names else f"{self.width} columns and no header"
            raise InputError(f"{self.path} has no column {given!r}; it has {has}")
        return found

    def is_numeric(self, column: int) -> bool:
        return is_numeric(self.first, column)

    def announce(self, **columns: int | list[int] | None) -> None:
        def shown(at: int | list[int]) -> str:
            if isinstance(at, list):
                return " + ".join(map(shown, at))
            return repr(self.names[at]) if self.names else str(at + 1)

        separator = _SEPARATOR_NAMES.get(self.separator, repr(self.separator))
        logger.info(
            "%s: %s, with %s; columns: %s",
            self.path,
            f"the sheet {self.dialect.sheet!r}"
            if self.dialect.sheet
            else f"a table separated by {separator}",
            f"its header on line {self.skipped}"
            if self.names
            else f"no header, from line {self.skipped + 1}",
            ", ".join(f"{role} {shown(at)}" for role, at in columns.items() if at is not None),
        )


def open_table(path: Path, expected: Expected, dialect: Dialect = Dialect()) -> Table:  # noqa: B008
    if not is_workbook(path):
        if dialect.sheet is not None:
            raise InputError(f"{path} is no workbook, so it has no sheet {dialect.sheet!r}")
        return _open_table(path, expected, dialect)
    tables, refusals = [], []
    for sheet in [dialect.sheet] if dialect.sheet else sheet_names(path):
        chosen = dialect._replace(separator=",", quote='"', quoted=True, sheet=sheet)
        try:
            tables.append(_open_table(path, expected, chosen))
        except InputError as refusal:
            refusals.append(refusal)
    if len(tables) > 1:
        sheets = listed([table.dialect.sheet or "" for table in tables])
        advice = "choose with data.sheet" if dialect.has_keys else "save one of them alone"
        raise InputError(f"{path} has such a table on the sheets {sheets}; {advice}")
    if not tables:
        raise refusals[0]
    return tables[0]


def _open_table(path: Path, expected: Expected, dialect: Dialect) -> Table:
    sample, quotes = _sample(path, dialect, expected.notes), dialect.quote or "\"'"
    readings = [
        read_sample(sample, separator, quotes, expected.least)
        for separator in dialect.separator or expected.separators
    ]

    def table(reading: Reading, header: int | None) -> Table:
        marks = reading.separator, reading.quote
        if header is None:
            rows = reading.rows[reading.start :]
            above = rows[0].line - 1
            return Table(path, *marks, None, reading.width, rows, above, dialect, expected.notes)
        row, *rows = reading.rows[header:]
        names = [cell.strip() for cell in row.cells]
        # Qualtrics puts two more rows below the names: the questions, and then their ids.
        if len(rows) > 1 and all(cell.startswith('{"ImportId"') for cell in rows[1].cells):
            _, row, *rows = rows
        return Table(path, *marks, names, len(names), rows, row.last_line, dialect, expected.notes)

    named = [(r, at) for r in readings for at in named_headers(r, expected.needed, expected.known)]
    if named:
        return table(*max(named, key=lambda found: merit(*found)))
    best = _best(path, readings, expected, dialect.has_keys)
    first = listed(best.rows[best.start].cells)
    if expected.needed:
        name = next(iter(expected.needed))
        message = f"{path} has no column {name!r}; its first row is {first}"
        raise MissingColumnError(message, table(best, None))
    has_header = (
        starts_with_header(best, expected.known) if dialect.header is None else dialect.header
    )
    if has_header is None and dialect.has_keys:
        raise InputError(
            f"the first row of {path}, {first}, may be a header or a document; choose with "
            "data.header=true or data.header=false"
        )
    if best.start and not has_header:
        title = best.rows[0]
        logger.warning(
            "%s, line %d is taken for a title: %s", path, title.line, listed(title.cells)
        )
    return table(best, best.start if has_header else None)


def _lines(path: Path, dialect: Dialect, notes: tuple[str, ...]) -> Iterator[tuple[int, str]]:
    """The numbered lines, with notes made blank."""
    texts = (
        sheet_lines(path, dialect.sheet)
        if dialect.sheet
        else read_lines(path, dialect.encoding, has_key=dialect.has_keys)
    )
    lines = enumerate(texts, 1)
    if not notes:
        return lines
    return ((n, "\n" if line.lstrip('" ').startswith(notes) else line) for n, line in lines)


def _sample(path: Path, dialect: Dialect, notes: tuple[str, ...]) -> list[tuple[int, str]]:
    """The first lines, or those from the header's on if the user named it."""
    first, sample, size = (dialect.header or 1) - 1, [], 0
    for number, line in islice(_lines(path, dialect, notes), first, first + _SAMPLE_LINES):
        sample.append((number, line[:_SAMPLE_CHARACTERS]))
        if (size := size + len(line)) > _SAMPLE_CHARACTERS:
            break
    return sample


def _best(path: Path, readings: list[Reading], expected: Expected, has_keys: bool) -> Reading:
    fitting = [reading for reading in readings if reading.width >= expected.least]
    if not fitting:
        raise InputError(f"{path} holds no rows of {expected.least} or more columns")
    best, *others = sorted(fitting, key=lambda r: (r.width == 1 or r.agreement < 0.5, -r.agreement))
    rivals = [r for r in others if r.width > 1 and r.agreement == best.agreement]
    if rivals and has_keys and not expected.needed and best.separator != "\t":
        raise InputError(
            f"{path} is a table both with {best.separator!r} and with {rivals[0].separator!r} "
            "between its cells; choose with data.separator"
        )
    return best
