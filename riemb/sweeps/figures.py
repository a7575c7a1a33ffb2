"""Draws a sweep's heat map, scores by size and loss curves, and the spectrum of word vectors."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from torch import Tensor

from riemb.analysis.isotropy import principal_components
from riemb.errors import InputError
from riemb.io.safe_files import written_aside
from riemb.sweeps.comparison import Comparison
from riemb.sweeps.formats import figure
from riemb.sweeps.labels import label, row_label, title_of
from riemb.sweeps.report import METRIC, Table
from riemb.sweeps.summaries import RunSummary

_MOST_POINTS = 50_000
_LEGEND_ROWS = 20


@contextmanager
def _drawing(paths: Sequence[Path], width: float, height: float) -> Iterator[Figure]:
    # A name with dollar signs is not a formula, and publishers ask for TrueType fonts in a PDF.
    with matplotlib.rc_context(
        {"text.parse_math": False, "text.usetex": False, "pdf.fonttype": 42}
    ):
        canvas = Figure((width, height), dpi=120, layout="constrained")
        kinds = {path: path.suffix[1:].lower() or "png" for path in paths}
        for path, kind in kinds.items():
            if kind not in canvas.canvas.get_supported_filetypes():
                raise InputError(f"cannot draw {path}; end its name in .png, .svg or .pdf")
        yield canvas
        for path, kind in kinds.items():
            with written_aside(path) as draft:
                canvas.savefig(draft, format=kind, bbox_inches="tight")


def draw_heat_map(table: Table, digits: int, *paths: Path) -> None:
    means = np.array(
        [[np.nan if e.mean is None else e.mean for e in row] for row in table.rows.values()]
    )
    names = [row_label(table, row) for row in table.rows]
    heads = [label(table.column_keys, column) for column in table.columns]
    # Unlike metrics share no scale, so each column then has its own.
    apart = METRIC in table.column_keys and len(heads) > 1
    values = np.ma.masked_invalid(means)
    low, high = values.min(0 if apart else None), values.max(0 if apart else None)
    shades = ((values - low) / (high - low)).filled(0.5) + 0 * means
    width = 1.5 + 0.09 * max(map(len, names)) + max(1.4, 0.09 * max(map(len, heads))) * len(heads)
    with _drawing(paths, width, 1.2 + 0.55 * len(names)) as canvas:
        axes = canvas.subplots()
        colours = matplotlib.colormaps["viridis"].with_extremes(bad="0.93")
        axes.imshow(shades, colours, vmin=0, vmax=1, aspect="auto")
        for i, entries in enumerate(table.rows.values()):
            for j, entry in enumerate(entries):
                ink = "white" if shades[i, j] < 0.55 else "black"
                axes.text(j, i, figure(entry, digits), ha="center", va="center", color=ink)
        axes.set_xticks(range(len(heads)), heads)
        axes.set_yticks(range(len(names)), names)
        axes.set_title(title_of(table.title))


def draw_parameters(comparison: Comparison, *paths: Path) -> None:
    """Each cell's mean with its confidence interval, in one colour for each model."""
    cells = [cell for cell in comparison.cells if cell.facts.parameters]
    models = list(dict.fromkeys(str(cell.settings.get("model", "")) for cell in cells))
    with _drawing(paths, 6.5, 4.2) as canvas:
        axes, marks = canvas.subplots(), {}
        for cell in cells:
            model, size = str(cell.settings.get("model", "")), (cell.facts.parameters or 0) / 1e6
            error = None if cell.facts.ci_high is None else cell.facts.ci_high - cell.mean
            number = models.index(model)
            colour = f"C{number % 10}"
            # Models of one size would hide each other, so each stands a little to the right.
            size *= 1 + 0.012 * number
            marks[model] = axes.errorbar(size, cell.mean, error, fmt="o", color=colour, capsize=3)
            name, offset = cell.name.removeprefix(f"{model}, "), (8, 5 if number % 2 else -11)
            style = {"textcoords": "offset points", "color": colour, "fontsize": "small"}
            axes.annotate(name, (size, cell.mean), offset, **style)  # type: ignore[arg-type]
        axes.set(xlabel="Parameters, in millions", title="Score against size, with 95% intervals")
        axes.set(ylabel=title_of(comparison.metric), xlim=(0, 1.45 * axes.get_xlim()[1]))
        axes.legend(marks.values(), marks.keys())


