"""Tells a table's header from its titles and from its rows, and finds names in it."""

import unicodedata
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from riemb.errors import InputError
from riemb.io.numbers import is_number
from riemb.io.readings import MOST_TITLE_ROWS, Reading
from riemb.io.rows import Row

_MOST_NAME_WORDS = 4


def named_headers(
    reading: Reading, needed: Collection[str], known: Collection[str]
) -> Iterator[int]:
    """The rows that hold a needed name as a header would, and not as a cell that equals it."""
    for at, row in enumerate(reading.rows[:MOST_TITLE_ROWS]):
        names = [fold_name(cell) for cell in row.cells]
        column = next((names.index(name) for name in needed if name in names), None)
        if column is None:
            continue
        cells = [other.cell(column) for other in reading.rows if other.cells != row.cells]
        repeats, above = cells.count(row.cell(column)), reading.rows[reading.start : at]
        # The name may be one of a few categories, in a column beside the real text.
        is_category = repeats > 0 and all(len(cell.split()) <= 1 for cell in cells[at:])
        if not above:
            is_header = repeats < 2 or not is_category or _are_names(row.cells)
        else:
            # The rows above have the table's width, so they must show that they are notes.
            is_apart = row.line > above[-1].last_line + 1
            if len(names) > 1:
                are_notes = not any(_are_names(n.cells) and any(n.cells[1:]) for n in above)
            else:
                are_notes = len(above) < 3 and not any(n.cell(0).isidentifier() for n in above)
            is_header = (is_apart or are_notes) and not is_category and _are_names(row.cells)
        has_second_name = len({*known, *needed} & set(names)) > 1
        if is_header or (has_second_name and len(row.cells) >= reading.width):
            yield at


def merit(reading: Reading, at: int) -> tuple[bool, float, int]:
    """A header should fit the rows below it. A lone name may be the title of a wider table."""
    header, *below = reading.rows[at:]
    fit = sum(len(row.cells) == len(header.cells) for row in below) / max(len(below), 1)
    is_wide = len(header.cells) > 1 and (at <= reading.start or (fit > 0.8 and len(below) > at))
    return is_wide and (fit > 0.5 or at == 0), fit - header.line / 50, -header.line


def starts_with_header(reading: Reading, known: Collection[str]) -> bool | None:
    """Where no name is needed: whether the first row is a header, or None if nothing tells."""
    first, *others = reading.rows[reading.start :]
    names = [fold_name(cell) for cell in first.cells]
    # pandas numbers the columns of a frame that has no names, after its unnamed index.
    counted = names if names[0] else names[1:]
    if len(counted) > 1 and counted == [str(number) for number in range(len(counted))]:
        return True
    if any(n and not is_number(n) and is_numeric(others, at) for at, n in enumerate(names)):
        return True
    recurs = any(first.cell(at) == row.cell(at) != "" for row in others for at in range(len(names)))
    if not recurs and set(known) & set(names) and _are_names(list(set(first.cells))):
        return True
    return False if recurs or not _are_names(first.cells) else None


def _are_names(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells if cell.strip()]
    are_short = all(len(cell.split()) <= _MOST_NAME_WORDS for cell in filled)
    return are_short and len(set(filled)) == len(filled) and not any(map(is_number, filled))


def is_numeric(rows: Sequence[Row], column: int) -> bool:
    """Whether most cells are: a word such as "2", or a missing score, upsets only its own row."""
    cells = [cell for row in rows if (cell := row.cell(column))]
    return 2 * sum(map(is_number, cells)) > len(cells)


def find_name(path: Path, names: Sequence[str], name: str) -> int | None:
    """The place of a name in any letter case, unless only its own case tells it from another."""
    places = [at for at, cell in enumerate(names) if fold_name(cell) == fold_name(name)]
    if len(places) > 1:
        places = [at for at in places if names[at] == name]
        if len(places) != 1:
            raise InputError(f"{path} has more than one column {name!r}: {listed(names)}")
    return places[0] if places else None


def fold_name(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip().casefold())


def listed(names: Sequence[str]) -> str:
    return ", ".join(f"{name[:40]!r}" for name in names[:30])
