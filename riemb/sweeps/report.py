"""Arranges records in a table: some keys down, some across, and means over seeds within."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

from riemb.errors import InputError
from riemb.sweeps import cells
from riemb.sweeps.summaries import RunSummary

METRIC, SOURCE, MISSING = "metric", "source", "missing"
# These baselines do not depend on the model, so each stands once.
_SHARED_BASELINES = ("tfidf", "bm25", "bm25_stemmed")

Place = tuple[Any, ...]


class Entry(NamedTuple):
    mean: float | None
    sd: float | None = None
    runs: int = 0
    status: str = cells.DONE  # or why there is no mean


class Row(NamedTuple):
    baseline: str  # "" for the model itself
    values: Place


@dataclass
class Report:
    title: str
    row_keys: list[str]
    column_keys: list[str]
    columns: list[Place]
    rows: dict[Row, list[Entry]]


def offered_metrics(records: Sequence[RunSummary]) -> list[str]:
    """Each as TASK.METRIC."""
    found = (
        f"{task.split('/')[0]}.{name}"
        for record in records
        for task, scores in record.metrics.items()
        for name in scores
        if not name.endswith("_sd")
    )
    return list(dict.fromkeys(found))


def varying_keys(records: Sequence[RunSummary]) -> list[str]:
    """The swept keys, and the fewest others that tell the runs apart; never the seed."""
    keys = list(dict.fromkeys(key for record in records for key in record.swept if key != "seed"))
    others = dict.fromkeys(key for record in records for key in record.settings)
    if SOURCE in others:
        keys.append(SOURCE)
    # Margins and the like follow from other keys, and so are tried last.
    order = ["data", "model", "manifold", "optimizer"]
    order += [f"model.{key}" for key in ("r1", "r2", "matrix_size", "dim")]
    order += sorted(others, key=lambda key: ("margin" in key or key.endswith(".content"), key))
    finished = [record for record in records if record.status == cells.DONE]

    def groups(chosen: list[str]) -> int:
        return len({place_of(record.settings, chosen) for record in finished})

    for key in order:
        if key != "seed" and groups([*keys, key]) > groups(keys):
            keys.append(key)
    return keys


def arrange(
    records: Sequence[RunSummary], metrics: list[str], rows: list[str], columns: list[str]
) -> Report:
    """Keys that vary, and that neither `rows` nor `columns` names, are added to the rows."""
    known = {METRIC, *(key for record in records for key in record.settings)}
    for key in (*rows, *columns):
        if key not in known or (rows + columns).count(key) > 1:
            raise InputError(
                f"{key!r} is not a key of these runs, or is named twice; they differ in "
                f"{', '.join(varying_keys(records)) or 'their seed alone'}"
            )
    free = [key for key in varying_keys(records) if key not in rows + columns]
    if not columns and len(free) + len(rows) > 1 and free:
        columns = [next((key for key in (SOURCE, "model.r2") if key in free), free[-1])]
    rows = [key for key in free if key not in columns] + rows
    wanted = choose_metrics(offered_metrics(records), metrics, whole_task=not columns)
    if METRIC not in rows + columns and (len(wanted) > 1 or not columns):
        columns = [*columns, METRIC]
    rows = rows or ["model"] * ("model" not in columns)

    found: dict[tuple[Row, Place], dict[Any, tuple[float, float | None]]] = defaultdict(dict)
    reasons = {}
    one_task = len({name.split(".")[0] for name in wanted}) == 1
    for record, name in product(records, wanted):
        task, metric = name.split(".", 1)
        values = record.settings | {METRIC: metric if one_task else name}
        row, column = place_of(values, rows), place_of(values, columns)
        reasons[Row("", row), column] = MISSING if record.status == cells.DONE else record.status
        for own_task, scores in record.metrics.items():
            stem, _, baseline = own_task.partition("/")
            if stem == task and metric in scores and baseline != "validation":
                shared = place_of({key: values.get(key, "") for key in (METRIC, "data")}, rows)
                at = Row(baseline, shared if baseline in _SHARED_BASELINES else row)
                found[at, column][values.get("seed")] = scores[metric], scores.get(f"{metric}_sd")

    def axis(places: list[Place]) -> list[Place]:
        """Every combination of a sweep's values, so that a cell that never ran shows."""
        seen = [list(dict.fromkeys(values)) for values in zip(*places, strict=True)]
        seen = [sorted(v) if all(isinstance(x, int | float) for x in v) else v for v in seen]
        is_grid = len({tuple(sorted(record.swept)) for record in records}) == 1 and records[0].swept
        return [
            place
            for place in product(*seen)
            if (is_grid and SOURCE not in known) or place in places
        ]

    def entry(row: Row, column: Place) -> Entry:
        if not (runs := list(found.get((row, column), {}).values())):
            return Entry(
                None, status=cells.SKIPPED if row.baseline else reasons.get((row, column), MISSING)
            )
        means = [mean for mean, _ in runs]
        return Entry(
            statistics.fmean(means),
            statistics.stdev(means) if len(runs) > 1 else runs[0][1],
            len(runs),
        )

    across = axis([column for _, column in reasons])
    down = [Row("", place) for place in axis([row.values for row, _ in reasons])]
    down += sorted({row: None for row, _ in found if row.baseline}, key=lambda row: row.baseline)
    tasks = ", ".join(dict.fromkeys(name.split(".")[0] for name in wanted))
    entries = {row: [entry(row, column) for column in across] for row in down}
    return Report(wanted[0] if len(wanted) == 1 else tasks, rows, columns, across, entries)


def choose_metrics(offered: list[str], asked: list[str], whole_task: bool) -> list[str]:
    if not offered:
        raise InputError("these runs have no scores; train them with labelled data, or with task=")
    wanted = []
    for name in asked or [offered[0].split(".")[0] if whole_task else offered[0]]:
        matches = [full for full in offered if name in (full, *full.split(".", 1))]
        if not matches:
            raise InputError(f"no run has the metric {name!r}; they have {', '.join(offered)}")
        wanted += matches
    return list(dict.fromkeys(wanted))


def place_of(settings: dict[str, Any], keys: list[str]) -> Place:
    return tuple(settings.get(key, "") for key in keys)
