"""What a map shows, whether it becomes a page or a figure."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from riemb.text.passes import sample_rows

MOST_POINTS = 50_000
NO_GROUP, _GREY = "(none)", "#b0b0b0"


class Map(NamedTuple):
    """The lists have an entry for each point."""

    title: str
    kind: str  # documents, words or nodes
    total: int  # of those, which may be more than the points
    places: np.ndarray  # (points, 2), between -1 and 1
    names: list[str]
    texts: list[str]
    groupings: dict[str, list[list[str]]]  # each is a way to colour: by a point's first group
    probabilities: list[float | None] | None = None  # of predictions
    edges: np.ndarray | None = None  # (edges, 2) points
    is_disc: bool = False

    @property
    def note(self) -> str:
        if len(self.names) == self.total:
            return f"{self.total:,} {self.kind}"
        return f"A sample of {len(self.names):,} of the {self.total:,} {self.kind}"


def shown_rows(count: int, seed: int, *kept: Sequence[int]) -> list[int]:
    """In order. Each list of `kept` rows is taken whole, as far as there is room."""
    rows: set[int] = set()
    for some in *kept, range(count):
        rest = [row for row in some if row not in rows]
        rows.update(rest[at] for at in sample_rows(len(rest), MOST_POINTS - len(rows), seed))
    return sorted(rows)


def groups_of(label: object) -> list[str]:
    return [] if label is None else list(map(str, label if isinstance(label, list) else [label]))


def colours_of(groups: list[list[str]]) -> dict[str, str]:
    """The groups in their natural order. The largest get the most distinct colours."""
    from colorcet import glasbey_dark as palette

    def natural(name: str) -> list[str]:
        return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]

    largest = [name for name, _ in Counter(name for own in groups for name in own).most_common()]
    colours = {name: palette[at % len(palette)] for at, name in enumerate(largest)}
    ordered = {name: colours[name] for name in sorted(colours, key=natural)}
    return ordered if all(groups) else ordered | {NO_GROUP: _GREY}
