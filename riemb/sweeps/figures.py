"""Draws a table's heat map, the loss curves of runs, and the spectrum of word vectors."""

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
from riemb.sweeps.formats import figure, label, row_label
from riemb.sweeps.report import METRIC, Report, choose_metrics, offered_metrics
from riemb.sweeps.summaries import RunSummary

_MOST_POINTS = 50_000
_LEGEND_ROWS = 20


@contextmanager
def _drawing(path: Path, width: float, height: float) -> Iterator[Figure]:
    # A name with dollar signs is not a formula.
    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False}):
        canvas = Figure((width, height), dpi=120, layout="constrained")
        kinds = canvas.canvas.get_supported_filetypes()
        if (kind := path.suffix[1:].lower() or "png") not in kinds:
            raise InputError(f"cannot draw {path}; end its name in .png, .svg or .pdf")
        yield canvas
        with written_aside(path) as draft:
            canvas.savefig(draft, format=kind, bbox_inches="tight")


def draw_heat_map(table: Report, digits: int, path: Path) -> None:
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
    with _drawing(path, width, 1.2 + 0.55 * len(names)) as canvas:
        axes = canvas.subplots()
        colours = matplotlib.colormaps["viridis"].with_extremes(bad="0.93")
        axes.imshow(shades, colours, vmin=0, vmax=1, aspect="auto")
        for i, entries in enumerate(table.rows.values()):
            for j, entry in enumerate(entries):
                ink = "white" if shades[i, j] < 0.55 else "black"
                axes.text(j, i, figure(entry, digits), ha="center", va="center", color=ink)
        axes.set_xticks(range(len(heads)), heads)
        axes.set_yticks(range(len(names)), names)
        axes.set_title(table.title)


def draw_losses(
    records: Sequence[RunSummary], keys: list[str], metrics: list[str], path: Path
) -> None:
    """One colour for each cell, with a line for each of its seeds.

    Where the runs were scored as they trained, the first metric's curves stand beside the loss's.
    """
    names = [
        label(keys, [record.settings.get(key, "") for key in keys]) or "run" for record in records
    ]
    cells = list(dict.fromkeys(names))
    legend_columns = math.ceil(len(cells) / _LEGEND_ROWS)
    panels = {"loss per centre word": ["loss"], "share of active terms": ["active"]}
    task, metric = choose_metrics(offered_metrics(records), metrics, False)[0].split(".", 1)
    for entry in task, f"{task}/validation":
        if any(_curve(record, ["scores", entry, metric]) for record in records):
            panels[f"{entry}: {metric}"] = ["scores", entry, metric]
    width = 4.5 * len(panels) + legend_columns * (0.7 + 0.08 * max(map(len, cells)))
    with _drawing(path, width, 4.5) as canvas:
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
    with _drawing(path, 11, 4.5) as canvas:
        left, right = canvas.subplots(1, 2)
        left.plot(range(1, len(variances) + 1), (variances / variances.sum()).cpu(), marker=".")
        left.set(xlabel="component", ylabel="share of variance", title="Spectrum", ylim=(0, None))
        dots = right.scatter(
            *places.T, c=ranks[rows], norm=LogNorm(), cmap="viridis", s=3, linewidths=0
        )
        right.set(xlabel="first component", ylabel="second component", title="Words by frequency")
        canvas.colorbar(dots, label="frequency rank", format="{x:,.0f}").ax.invert_yaxis()
