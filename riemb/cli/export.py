"""Write a model's words, senses or documents for other tools.

  riemb export checkpoint=runs/mine output=vectors.txt
  riemb export checkpoint=runs/mine output=documents.tsv table=documents
  riemb export checkpoint=runs/triage output=shared

The suffix chooses the format: .txt or .vec for word2vec text, .bin for word2vec binary, .tsv for
TensorBoard's projector, .npy, .npz or .safetensors for an array, and .csv, .jsonl or .parquet for a
table. A further .gz, .bz2, .xz or .zst compresses the file.

A classifier or clusters go to an output without a suffix as a folder to share. It has all that
`riemb predict` needs, and none of the rows.
"""

from dataclasses import dataclass
from typing import Any

import riemb
from riemb.cli.arguments import parse
from riemb.cli.query import Writer
from riemb.io.settings import one_of, setting

_FORMATS = ["text", "binary", "projector", "npy", "npz", "safetensors"]
_FORMATS += ["csv", "tsv", "jsonl", "parquet"]


@dataclass
class Export(Writer):
    table: str = setting("words", "what to write", one_of("words", "senses", "documents"))
    format: str | None = setting(
        None, "the file format; null: by the output's suffix", one_of(*_FORMATS)
    )
    coordinates: str = setting(
        "stored", "similarity: distances follow the model's own", one_of("stored", "similarity")
    )


def run(arguments: list[str]) -> None:
    query = parse(Export, arguments, __doc__)
    output = query.target("FILE")
    stored = query.stored()
    is_fitted = hasattr(stored, "head_")
    if is_fitted and not (output.suffix or query.format):
        shared = stored.without_rows() if isinstance(stored, riemb.Clusters) else stored
        shared.save(output, overwrite=query.overwrite)
        print(f"all that riemb predict needs, and no row of the data: {output}")
        return
    options: Any = {key: getattr(query, key) for key in ("format", "overwrite", "coordinates")}
    paths, count, form = riemb.export(query.load(stored=stored), output, query.table, **options)
    print(f"{count:,} vectors of {query.table}: {' and '.join(map(str, paths))}\n{form}")
