"""Picks, for each cell of a table, the settings with the best score on the validation split."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from riemb.errors import InputError
from riemb.sweeps import cells
from riemb.sweeps.report import (
    METRIC,
    SOURCE,
    Place,
    Table,
    arrange,
    check_keys,
    choose_metrics,
    data_keys,
    offered_metrics,
    place_of,
    varying_keys,
)
from riemb.sweeps.summaries import RunSummary

# Unless rows or columns are named, these stay in the table, and the other keys are picked.
_USUAL_AXES = (SOURCE, "model", "manifold", "model.r1", "model.r2")
# These always stay, or the largest model would be picked and stand for the smaller ones.
_SIZES = ("model.dim", "model.matrix_size")
# Each metric of these tasks is a benchmark of its own.
_BENCHMARK_TASKS = (
    *("word_similarity", "analogy", "entailment", "sense_induction", "categorization"),
    *("contextual_similarity", "sts"),
)


class Pick(NamedTuple):
    cell: dict[str, Any]
    chosen: dict[str, Any]
    validation: float  # means over the seeds
    test: float
    tries: int
    is_at_edge: bool  # so a better value may lie beyond those tried


def pick(
    records: Sequence[RunSummary],
    select: str,
    metrics: list[str],
    rows: list[str],
    columns: list[str],
) -> tuple[Table, list[Pick]]:
    """The table of the picked runs' test scores.

    `select` is `validation`, for the first metric on that split, or the name of a benchmark.
    """
    check_keys(records, rows + columns)
    reported, benchmark = _reported(offered_metrics(records), select, metrics)
    task, metric = reported[0].split(".", 1)
    varying = varying_keys(records)
    axes = [key for key in rows + columns if key != METRIC]
    axes = axes or [key for key in varying if key in _USUAL_AXES]
    # Scores on different data cannot be compared, or the easiest would always be picked.
    kept_keys = {*axes, *_SIZES, *data_keys(records)}
    axes = [key for key in varying if key in kept_keys] + [
        key for key in axes if key not in varying
    ]
    others = [key for key in varying if key not in axes]

    tries: dict[Place, dict[Place, list[RunSummary]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        if record.status == cells.DONE and metric in record.metrics.get(task, {}):
            tries[place_of(record.settings, axes)][place_of(record.settings, others)].append(record)

    def validation(runs: list[RunSummary]) -> float:
        if benchmark:
            return statistics.fmean(_benchmark_score(run, benchmark) for run in runs)
        return statistics.fmean(_validation_score(run, task, metric) for run in runs)

    picks, kept = [], [record for record in records if record.status != cells.DONE]
    for cell, groups in tries.items():
        chosen = max(groups, key=lambda values: validation(groups[values]))
        runs = groups[chosen]
        test = statistics.fmean(run.metrics[task][metric] for run in runs)
        of_cell, of_choice = (
            dict(zip(axes, cell, strict=True)),
            dict(zip(others, chosen, strict=True)),
        )
        is_at_edge = any(map(_is_extreme, chosen, zip(*groups, strict=True)))
        picks.append(Pick(of_cell, of_choice, validation(runs), test, len(groups), is_at_edge))
        kept += runs
    return arrange(kept, reported, rows, columns, axes), picks


def _is_extreme(value: Any, tried: Place) -> bool:
    are_numbers = all(isinstance(other, float) for other in tried)
    return are_numbers and len(set(tried)) > 2 and value in (min(tried), max(tried))


def _reported(offered: list[str], select: str, metrics: list[str]) -> tuple[list[str], str | None]:
    """The metrics to report, and the benchmark that chooses, which is never among them."""
    reported = choose_metrics(offered, metrics, whole_task=False)
    if select == "validation":
        return reported, None
    benchmarks = [name for name in offered if name.split(".")[0] in _BENCHMARK_TASKS]
    benchmark = next((name for name in benchmarks if select in (name, name.split(".", 1)[1])), None)
    if benchmark is None:
        choices = ", ".join(["validation", "none", *(name.split(".", 1)[1] for name in benchmarks)])
        raise InputError(f"for these runs, select must be one of {choices}; got {select!r}")
    candidates = reported if metrics else offered
    if not (others := [name for name in candidates if name != benchmark]):
        raise InputError(f"{select} chooses the settings, so report another metric than that")
    return others if metrics else others[:1], benchmark


def _benchmark_score(record: RunSummary, benchmark: str) -> float:
    task, metric = benchmark.split(".", 1)
    if metric not in record.metrics.get(task, {}):
        raise InputError(f"some runs have no score on {metric}, so it cannot choose among them")
    return record.metrics[task][metric]


def _validation_score(record: RunSummary, task: str, metric: str) -> float:
    scores = record.metrics.get(f"{task}/validation", {})
    if metric in scores:
        return scores[metric]
    # The STS Benchmark's splits are the names of its metrics.
    if "dev" in record.metrics[task]:
        return record.metrics[task]["dev"]
    if task in _BENCHMARK_TASKS:
        other = next((name for name in record.metrics[task] if name != metric), "BENCHMARK")
        raise InputError(
            f"{task} has no validation split. Choose on one benchmark and report another, as in "
            f"select={other} metric={metric}"
        )
    advice = "Give the judgments a split named validation"
    if task != "retrieval":
        advice = (
            "Give the data a split named validation, or score them all again: "
            f"riemb evaluate checkpoint=FOLDER task={task} validation=0.2"
        )
    raise InputError(f"some runs have no validation score for {task}. {advice}")
