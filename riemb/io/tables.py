"""The one table reader. It settles a file's separator, header and columns from its first rows."""

import logging
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from riemb.errors import InputError
from riemb.io.headers import find_name, is_numeric, listed, merit, named_headers, starts_with_header
from riemb.io.lines import read_lines
from riemb.io.readings import Reading, read_sample
from riemb.io.rows import Row, read_rows

logger = logging.getLogger(__name__)

_SAMPLE_LINES, _SAMPLE_CHARACTERS = 200, 1 << 20
_SEPARATOR_NAMES = {"\t": "tabs", ",": "commas", ";": "semicolons", "|": "bars", " ": "blanks"}


class Dialect(NamedTuple):
    """What the user said of a file. None leaves the choice to the reader."""

    encoding: str | None = None
    separator: str | None = None
    header: bool | int | None = None  # a number is the header's line
    quoted: bool | None = None


class Expected(NamedTuple):
    """What the caller knows of its kind of table."""

    separators: str  # the likeliest first
    least: int = 1  # columns
    needed: Collection[str] = ()  # the header has one of these names
    known: Collection[str] = ()  # other names that mark a header
    notes: tuple[str, ...] = ()  # what a line that is no row starts with
    # Whether doubt is a reason to refuse, because keys can settle it.
    has_keys: bool = False


class MissingColumnError(InputError):
    def __init__(self, message: str, table: "Table | None" = None) -> None:
        super().__init__(message)
        self.table = table  # the best reading, as if it had no header


@dataclass(frozen=True)
class Table:
    path: Path
    separator: str
    names: list[str] | None
    width: int
    first: list[Row]  # the first rows below the header
    skipped: int  # the lines above them
    dialect: Dialect
    notes: tuple[str, ...]

    def rows(self) -> Iterator[Row]:
        def body() -> Iterator[tuple[int, str]]:
            return islice(_lines(self.path, self.dialect, self.notes), self.skipped, None)

        return read_rows(body, self.separator, self.width, self.dialect.quoted, str(self.path))

    @property
    def is_even(self) -> bool:
        return all(len(row.cells) == self.width for row in self.first)

    def column(self, given: str) -> int | None:
        """The column of this name, or else of this number, counted from 1."""
        found = find_name(self.path, self.names or (), given)
        if found is None and given.isdecimal() and 1 <= int(given) <= self.width:
            return int(given) - 1
        return found

    def required(self, given: str) -> int:
        if (found := self.column(given)) is None:
            has = listed(self.names) if self.names else f"{self.width} columns and no header"
            raise InputError(f"{self.path} has no column {given!r}; it has {has}")
        return found

    def is_numeric(self, column: int) -> bool:
        return is_numeric(self.first, column)

    def announce(self, **columns: int | None) -> None:
        def shown(at: int) -> str:
            return repr(self.names[at]) if self.names else str(at + 1)

        logger.info(
            "%s: a table separated by %s, with %s; columns: %s",
            *(self.path, _SEPARATOR_NAMES.get(self.separator, repr(self.separator))),
            f"its header on line {self.skipped}"
            if self.names
            else f"no header, from line {self.skipped + 1}",
            ", ".join(f"{role} {shown(at)}" for role, at in columns.items() if at is not None),
        )


def open_table(path: Path, expected: Expected, dialect: Dialect = Dialect()) -> Table:  # noqa: B008
    sample, separators = (
        _sample(path, dialect, expected.notes),
        dialect.separator or expected.separators,
    )
    readings = [read_sample(sample, separator, expected.least) for separator in separators]

    def table(reading: Reading, header: int | None) -> Table:
        if header is None:
            rows = reading.rows[reading.start :]
            layout = None, reading.width, rows, rows[0].line - 1
            return Table(path, reading.separator, *layout, dialect, expected.notes)
        row, *rows = reading.rows[header:]
        names = [cell.strip() for cell in row.cells]
        return Table(
            path, reading.separator, names, len(names), rows, row.last_line, dialect, expected.notes
        )

    named = [(r, at) for r in readings for at in named_headers(r, expected.needed, expected.known)]
    if named:
        return table(*max(named, key=lambda found: merit(*found)))
    best = _best(path, readings, expected)
    first = listed(best.rows[best.start].cells)
    if expected.needed:
        name = next(iter(expected.needed))
        message = f"{path} has no column {name!r}; its first row is {first}"
        raise MissingColumnError(message, table(best, None))
    has_header = (
        starts_with_header(best, expected.known) if dialect.header is None else dialect.header
    )
    if has_header is None and expected.has_keys:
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
    lines = enumerate(read_lines(path, dialect.encoding), 1)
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


def _best(path: Path, readings: list[Reading], expected: Expected) -> Reading:
    fitting = [reading for reading in readings if reading.width >= expected.least]
    if not fitting:
        raise InputError(f"{path} holds no rows of {expected.least} or more columns")
    best, *others = sorted(fitting, key=lambda r: (r.width == 1 or r.agreement < 0.5, -r.agreement))
    rivals = [r for r in others if r.width > 1 and r.agreement == best.agreement]
    if rivals and expected.has_keys and not expected.needed and best.separator != "\t":
        raise InputError(
            f"{path} is a table both with {best.separator!r} and with {rivals[0].separator!r} "
            "between its cells; choose with data.separator"
        )
    return best
