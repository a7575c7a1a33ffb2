"""The first rows of a table as they look under one separator, and how well that fits them."""

import csv
from collections import Counter
from typing import NamedTuple

from riemb.io.rows import Row, split_line

# A title or notes may stand above a table, in up to so many rows.
MOST_TITLE_ROWS = 20


class Reading(NamedTuple):
    separator: str
    rows: list[Row]  # without empty ones
    width: int  # that of most rows
    start: int  # the first row that is no title
    agreement: float  # the share of the rows that have that width and are no title


def read_sample(lines: list[tuple[int, str]], separator: str, least: int) -> Reading:
    """Of numbered lines, for a table of at least so many columns."""
    plain = [Row(number, split_line(line, separator)) for number, line in lines]
    reader = csv.reader((line for _, line in lines), delimiter=separator, skipinitialspace=True)
    quoted, done = [], 0
    for cells in reader:
        quoted.append(Row(lines[done][0], cells))
        done = reader.line_num
    # Tab-separated text may or may not use quotes, so take the more even of the two.
    ways = {"\t": [plain, quoted], " ": [plain]}.get(separator, [quoted])
    return max((_measure(rows, separator, least) for rows in ways), key=lambda r: r.agreement)


def _measure(rows: list[Row], separator: str, least: int) -> Reading:
    rows = [row for row in rows if any(cell.strip() for cell in row.cells)]
    # Titles are narrower than their table, so the wider of two equally common widths wins.
    widths = Counter(len(row.cells) for row in rows)
    width = max(widths, key=lambda n: (n >= least, widths[n], n), default=0)

    def is_title(at: int) -> bool:
        row = rows[at]
        filled = sum(bool(cell.strip()) for cell in row.cells)
        # A spreadsheet pads a title with empty cells, and people leave a blank row below it.
        is_padded = width > filled == 1 and bool(row.cell(0))
        is_apart = at + 1 < len(rows) and rows[at + 1].line > row.last_line + 1
        return len(row.cells) < width or filled < least or (is_padded and is_apart)

    start = next((at for at in range(min(len(rows), MOST_TITLE_ROWS)) if not is_title(at)), 0)
    fitting = sum(len(row.cells) == width for row in rows[start:])
    return Reading(separator, rows, width, start, fitting / max(len(rows), 1))
