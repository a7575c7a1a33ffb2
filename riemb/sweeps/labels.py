"""The words for a table's values, rows and metrics."""

import re
from collections.abc import Sequence
from typing import Any

from riemb.sweeps.report import METRIC, SOURCE, Row, Table

_METRIC_TITLES = {
    "macro_f1": "macro-F1",
    "micro_f1": "micro-F1",
    "ndcg@10": "nDCG@10",
    "wordsim353": "WordSim353",
    "simlex999": "SimLex-999",
    "simverb3500": "SimVerb-3500",
    **{name: name.upper() for name in ("nmi", "mi", "ari", "mrr", "men", "rg65")},
}


def shown(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return f"{value:.10g}" if isinstance(value, float) else re.sub(r"\s", " ", str(value))


def label(keys: Sequence[str], values: Sequence[Any]) -> str:
    """Such as "grassmann, r1=2": a name speaks for itself, and a number needs its key."""
    return ", ".join(
        shown(value)
        if isinstance(value, str) or key in (METRIC, SOURCE)
        else f"{key.split('.')[-1]}={shown(value)}"
        for key, value in zip(keys, values, strict=True)
        if value != ""
    )


def row_label(table: Table, row: Row) -> str:
    own = label(table.row_keys, row.values)
    return f"{row.baseline} ({own})" if row.baseline and own else row.baseline or own


def title_of(name: str) -> str:
    """For a figure: "Classification, macro-F1" from `classification.macro_f1`."""
    task, _, metric = name.partition(".")
    parts = (
        task.replace("_", " ").capitalize(),
        _METRIC_TITLES.get(metric, metric.replace("_", " ")),
    )
    return ", ".join(filter(None, parts))
