"""Give new rows their labels or clusters, from the folder of `riemb classify` or `riemb cluster`.

  riemb predict checkpoint=runs/triage data.path=new.csv output=predicted.csv

The output is a .csv, .tsv, .jsonl or .parquet table. It has the input's columns, and then predicted
and probability, or cluster. These are empty for a row with no known word.
"""

from dataclasses import dataclass, field

import riemb
from riemb.cli.arguments import parse
from riemb.cli.query import EncoderWriter, TextInput
from riemb.errors import InputError
from riemb.io.settings import between, setting
from riemb.io.table_writers import TABLE_SUFFIXES


@dataclass
class Predict(EncoderWriter):
    data: TextInput = field(default_factory=TextInput)
    threads: int | None = setting(
        None, "CPU threads; null: all that are available", between(1, 4096)
    )


def run(arguments: list[str]) -> None:
    query = parse(Predict, arguments, __doc__)
    output, _ = query.file(TABLE_SUFFIXES, "csv") or (query.target("predicted.csv"), "")
    if not isinstance(fitted := query.stored(), riemb.Classifier | riemb.Clusters):
        raise InputError(
            f"{query.checkpoint} holds no classifier or clusters; make those from it with riemb "
            "classify or riemb cluster"
        )
    data = query.data.like(None)
    count = riemb.predict_table(
        fitted, data, output, threads=query.threads, overwrite=query.overwrite
    )
    print(f"{count:,} rows: {output}")
