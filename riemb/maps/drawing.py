"""A map of documents: their places in the plane, a page that shows them, and a picture."""

import base64
import hashlib
import json
import re
import warnings
from collections import Counter
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

MOST_POINTS = 4000
_SHOWN_CHARACTERS, _LEGEND_CHARACTERS, _LEGEND_ROWS = 600, 40, 30
_LEAST_FOR_TSNE, _MOST_FEATURES, _DIRECTIONS = 10, 300, 100
_NO_GROUP, _GREY = "(none)", "#b0b0b0"


class Map(NamedTuple):
    """The lists have an entry for each point."""

    title: str
    total: int  # of the documents, which may be more than the points
    places: np.ndarray  # (points, 2), between 0 and 1
    names: list[str]
    texts: list[str]
    groupings: dict[str, list[str | None]]  # each is a way to colour the points


def main_components(features: Tensor) -> Tensor:
    """Narrow features as they are, and wide ones along their strongest directions."""
    from sklearn.utils.extmath import randomized_svd

    if features.shape[1] <= _MOST_FEATURES or len(features) < 2:
        return features
    centred = (features - features.mean(0)).numpy()
    left, values, _ = randomized_svd(centred, min(_DIRECTIONS, len(centred)), random_state=0)
    return torch.from_numpy(left * values)


def lay_out(features: Tensor, seed: int) -> np.ndarray:
    """t-SNE, or for a few points their first two principal components."""
    from sklearn.manifold import TSNE

    rows, places = (features - features.mean(0)).numpy(), np.zeros((len(features), 2))
    if np.abs(rows).max(initial=0) < 1e-6:
        return places + 0.5
    left, values, _ = np.linalg.svd(rows, full_matrices=False)
    places[:, : len(values)] = (left * values)[:, :2]
    if len(rows) >= _LEAST_FOR_TSNE:
        perplexity, start = min(30, len(rows) / 4), places / places[:, 0].std() * 1e-4
        options = {"perplexity": perplexity, "max_iter": 500, "angle": 0.7, "init": start}
        places = TSNE(random_state=seed, **options).fit_transform(left * values)
    places -= (places.max(0) + places.min(0)) / 2
    return 0.5 + places / max(2 * places.max(), 1e-9)


def write_page(chart: Map, path: Path) -> None:
    """Users' text goes in only as JSON, which the page's script shows as plain text."""
    points = []
    for place, name, text in zip(chart.places.tolist(), chart.names, chart.texts, strict=True):
        line = " ".join(text.split())
        shown = line if len(line) <= _SHOWN_CHARACTERS else f"{line[:_SHOWN_CHARACTERS]}…"
        # The box also finds the words that are not shown.
        rest = set(line.lower().split()) - set(shown.lower().split())
        points.append([*(round(x, 4) for x in place), name, shown, " ".join(sorted(rest))])
    groupings = []
    for title, groups in chart.groupings.items():
        colours, names = _colours(groups), [group or _NO_GROUP for group in groups]
        numbers = {name: number for number, name in enumerate(colours)}
        members = [numbers[name] for name in names]
        groupings.append({"title": title, "groups": list(colours.items()), "members": members})
    data = {"title": chart.title, "note": _note(chart), "points": points, "groupings": groupings}
    page = files("riemb.maps").joinpath("map.html").read_text("utf-8")
    (script,) = re.findall(r"<script>(.*)</script>", page, re.DOTALL)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = page.replace("{digest}", digest)
    path.write_text(page.replace("{data}", json.dumps(data).replace("<", "\\u003c")), "utf-8")


def write_picture(chart: Map, path: Path) -> None:
    """Coloured by the first grouping."""
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    title, groups = next(iter(chart.groupings.items()))
    colours, size = _colours(groups), min(40, 25_000 / max(len(groups), 1))
    # A name with dollar signs is no formula, and the font may lack some of its letters.
    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False}):
        figure = Figure((7, 7), dpi=200)
        axes = figure.add_subplot(aspect="equal")
        own = [colours[group or _NO_GROUP] for group in groups]
        axes.scatter(chart.places[:, 0], chart.places[:, 1], s=size, c=own, lw=0)
        axes.set_axis_off()
        axes.set_title(_note(chart), fontsize=9, loc="left")
        listed = list(colours)[:_LEGEND_ROWS]
        marks = [Line2D([], [], color=colours[name], marker="o", ls="") for name in listed]
        names = [f" {name[:_LEGEND_CHARACTERS]}" for name in listed]  # "_" would hide a name
        title += f" ({len(listed)} of {len(colours)})" if len(listed) < len(colours) else ""
        beside = {"bbox_to_anchor": (1, 0.5), "title": title, "frameon": False, "fontsize": 8}
        axes.legend(marks, names, loc="center left", **beside)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
            figure.savefig(path, format="png", bbox_inches="tight")


def _note(chart: Map) -> str:
    if len(chart.texts) == chart.total:
        return f"{chart.total:,} documents"
    return f"A sample of {len(chart.texts):,} of the {chart.total:,} documents"


def _colours(groups: list[str | None]) -> dict[str, str]:
    """The groups in their natural order. The largest get the most distinct colours."""
    from matplotlib import colormaps
    from matplotlib.colors import to_hex

    def natural(name: str) -> list[str]:
        return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]

    pairs, others = (list(map(colormaps[name], range(20))) for name in ("tab20", "tab20b"))
    del pairs[14:16]  # the greys
    palette = [*pairs[::2], *others[::4], *pairs[1::2], *others[2::4]]
    largest = [name for name, _ in Counter(filter(None, groups)).most_common()]
    colours = {name: to_hex(palette[at % len(palette)]) for at, name in enumerate(largest)}
    ordered = {name: colours[name] for name in sorted(colours, key=natural)}
    return ordered if all(groups) else ordered | {_NO_GROUP: _GREY}
