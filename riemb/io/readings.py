"""The first rows of a table as they look under one separator, and how well that fits them."""

import csv
from collections import Counter
from typing import NamedTuple

from riemb.io.rows import Row, split_line

# A title or notes may stand above a table, in up to so many rows.
MOST_TITLE_ROWS = 20


class Reading(NamedTuple):
    separator: str
    quote: str
    rows: list[Row]  # without empty ones
    width: int  # that of most rows
    start: int  # the first row that is no title
    agreement: float  # the share of the rows that have that width and are no title


def read_sample(lines: list[tuple[int, str]], separator: str, quotes: str, least: int) -> Reading:
    """Of numbered lines, for a table of at least so many columns. The first of equals wins."""
    ways = []
    # Tab-separated text may or may not use quotes, so take the more even of the two.
    if separator in "\t ":
        plain = [Row(number, split_line(line, separator, quotes[0])) for number, line in lines]
        ways.append(_measure(plain, separator, quotes[0], least))
    cells = (cell.lstrip() for _, line in lines for cell in line.split(separator))
    starts = Counter(cell[:1] for cell in cells)
    for quote in quotes if separator != " " else "":
        if quote != quotes[0] and starts[quote] <= starts[quotes[0]]:
            continue
        texts = (line for _, line in lines)
        reader = csv.reader(texts, delimiter=separator, quotechar=quote, skipinitialspace=True)
        quoted, done = [], 0
        for row in reader:
            quoted.append(Row(lines[done][0], row))
            done = reader.line_num
        # An apostrophe at the start of a cell would swallow the lines after it.
        if quote == quotes[0] or len(quoted) == len(lines):
            ways.append(_measure(quoted, separator, quote, least))
    return max(ways, key=lambda reading: reading.agreement)


def _measure(rows: list[Row], separator: str, quote: str, least: int) -> Reading:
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
    return Reading(separator, quote, rows, width, start, fitting / max(len(rows), 1))
