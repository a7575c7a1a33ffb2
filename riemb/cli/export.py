"""Write a model's words, senses or documents for other tools.

  riemb export checkpoint=runs/mine output=vectors.txt
  riemb export checkpoint=runs/mine output=documents.tsv table=documents

The suffix chooses the format: .txt or .vec for word2vec text, .bin for word2vec binary, .tsv for
TensorBoard's projector, .npy, .npz or .safetensors for an array, and .csv, .jsonl or .parquet for a
table. A further .gz, .bz2, .xz or .zst compresses the file.
"""

from dataclasses import dataclass

import riemb
from riemb.cli.arguments import parse
from riemb.cli.query import Query
from riemb.errors import InputError
from riemb.runs.settings import one_of, setting


@dataclass
class Export(Query):
    output: str | None = setting(None, "the file to write")
    table: str = setting("words", "what to write", one_of("words", "senses", "documents"))
    format: str | None = setting(
        None,
        "null: by the suffix",
        one_of(
            "text",
            "binary",
            "projector",
            "npy",
            "npz",
            "safetensors",
            "csv",
            "tsv",
            "jsonl",
            "parquet",
        ),
    )
    coordinates: str = setting(
        "stored", "similarity: distances follow the model's own", one_of("stored", "similarity")
    )
    overwrite: bool = setting(False, "replace files that are already there")


def run(arguments: list[str]) -> None:
    query = parse(Export, arguments, __doc__)
    if not query.output:
        raise InputError("name the file to write with output=FILE")
    paths, count, form = riemb.export(
        query.load(),
        query.output,
        query.table,
        format=query.format,
        overwrite=query.overwrite,
        coordinates=query.coordinates,
    )
    print(f"{count:,} vectors of {query.table}: {' and '.join(map(str, paths))}\n{form}")
