"""A map as one page that needs no network. Bokeh draws it, and `map.js` links it to a list."""

import base64
import hashlib
import json
import re
from importlib.resources import files
from pathlib import Path
from typing import Any

from riemb.maps.chart import NO_GROUP, Map, colours_of

# A browser cannot hold much longer strings.
_MOST_CHARACTERS = 80_000_000


def write_page(chart: Map, path: Path) -> None:
    """Users' text goes in only as JSON, which the page's script shows as plain text."""
    from bokeh.util.paths import static_path

    data = {
        "title": chart.title,
        "kind": chart.kind,
        "note": chart.note,
        "x": chart.places[:, 0].round(6).tolist(),
        "y": chart.places[:, 1].round(6).tolist(),
        "names": chart.names,
        "texts": _within_the_limit(chart.texts),
        "groupings": [_grouping(title, groups) for title, groups in chart.groupings.items()],
        "probabilities": chart.probabilities,
        "edges": [] if chart.edges is None else chart.edges.tolist(),
        "plot": _empty_plot(chart.is_disc),
    }
    here = files("riemb.maps")
    scripts = {
        "library": (static_path() / "js" / "bokeh.min.js").read_text("utf-8"),
        "script": here.joinpath("map.js").read_text("utf-8"),
    }
    parts = scripts | {
        "digests": " ".join(map(_digest, scripts.values())),
        "data": json.dumps(data).replace("<", "\\u003c"),
    }
    page = here.joinpath("map.html").read_text("utf-8")
    path.write_text(re.sub(r"\{\{(\w+)\}\}", lambda name: parts[name[1]], page), "utf-8")


def _digest(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


def _within_the_limit(texts: list[str]) -> list[str]:
    if sum(map(len, texts)) <= _MOST_CHARACTERS:
        return texts
    most = _MOST_CHARACTERS // len(texts)
    return [text if len(text) <= most else f"{text[:most]}… (the rest is cut)" for text in texts]


def _grouping(title: str, groups: list[list[str]]) -> dict[str, Any]:
    colours = colours_of(groups)
    numbers = {name: number for number, name in enumerate(colours)}
    members = [[numbers[name] for name in own or [NO_GROUP]] for own in groups]
    return {"title": title, "names": [*colours], "colours": [*colours.values()], "members": members}


def _empty_plot(is_disc: bool) -> Any:
    """`map.js` finds each layer by its name, and fills it."""
    from bokeh.embed import json_item
    from bokeh.models import ColumnDataSource, HoverTool
    from bokeh.plotting import figure

    def layer(name: str, *columns: str) -> dict[str, Any]:
        return {"source": ColumnDataSource({column: [] for column in columns}, name=name)}

    plot = figure(
        name="plot",
        x_range=(-1, 1),
        y_range=(-1, 1),
        tools="pan,wheel_zoom",
        active_scroll="wheel_zoom",
        toolbar_location=None,
        sizing_mode="stretch_both",
        min_border=0,
        outline_line_color=None,
        lod_threshold=10_000,
    )
    plot.axis.visible = plot.grid.visible = False
    if is_disc:
        plot.circle([0], [0], radius=1, fill_color=None, line_color="#888888")
    plot.segment("x", "y", "x1", "y1", color="#d5d5d5", **layer("edges", "x", "y", "x1", "y1"))
    dots = {"line_color": None, "size": "size"}
    plot.scatter("x", "y", fill_color="#e6e6e6", **dots, **layer("others", "x", "y", "size"))
    found = layer("found", "x", "y", "size", "colour", "start")
    points = plot.scatter("x", "y", fill_color="colour", **dots, **found)
    plot.add_tools(HoverTool(renderers=[points], tooltips="@start", limit=1))
    names = {
        "text_font_size": "12px",
        "text_font_style": "bold",
        "anchor": "bottom_center",
        "y_offset": -4,
    }
    names |= {"text_color": "#111111", "background_fill_color": "#ffffffcc", "padding": 1}
    plot.text("x", "y", "text", **names, **layer("names", "x", "y", "text"))
    ring = {"size": 18, "fill_color": None, "line_color": "#000000", "line_width": 2}
    plot.scatter("x", "y", **ring, **layer("chosen", "x", "y"))
    return json_item(plot)
