"""Arranges records in a table: some keys down, some across, and means over seeds within."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

from riemb.config.settings import InputSettings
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


class Scored(NamedTuple):
    """One run's score."""

    record: RunSummary
    entry: str  # of its metrics: a task, or TASK/BASELINE
    metric: str

    @property
    def score(self) -> float:
        return self.record.metrics[self.entry][self.metric]

    @property
    def name(self) -> str:
        return f"{self.entry.split('/')[0]}.{self.metric}"


@dataclass
class Table:
    title: str
    row_keys: list[str]
    column_keys: list[str]
    columns: list[Place]
    rows: dict[Row, list[Entry]]
    scored: dict[tuple[Row, Place], list[Scored]]  # the runs behind each entry


def offered_metrics(records: Sequence[RunSummary]) -> list[str]:
    """Each as TASK.METRIC."""
    found = (
        f"{task.split('/')[0]}.{name}"
        for record in records
        for task, scores in record.metrics.items()
        for name in scores
        if not name.endswith("_sd") and name != "sampled"
    )
    return list(dict.fromkeys(found))


def _keys_with_several_values(records: Sequence[RunSummary]) -> list[str]:
    """Among the finished runs."""
    values: dict[str, set[Any]] = defaultdict(set)
    for record in records:
        for key, value in record.settings.items() if record.status == cells.DONE else ():
            values[key].add(value)
    return [key for key in values if len(values[key]) > 1]


def data_keys(records: Sequence[RunSummary]) -> list[str]:
    """The keys by which the runs differ in the documents or labels that are scored."""
    differing = _keys_with_several_values(records)
    reading = {"data", "task.validation", *(f"data.{name}" for name in vars(InputSettings()))}
    # Tokenizing changes a corpus's content too, and leaves its documents as they are.
    if [key for key in differing if key.split(".")[0] == "data"] == ["data.content"]:
        reading.add("data.content")
    return [key for key in differing if key in reading]


def varying_keys(records: Sequence[RunSummary]) -> list[str]:
    """The swept keys, and the fewest others that tell the runs apart; never the seed."""
    swept = [key for record in records for key in record.swept if key != "seed"]
    differing = _keys_with_several_values(records)
    named = [key for key in ("data", "model") if key in differing and key not in swept]
    if "data.path" in swept and "data" in named:
        named.remove("data")
    keys = list(dict.fromkeys([*named, *swept]))
    if any(SOURCE in record.settings for record in records):
        keys.append(SOURCE)
    # Margins and the like follow from other keys, and so are tried last.
    order = ["manifold", "optimizer", *(f"model.{k}" for k in ("r1", "r2", "matrix_size", "dim"))]
    order += sorted(differing, key=lambda key: ("margin" in key or key.endswith(".content"), key))
    finished = [record for record in records if record.status == cells.DONE]

    def groups(chosen: list[str]) -> int:
        return len({place_of(record.settings, chosen) for record in finished})

    for key in order:
        if key != "seed" and groups([*keys, key]) > groups(keys):
            keys.append(key)
    return keys


def check_keys(records: Sequence[RunSummary], keys: list[str]) -> None:
    known = {METRIC, *(key for record in records for key in record.settings)}
    for key in keys:
        if key not in known or keys.count(key) > 1:
            raise InputError(
                f"{key!r} is not a key of these runs, or is named twice; they differ in "
                f"{', '.join(varying_keys(records)) or 'their seed alone'}"
            )


def arrange(
    records: Sequence[RunSummary],
    metrics: list[str],
    rows: list[str],
    columns: list[str],
    keys: list[str] | None = None,
) -> Table:
    """The `keys`, or those that vary, are added to the rows unless `columns` names them."""
    check_keys(records, rows + columns)
    keys = varying_keys(records) if keys is None else keys
    free = [key for key in keys if key not in rows + columns]
    if not columns and len(free) + len(rows) > 1 and free:
        columns = [next((key for key in (SOURCE, "model.r2") if key in free), free[-1])]
    rows = [key for key in free if key not in columns] + rows
    wanted = choose_metrics(offered_metrics(records), metrics, whole_task=not columns)
    if METRIC not in rows + columns and (len(wanted) > 1 or not columns):
        columns = [*columns, METRIC]
    if not rows and "model" not in columns:
        rows = ["model"]

    found: dict[tuple[Row, Place], dict[Any, Scored]] = defaultdict(dict)
    reasons: dict[tuple[Row, Place], str] = {}
    tasks = dict.fromkeys(name.split(".")[0] for name in wanted)
    for name in wanted:
        task, metric = name.split(".", 1)
        of_metric = {METRIC: metric if len(tasks) == 1 else name}
        for settings, status in _statuses(records, rows + columns):
            values = settings | of_metric
            reasons[Row("", place_of(values, rows)), place_of(values, columns)] = status
        for record in records:
            values = record.settings | of_metric
            for entry, scores in record.metrics.items():
                stem, _, baseline = entry.partition("/")
                if stem == task and metric in scores and baseline != "validation":
                    at = _row(baseline, values, rows), place_of(values, columns)
                    found[at][values.get("seed")] = Scored(record, entry, metric)

    scored = {at: list(by_seed.values()) for at, by_seed in found.items()}
    across = _in_order([column for _, column in reasons])
    down = [Row("", place) for place in _in_order([row.values for row, _ in reasons])]
    down += sorted({row: None for row, _ in found if row.baseline}, key=lambda row: row.baseline)
    entries = {
        row: [
            _entry(scored.get((row, c), []), reasons.get((row, c), cells.SKIPPED)) for c in across
        ]
        for row in down
    }
    title = wanted[0] if len(wanted) == 1 else ", ".join(tasks)
    return Table(title, rows, columns, across, entries, scored)


def _row(baseline: str, values: dict[str, Any], keys: list[str]) -> Row:
    if baseline in _SHARED_BASELINES:
        values = {key: values.get(key, "") for key in (METRIC, "data")}
    return Row(baseline, place_of(values, keys))


def _statuses(
    records: Sequence[RunSummary], keys: list[str]
) -> Iterator[tuple[dict[str, Any], str]]:
    """The settings of every cell of each sweep, and why it might have no score.

    A sweep has every combination of its own values, so that a cell that never began shows.
    """
    sweeps: dict[tuple[Any, ...], list[RunSummary]] = defaultdict(list)
    for record in records:
        fixed = [key for key in keys if key not in record.swept]
        sweeps[record.launch, tuple(fixed), place_of(record.settings, fixed)].append(record)
    for own in sweeps.values():
        values = [dict.fromkeys(record.settings.get(key, "") for record in own) for key in keys]
        for place in product(*values):
            yield dict(zip(keys, place, strict=True)), MISSING
    for record in records:
        if record.status != cells.DONE:
            yield record.settings, record.status


def _in_order(places: list[Place]) -> list[Place]:
    """Numbers ascend, and names stand in the order in which they came."""
    orders = [list(dict.fromkeys(values)) for values in zip(*places, strict=True)]
    for order in orders:
        if all(isinstance(value, int | float) for value in order):
            order.sort()
    return sorted(set(places), key=lambda place: list(map(list.index, orders, place)))


def _entry(runs: list[Scored], reason: str) -> Entry:
    if not runs:
        return Entry(None, status=reason)
    scores = [run.score for run in runs]
    record, entry, metric = runs[0]
    own_sd = record.metrics[entry].get(f"{metric}_sd")
    return Entry(
        statistics.fmean(scores), statistics.stdev(scores) if runs[1:] else own_sd, len(runs)
    )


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
