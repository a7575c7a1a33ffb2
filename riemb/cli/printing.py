"""Prints tables and scores."""

import math
from collections.abc import Iterable, Sequence

from riemb.io.aligned_text import aligned


def print_table(rows: Iterable[Sequence[str]]) -> None:
    print(aligned(rows), end="")


def print_scores(heading: str, results: dict[str, dict[str, float]]) -> None:
    """One line for each result, with a column for each metric."""
    rows = [{heading: name, **_cells(scores)} for name, scores in results.items()]
    names = list(dict.fromkeys(name for row in rows for name in row))
    print_table([names, *([row.get(name, "") for name in names] for row in rows)])


def _cells(scores: dict[str, float]) -> dict[str, str]:
    cells = figures(
        {key: value for key, value in scores.items() if key not in ("covered", "total")}
    )
    if "covered" in scores:
        covered, total = scores["covered"], scores["total"]
        cells["coverage"] = f"{covered}/{total} ({covered / max(total, 1):.0%})"
    return cells


def figures(scores: dict[str, float]) -> dict[str, str]:
    """Each metric as text, with its deviation if it has one."""
    return {
        name: ("-" if math.isnan(value) else f"{value:{',.0f' if name == 'sampled' else '.4f'}}")
        + (f" ± {scores[f'{name}_sd']:.4f}" if f"{name}_sd" in scores else "")
        for name, value in scores.items()
        if not name.endswith("_sd")
    }
