"""A map as a picture, coloured by its first grouping."""

import logging
import warnings
from pathlib import Path
from typing import Any

from riemb.maps.chart import NO_GROUP, Map, colours_of

logger = logging.getLogger(__name__)

_LEGEND_CHARACTERS, _LEGEND_ROWS, _MOST_NAMES = 40, 40, 80
# A name with dollar signs is no formula.
_STYLE: Any = {"text.parse_math": False, "text.usetex": False, "pdf.fonttype": 42}


def write_figure(chart: Map, path: Path, kind: str = "png") -> None:
    import matplotlib
    from matplotlib.collections import LineCollection
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
    from matplotlib.patches import Circle

    title, groups = next(iter(chart.groupings.items()), ("", [[chart.kind]] * len(chart.names)))
    colours, size = colours_of(groups), min(40, 25_000 / len(groups))
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(record=True) as complaints:
        warnings.filterwarnings("always", "Glyph")
        figure = Figure((7, 7), dpi=200)
        axes = figure.add_subplot(aspect="equal")
        if chart.is_disc:
            axes.add_patch(Circle((0, 0), 1, fill=False, color="#888888", lw=0.5))
        if chart.edges is not None:
            lines = list(chart.places[chart.edges])
            axes.add_collection(LineCollection(lines, colors="#cccccc", linewidths=0.3, zorder=0))
        own = [colours[group[0] if group else NO_GROUP] for group in groups]
        axes.scatter(chart.places[:, 0], chart.places[:, 1], s=size, c=own, lw=0)
        axes.set_axis_off()
        axes.set_title(chart.note, fontsize=9, loc="left")
        for at in _named_points(chart):
            axes.annotate(chart.names[at][:_LEGEND_CHARACTERS], chart.places[at], fontsize=6)
        if chart.groupings:
            listed = list(colours)[:_LEGEND_ROWS]
            marks = [Line2D([], [], color=colours[name], marker="o", ls="") for name in listed]
            names = [f" {name[:_LEGEND_CHARACTERS]}" for name in listed]  # "_" would hide a name
            title += f" ({len(listed)} of {len(colours)})" if len(listed) < len(colours) else ""
            beside = {"bbox_to_anchor": (1, 0.5), "title": title, "frameon": False, "fontsize": 8}
            axes.legend(marks, names, loc="center left", **beside)
        figure.savefig(path, format=kind, bbox_inches="tight")
    if any("Glyph" in str(complaint.message) for complaint in complaints):
        logger.warning(
            "The picture's font lacks some letters, and shows boxes for them. The map's page shows "
            "them, and font.family in a matplotlibrc file chooses another font"
        )


def _named_points(chart: Map) -> list[int]:
    """The first word or node of each cell of a grid, so that the names seldom overlap."""
    if chart.kind == "documents":
        return []
    first: dict[tuple[int, int], int] = {}
    for at, (x, y) in enumerate(chart.places.tolist()):
        first.setdefault((round(3 * x), round(12 * y)), at)
    return list(first.values())[:_MOST_NAMES]
