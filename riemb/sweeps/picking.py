"""Picks, for each cell of a table, the settings with the best score on the validation split."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from riemb.config.settings import InputSettings
from riemb.errors import InputError
from riemb.sweeps import cells
from riemb.sweeps.report import (
    METRIC,
    SOURCE,
    Report,
    arrange,
    choose_metrics,
    offered_metrics,
    place_of,
    varying_keys,
)
from riemb.sweeps.summaries import RunSummary

# Unless rows or columns are named, these stay in the table, and the other keys are picked.
_USUAL_AXES = (SOURCE, "data", "model", "model.r1", "model.r2")


class Pick(NamedTuple):
    cell: dict[str, Any]
    chosen: dict[str, Any]
    validation: float  # means over the seeds
    test: float


def pick(
    records: Sequence[RunSummary], metrics: list[str], rows: list[str], columns: list[str]
) -> tuple[Report, list[Pick]]:
    """The table of the picked runs' test scores. The first metric decides."""
    deciding = choose_metrics(offered_metrics(records), metrics, whole_task=False)[0]
    task, metric = deciding.split(".", 1)
    varying = varying_keys(records)
    axes = [key for key in rows + columns if key != METRIC]
    axes = axes or [key for key in varying if key in _USUAL_AXES]
    arrange(records, metrics, rows, columns)  # refuses a key that the runs do not have
    # Scores on different data cannot be compared, or the easiest would always be picked.
    axes = [key for key in varying if _chooses_data(key, varying) and key not in axes] + axes
    others = [key for key in varying if key not in axes]

    candidates: dict[Any, dict[Any, list[RunSummary]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        if record.status == cells.DONE and metric in record.metrics.get(task, {}):
            candidates[place_of(record.settings, axes)][place_of(record.settings, others)].append(
                record
            )

    def validation(runs: list[RunSummary]) -> float:
        return statistics.fmean(_validation_score(run, task, metric) for run in runs)

    picks, kept = [], [record for record in records if record.status != cells.DONE]
    for cell, groups in candidates.items():
        chosen = max(groups, key=lambda values: validation(groups[values]))
        runs = groups[chosen]
        test = statistics.fmean(run.metrics[task][metric] for run in runs)
        named = (dict(zip(*pair, strict=True)) for pair in ((axes, cell), (others, chosen)))
        picks.append(Pick(next(named), next(named), validation(runs), test))
        kept += runs
    shown = {*axes, "seed", "data", "model"} - set(others)
    narrowed = [
        replace(run, swept=axes, settings={k: v for k, v in run.settings.items() if k in shown})
        for run in kept
    ]
    return arrange(narrowed, metrics or [deciding], rows, columns), picks


def _chooses_data(key: str, varying: list[str]) -> bool:
    """Whether the key says which documents or labels are scored, and not how they are split up."""
    if key == "data.content":
        return not any(other.split(".")[0] == "data" for other in varying if other != key)
    name = key.removeprefix("data.")
    return key in ("data", "task.validation") or (name != key and hasattr(InputSettings, name))


def _validation_score(record: RunSummary, task: str, metric: str) -> float:
    scores = record.metrics.get(f"{task}/validation", {})
    if metric in scores:
        return scores[metric]
    # The STS Benchmark's splits are the names of its metrics.
    if "dev" in record.metrics[task]:
        return record.metrics[task]["dev"]
    raise InputError(
        f"some runs have no validation score for {task}. Give the data a split named validation, "
        f"or score them all again: riemb evaluate checkpoint=FOLDER task={task} validation=0.2"
    )
