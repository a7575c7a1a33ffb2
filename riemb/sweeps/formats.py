"""Writes a table as plain text, Markdown, CSV and LaTeX. A name is always text, never markup."""

import csv
import io
import re
from collections.abc import Sequence
from typing import Any

from riemb.io.aligned_text import aligned
from riemb.io.spreadsheets import text_cell
from riemb.sweeps import cells
from riemb.sweeps.comparison import Comparison, Facts
from riemb.sweeps.labels import label, row_label, shown
from riemb.sweeps.picking import Pick
from riemb.sweeps.report import METRIC, Entry, Row, Table

SUFFIXES = {"table": "txt", "markdown": "md", "csv": "csv", "latex": "tex", "booktabs": "tex"}

# tabulate's own escapes leave |, [ and * to LaTeX, which misreads them.
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "–": "--",
    **{character: "\\" + character for character in "&%$#_{}"},
}
# An underscore inside a word is no emphasis, and needs no escape.
_MARKDOWN = r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])"


def figure(entry: Entry, digits: int) -> str:
    if entry.mean is None:
        return "–" if entry.status == cells.SKIPPED else entry.status
    return f"{entry.mean:.{digits}f}" + ("" if entry.sd is None else f" ± {entry.sd:.{digits}f}")


def main_table(table: Table, comparisons: Sequence[Comparison], form: str, digits: int) -> str:
    facts = {(cell.row, cell.column): cell.facts for own in comparisons for cell in own.cells}
    if form == "csv":
        return _cells_as_csv(table, facts)
    most = max(entry.runs for entries in table.rows.values() for entry in entries)

    def text(entry: Entry) -> str:
        return figure(entry, digits) + (f" (n={entry.runs})" if 0 < entry.runs < most else "")

    corner = table.title + (f" (n={most})" if most > 1 else "")
    grid = [[corner, *(label(table.column_keys, column) for column in table.columns)]]
    grid += [[row_label(table, row), *map(text, entries)] for row, entries in table.rows.items()]
    rows = list(table.rows)
    best = [(rows.index(row) + 1, column + 1) for (row, column), own in facts.items() if own.best]
    return _laid_out(grid, form, best)


def comparison_table(comparison: Comparison, form: str, digits: int) -> str:
    """A line for each cell. A column that no cell fills is left out."""

    def number(value: float | None, style: str = f".{digits}f") -> str:
        return "" if value is None else format(value, style)

    def interval(low: float | None, high: float | None) -> str:
        return "" if low is None else f"{number(low)} to {number(high)}"

    grid = [[comparison.metric, "parameters", "seconds", "sphere stage", "mean", "95% interval"]]
    grid[0] += ["difference", "95% interval", "p"]
    for cell in comparison.cells:
        own = cell.facts
        line = [cell.name, number(own.parameters, ","), number(own.seconds, ".1f")]
        line += [number(own.sphere_stage), number(cell.mean), interval(own.ci_low, own.ci_high)]
        line += [number(own.difference, f"+.{digits}f")]
        line += [interval(own.difference_low, own.difference_high), number(own.p_value, ".2g")]
        grid.append(line)
    filled = [at for at in range(len(grid[0])) if any(line[at] for line in grid[1:])]
    mean_column = filled.index(grid[0].index("mean"))
    best = [(at, mean_column) for at, cell in enumerate(comparison.cells, 1) if cell.facts.best]
    return _laid_out([[line[at] or "–" for at in filled] for line in grid], form, best)


def picks_table(picks: Sequence[Pick], form: str, digits: int) -> str:
    grid = [["cell", "picked", "validation", "test", "tries"]]
    for cell, chosen, validation, test, tries, _ in picks:
        name = label(list(cell), list(cell.values())) or "all"
        settings = ", ".join(f"{key}={shown(value)}" for key, value in chosen.items()) or "–"
        grid.append([name, settings, f"{validation:.{digits}f}", f"{test:.{digits}f}", str(tries)])
    if form == "csv":
        return _as_csv([[*map(text_cell, line[:2]), *line[2:]] for line in grid])
    return (
        _laid_out(grid, form) if form == "markdown" else remarks(aligned(grid).splitlines(), form)
    )


def remarks(lines: Sequence[str], form: str) -> str:
    """A list in Markdown, and comments in LaTeX."""
    if form == "markdown":
        return "".join(f"- {_for_markdown(line)}\n" for line in lines)
    return "".join(f"{line}\n" if form == "table" else f"% {line}\n" for line in lines)


def _laid_out(grid: list[list[str]], form: str, best: Sequence[tuple[int, int]] = ()) -> str:
    """The first line is the header. LaTeX sets the `best` places in bold."""
    if form == "table":
        return aligned(grid)
    if form == "markdown":
        head, *body = (list(map(_for_markdown, line)) for line in grid)
        return aligned(body, "github", headers=head)
    escaped = [[text.translate(str.maketrans(_LATEX)) for text in line] for line in grid]
    for line, column in best:
        escaped[line][column] = rf"\textbf{{{escaped[line][column]}}}"
    head, *body = escaped
    alignment = ["left", *("center" for _ in head[1:])]
    latex = aligned(body, "latex_raw", headers=head, colalign=alignment)
    if form == "booktabs":  # tabulate's own style of this name would escape the cells again
        for rule in "toprule", "midrule", "bottomrule":
            latex = latex.replace("\\hline\n", f"\\{rule}\n", 1)
    return latex


def _for_markdown(text: str) -> str:
    return re.sub(_MARKDOWN, r"\\\g<0>", text)


def _cells_as_csv(table: Table, facts: dict[tuple[Row, int], Facts]) -> str:
    """One line for each cell, with all its digits."""

    def text(value: Any) -> str:
        return text_cell(shown(value)) if isinstance(value, str) else shown(value)

    keys, title = [*table.row_keys, *table.column_keys], []
    if METRIC not in keys:
        keys, title = [*keys, METRIC], [table.title]
    lines: list[list[Any]] = [[*map(text, keys), "baseline", *Entry._fields, *Facts._fields]]
    for row, entries in table.rows.items():
        for at, (column, entry) in enumerate(zip(table.columns, entries, strict=True)):
            names = map(text, [*row.values, *column, *title, row.baseline])
            lines.append([*names, *entry, *facts.get((row, at), Facts())])
    return _as_csv(lines)


def _as_csv(lines: list[list[Any]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(lines)
    return buffer.getvalue()
