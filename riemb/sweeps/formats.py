"""Writes a table as plain text, Markdown, CSV and LaTeX. A name is always text, never markup."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from typing import Any

from riemb.io.aligned_text import aligned
from riemb.io.spreadsheets import text_cell
from riemb.sweeps import cells
from riemb.sweeps.picking import Pick
from riemb.sweeps.report import METRIC, SOURCE, Entry, Report, Row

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


def shown(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return f"{value:.10g}" if isinstance(value, float) else re.sub(r"\s", " ", str(value))


def label(keys: Sequence[str], values: Sequence[Any]) -> str:
    """Such as "grassmann, r1=2": a name speaks for itself, and a number needs its key."""
    return ", ".join(
        shown(value)
        if isinstance(value, str) or key in (METRIC, SOURCE)
        else f"{key.split('.')[-1]}={shown(value)}"
        for key, value in zip(keys, values, strict=True)
        if value != ""
    )


def row_label(table: Report, row: Row) -> str:
    own = label(table.row_keys, row.values)
    return f"{row.baseline} ({own})" if row.baseline and own else row.baseline or own


def figure(entry: Entry, digits: int) -> str:
    if entry.mean is None:
        return "–" if entry.status == cells.SKIPPED else entry.status
    return f"{entry.mean:.{digits}f}" + ("" if entry.sd is None else f" ± {entry.sd:.{digits}f}")


def _grid(table: Report, digits: int) -> list[list[str]]:
    most = max(entry.runs for entries in table.rows.values() for entry in entries)

    def cell(entry: Entry) -> str:
        return figure(entry, digits) + (f" (n={entry.runs})" if 0 < entry.runs < most else "")

    corner = table.title + (f" (n={most})" if most > 1 else "")
    head = [corner, *(label(table.column_keys, column) for column in table.columns)]
    return [
        head,
        *([row_label(table, row), *map(cell, entries)] for row, entries in table.rows.items()),
    ]


def as_text(table: Report, digits: int) -> str:
    return aligned(_grid(table, digits))


def as_markdown(table: Report, digits: int) -> str:
    # An underscore inside a word is no emphasis, and needs no escape.
    special = r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])"
    head, *body = (
        [re.sub(special, r"\\\g<0>", cell) for cell in row] for row in _grid(table, digits)
    )
    return aligned(body, "github", headers=head)


def as_latex(table: Report, digits: int) -> str:
    escapes = str.maketrans(_LATEX)
    head, *body = ([cell.translate(escapes) for cell in row] for row in _grid(table, digits))
    return aligned(body, "latex_raw", headers=head, colalign=["left", *["center"] * len(head[1:])])


def as_booktabs(table: Report, digits: int) -> str:
    """tabulate's own style of this name would escape the cells a second time."""
    rules = iter([r"\toprule", r"\midrule", r"\bottomrule"])
    lines = as_latex(table, digits).splitlines(keepends=True)
    return "".join(f"{next(rules)}\n" if line == "\\hline\n" else line for line in lines)


def as_csv(table: Report, digits: int) -> str:
    """One line for each cell, with all its digits."""

    def text(value: Any) -> str:
        return text_cell(shown(value)) if isinstance(value, str) else shown(value)

    keys = [*table.row_keys, *table.column_keys]
    named = [] if METRIC in keys else [table.title]
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(map(text, [*keys, *[METRIC] * len(named), "baseline", *Entry._fields]))
    for row, entries in table.rows.items():
        for column, entry in zip(table.columns, entries, strict=True):
            writer.writerow([*map(text, [*row.values, *column, *named, row.baseline]), *entry])
    return buffer.getvalue()


# name: (the file's suffix, the writer)
FORMATS: dict[str, tuple[str, Callable[[Report, int], str]]] = {
    "table": ("txt", as_text),
    "markdown": ("md", as_markdown),
    "csv": ("csv", as_csv),
    "latex": ("tex", as_latex),
    "booktabs": ("tex", as_booktabs),
}


def describe_picks(picks: Sequence[Pick], form: str, digits: int) -> str:
    """What was picked for each cell, in a form that can follow a table of this format."""
    rows = [["cell", "picked", "validation", "test"]]
    for cell, chosen, *scores in picks:
        settings = ", ".join(f"{key}={shown(value)}" for key, value in chosen.items())
        figures = (f"{score:.{digits}f}" for score in scores)
        rows.append([label(list(cell), list(cell.values())) or "all", settings or "–", *figures])
    best = max(range(len(picks)), key=lambda at: picks[at].validation)
    rows.append([f"best: {rows[1 + best][0]}", *rows[1 + best][1:]])
    if form == "csv":
        buffer = io.StringIO()
        guarded = ([*map(text_cell, row[:2]), *row[2:]] for row in rows)
        csv.writer(buffer, lineterminator="\n").writerows(guarded)
        return "\n" + buffer.getvalue()
    # A comment in LaTeX, and a block of code in Markdown.
    start = {"table": "", "markdown": "    "}.get(form, "% ")
    return "\n" + "".join(start + line for line in aligned(rows).splitlines(keepends=True))