def draw_losses(records: Sequence[RunSummary], keys: list[str], scored: str, *paths: Path) -> None:
    """One colour for each cell, with a line for each of its seeds.

    Where the runs were scored as they trained, the curves of `scored` stand beside the loss's.
    """
    names = [
        label(keys, [record.settings.get(key, "") for key in keys]) or "run" for record in records
    ]
    cells = list(dict.fromkeys(names))
    legend_columns = math.ceil(len(cells) / _LEGEND_ROWS)
    panels = {"Loss per centre word": ["loss"], "Share of active terms": ["active"]}
    task, metric = scored.split(".", 1)
    for entry in task, f"{task}/validation":
        if any(_curve(record, ["scores", entry, metric]) for record in records):
            panels[title_of(f"{entry.replace('/', ' on ')}.{metric}")] = ["scores", entry, metric]
    width = 4.5 * len(panels) + legend_columns * (0.7 + 0.08 * max(map(len, cells)))
    with _drawing(paths, width, 4.5) as canvas:
        lines = {}
        for axes, (title, field) in zip(
            canvas.subplots(1, len(panels)), panels.items(), strict=True
        ):
            for name, record in zip(names, records, strict=True):
                at, curve = cells.index(name), _curve(record, field)
                style = {"color": f"C{at % 10}", "linestyle": ["-", "--", ":", "-."][at // 10 % 4]}
                marker = "." if field[0] == "scores" else ""
                (lines[name],) = axes.plot(
                    list(curve), list(curve.values()), marker=marker, linewidth=1.2, **style
                )
            axes.set(xlabel="epoch", title=title)
        canvas.legend(
            lines.values(),
            lines.keys(),
            loc="outside right upper",
            ncols=legend_columns,
            fontsize="small",
        )


def _curve(record: RunSummary, field: list[str]) -> dict[float, float]:
    """By epoch, the values that these keys lead to in the run's log."""
    *outer, last = field
    found = (
        (step["epoch"], reduce(lambda part, key: part.get(key, {}), outer, step))
        for step in record.log
    )
    return {epoch: part[last] for epoch, part in found if last in part}


def draw_isotropy(vectors: Tensor, counts: np.ndarray, path: Path) -> None:
    """The spectrum, and the top two components. Without counts, rows are in frequency order."""
    mean, variances, directions = principal_components(vectors)
    ranks = np.argsort(np.argsort(-counts, kind="stable")) + 1
    # The most frequent words are drawn last, and so on top.
    rows = np.argsort(-ranks)[:: math.ceil(len(ranks) / _MOST_POINTS)].copy()
    places = (
        (vectors[rows].double() - mean) @ directions[[0, min(1, len(directions) - 1)]].T
    ).cpu()
    with _drawing([path], 11, 4.5) as canvas:
        left, right = canvas.subplots(1, 2)
        left.plot(range(1, len(variances) + 1), (variances / variances.sum()).cpu(), marker=".")
        left.set(xlabel="component", ylabel="share of variance", title="Spectrum", ylim=(0, None))
        dots = right.scatter(
            *places.T, c=ranks[rows], norm=LogNorm(), cmap="viridis", s=3, linewidths=0
        )
        right.set(xlabel="first component", ylabel="second component", title="Words by frequency")
        canvas.colorbar(dots, label="frequency rank", format="{x:,.0f}").ax.invert_yaxis()
