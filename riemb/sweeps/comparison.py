"""Compares a table's cells: their costs, their differences, the best one, and what else differs."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from riemb.errors import InputError
from riemb.sweeps.labels import label, row_label, shown
from riemb.sweeps.report import METRIC, Row, Scored, Table, data_keys, place_of
from riemb.sweeps.significance import ALPHA, Observed, against, margin_of_mean
from riemb.sweeps.summaries import RunSummary, typed


class Facts(NamedTuple):
    """Of one cell. Both intervals are at 95%."""

    ci_low: float | None = None
    ci_high: float | None = None
    parameters: int | None = None
    seconds: float | None = None
    sphere_stage: float | None = None
    difference: float | None = None  # from the reference cell
    difference_low: float | None = None
    difference_high: float | None = None
    p_value: float | None = None
    best: bool = False  # no cell is shown to be better


@dataclass
class ComparedCell:
    name: str
    row: Row
    column: int
    runs: list[Scored]
    facts: Facts = Facts()  # noqa: RUF009

    @property
    def mean(self) -> float:
        return statistics.fmean(run.score for run in self.runs)

    @property
    def settings(self) -> dict[str, Any]:
        return self.runs[0].record.settings


class Comparison(NamedTuple):
    """Of the cells that have one metric on the same data."""

    metric: str  # as TASK.METRIC
    cells: list[ComparedCell]
    notes: list[str]


def compare(table: Table, reference: str | None) -> list[Comparison]:
    """`reference` holds keys with their values; without it, the first cell is the reference."""
    of_data = data_keys([run.record for runs in table.scored.values() for run in runs])
    groups: dict[tuple[Any, ...], list[ComparedCell]] = defaultdict(list)
    for row in table.rows:
        for at, column in enumerate(table.columns):
            if runs := table.scored.get((row, column)):
                cell = ComparedCell(_name(table, row, column), row, at, runs)
                groups[runs[0].name, place_of(cell.settings, of_data)].append(cell)
    wanted = _reference_values(reference)
    if not any(_matches(cell, wanted) for cells in groups.values() for cell in cells):
        raise InputError(f"no cell has {reference}; an example is reference=model.r1=1,model.r2=1")
    return [_compare(metric, cells, wanted) for (metric, _), cells in groups.items()]


def _name(table: Table, row: Row, column: tuple[Any, ...]) -> str:
    own_column = [
        "" if key == METRIC else v for key, v in zip(table.column_keys, column, strict=True)
    ]
    parts = row_label(table, row), label(table.column_keys, own_column)
    return ", ".join(filter(None, parts)) or "all"


def _reference_values(reference: str | None) -> dict[str, Any]:
    parts = (part.partition("=") for part in (reference or "").split(",") if part.strip())
    return {key.strip(): typed(value.strip()) for key, _, value in parts}


def _matches(cell: ComparedCell, wanted: dict[str, Any]) -> bool:
    is_equal = (key in cell.settings and cell.settings[key] == wanted[key] for key in wanted)
    return not cell.row.baseline and all(is_equal)


def _compare(metric: str, cells: list[ComparedCell], wanted: dict[str, Any]) -> Comparison:
    observed = [_observed(cell.runs) for cell in cells]
    for cell, own in zip(cells, observed, strict=True):
        cell.facts = _own_facts(cell, margin_of_mean(own.scores))
    if len(cells) == 1:
        return Comparison(metric, cells, [])

    reference = next((at for at, cell in enumerate(cells) if _matches(cell, wanted)), 0)
    for at, (mean, margin, p_value) in against(reference, observed).items():
        low, high = _interval(mean, margin)
        cells[at].facts = cells[at].facts._replace(
            difference=mean, difference_low=low, difference_high=high, p_value=p_value
        )
    if lone := [cell.name for cell, own in zip(cells, observed, strict=True) if len(own.seeds) < 2]:
        which = "every cell has" if len(lone) == len(cells) else f"{'; '.join(lone)} has only"
        return Comparison(metric, cells, [f"No cell is called the best, since {which} one seed."])

    top = max(range(len(cells)), key=lambda at: cells[at].mean)
    tests = against(top, observed)
    tied = [top, *(at for at, own in tests.items() if (own.p_value or 0) >= ALPHA)]
    for at in tied:
        cells[at].facts = cells[at].facts._replace(best=True)
    names = "; ".join(cells[at].name for at in tied)
    verdict = f"The best cell is {names}." if len(tied) == 1 else f"These tie for first: {names}."
    has_items = all(own.resampled is not None for own in observed)
    method = (
        f"Differences are from {cells[reference].name}. Each p is over the seeds"
        f"{' and the paired test items' if has_items else ' alone'}, with Holm's correction."
    )
    return Comparison(metric, cells, [verdict, method])


def _observed(runs: list[Scored]) -> Observed:
    runs = sorted(runs, key=lambda run: str(run.record.settings.get("seed")))
    resampled = [run.record.resampled.get(run.entry, {}).get(run.metric) for run in runs]
    return Observed(
        seeds=[run.record.settings.get("seed") for run in runs],
        scores=np.array([run.score for run in runs]),
        resampled=np.array(resampled) if all(resampled) else None,
    )


def _own_facts(cell: ComparedCell, margin: float | None) -> Facts:
    interval = _interval(cell.mean, margin)
    if cell.row.baseline:
        return Facts(*interval)
    on_sphere = (run.record.sphere_scores.get(run.entry, {}).get(run.metric) for run in cell.runs)
    seconds = _mean_if_known(run.record.seconds for run in cell.runs)
    return Facts(*interval, cell.runs[0].record.parameters, seconds, _mean_if_known(on_sphere))


def _interval(mean: float, margin: float | None) -> tuple[float | None, float | None]:
    return (None, None) if margin is None else (mean - margin, mean + margin)


def _mean_if_known(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.fmean(known) if known else None


def other_differences(table: Table, picked: Sequence[str]) -> Iterator[str]:
    """A line for each resolved setting that differs among the runs, beyond the table's keys."""
    axes = [key for key in table.row_keys + table.column_keys if key != METRIC]
    records = [run.record for runs in table.scored.values() for run in runs]
    keys = dict.fromkeys(key for record in records for key in record.settings | record.options)
    for key in keys:
        if key in (*axes, *picked, "seed"):
            continue
        known = [record for record in records if key in record.settings | record.options]
        values = [(record.settings | record.options)[key] for record in known]
        if len(set(values)) > 1:
            yield f"{key}: {_values_by_cell(known, values, [*axes, *picked])}"


def _values_by_cell(records: list[RunSummary], values: list[Any], keys: list[str]) -> str:
    """The values, with those of the fewest keys that decide them."""
    for count in range(1, min(len(keys), 3) + 1):
        for some in map(list, combinations(keys, count)):
            places = [place_of(record.settings, some) for record in records]
            by_place = dict(zip(places, values, strict=True))
            if len(by_place) == len(set(zip(places, values, strict=True))):
                parts = (f"{shown(v)} at {label(some, place)}" for place, v in by_place.items())
                return "; ".join(parts)
    return ", ".join(map(shown, dict.fromkeys(values)))
