"""Give new rows their labels or clusters, from the folder of `riemb classify` or `riemb cluster`.

  riemb predict checkpoint=runs/triage data.path=new.csv output=predicted.csv

The output is a .csv, .tsv, .jsonl or .parquet table. It has the input's columns, and then predicted
and probability, or cluster. These are empty for a row with no known word.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import riemb
from riemb.cli.arguments import parse
from riemb.cli.labelled_rows import (
    CLUSTER,
    predicted_cells,
    predicted_columns,
    read_rows,
    report_unknown,
)
from riemb.cli.query import EncoderWriter, TextInput
from riemb.errors import InputError
from riemb.io.settings import between, setting
from riemb.io.table_writers import TABLE_SUFFIXES
from riemb.text.source import Document


@dataclass
class Predict(EncoderWriter):
    data: TextInput = field(default_factory=TextInput)
    threads: int | None = setting(
        None, "CPU threads; null: all that are available", between(1, 4096)
    )


def run(arguments: list[str]) -> None:
    query = parse(Predict, arguments, __doc__)
    output, kind = query.file(TABLE_SUFFIXES, "csv") or (query.target("predicted.csv"), "")
    from riemb.labelling.passes import in_blocks

    if not isinstance(fitted := query.stored(), riemb.Classifier | riemb.Clusters):
        raise InputError(
            f"{query.checkpoint} holds no classifier or clusters; make those from it with riemb "
            "classify or riemb cluster"
        )
    rows, unknown = read_rows(query.data.like(fitted.model_)), 0
    is_classifier = isinstance(fitted, riemb.Classifier)

    def cells(texts: list) -> list[Any]:
        if isinstance(fitted, riemb.Classifier):
            fitted.threads = query.threads
            return list(predicted_cells(fitted, fitted.predictions(texts)))
        return [[None if at < 0 else at] for at in fitted.nearest(texts, query.threads).tolist()]

    def predicted() -> Iterator[tuple[Document, Any]]:
        nonlocal unknown
        for block in in_blocks(rows.source.read(), "predicting", True, rows.count):
            added = cells([document.text for document in block])
            unknown += sum(own[0] is None for own in added)
            yield from zip(block, added, strict=True)

    rows.write(output, kind, predicted_columns(fitted) if is_classifier else [CLUSTER], predicted())
    report_unknown(unknown, "label" if is_classifier else "cluster")
    print(f"{rows.count:,} rows: {output}")
