"""Fit new documents to a trained model, with its words frozen. An index gives their densities.

  riemb embed checkpoint=runs/mine data.path=new.txt output=new.safetensors

A .safetensors or .npz file holds `documents`, (n, d, r2), and `document_lengths`, and a .npy file
the first of these. Row i is document i, and ids, labels and splits go to a JSON file beside it.
A .csv, .tsv, .jsonl or .parquet table has a row for each document, with its point's columns end to
end. A document with no known word has length 0 and a point of zeros.
"""

import json
import logging
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from riemb.cli.arguments import parse
from riemb.cli.query import TextInput, Writer
from riemb.errors import InputError
from riemb.io.lines import plain_name
from riemb.io.outputs import choose_format, open_output
from riemb.io.safe_files import check_free
from riemb.io.settings import between, setting
from riemb.io.table_writers import TABLE_FORMATS, TABLE_SUFFIXES, Column, write_table
from riemb.io.vector_writers import ARRAY_SUFFIXES, label_column, write_arrays
from riemb.text.annotations import Annotator

logger = logging.getLogger(__name__)

_BLOCK_DOCUMENTS = 50_000


@dataclass
class Embed(Writer):
    data: TextInput = field(default_factory=TextInput)
    epochs: int | None = setting(
        None, "passes over each text; null: as many as the model was trained for", between(1)
    )
    threads: int | None = setting(
        None, "CPU threads; null: all that are available", between(1, 4096)
    )


def run(arguments: list[str]) -> None:
    query = parse(Embed, arguments, __doc__)
    output = query.target("FILE.safetensors")

    kind = choose_format(
        output, {**ARRAY_SUFFIXES, **TABLE_SUFFIXES, ".txt": ["tsv"]}, "safetensors"
    )
    stem = plain_name(output).name.removesuffix(f".{kind}")
    beside = output.with_name(f"{stem}.documents.json")
    for path in [output] if kind in TABLE_FORMATS else [output, beside]:
        check_free(path, query.overwrite)
    model = query.load()
    source = query.data.source(model)
    documents, annotator = iter(source.read()), Annotator(source.exact_labels)
    blocks = []
    while block := list(islice(documents, _BLOCK_DOCUMENTS)):
        texts = [document.text for document in block]
        fitted = model.embed(texts, epochs=query.epochs, threads=query.threads)
        blocks.append((fitted.cpu().numpy(), model.bags(texts).lengths))
        for document in block:
            annotator.add(document)
    if not blocks:
        raise InputError(f"{source.origin} is empty")

    points, lengths = map(np.concatenate, zip(*blocks, strict=True))
    if empty := int((lengths == 0).sum()):
        logger.warning("%d documents have no known word; their points are zeros", empty)
    notes = annotator.annotations().columns()
    if kind in TABLE_FORMATS:
        _write_table(output, kind, notes, points, lengths)
    else:
        with open_output(output) as file:
            write_arrays(file, kind, {"documents": points, "document_lengths": lengths})
        if notes or beside.exists():
            with open_output(beside) as file:
                file.write(json.dumps(notes, ensure_ascii=False).encode() + b"\n")
    print(f"{len(points):,} documents: {output}")


def _write_table(
    path: Path, kind: str, notes: dict[str, list[Any]], points: np.ndarray, lengths: np.ndarray
) -> None:

    vectors = points.swapaxes(1, 2).reshape(len(points), -1)
    columns = {
        Column("id", "typed"): notes.get("ids") or list(map(str, range(len(points)))),
        label_column(notes.get("labels", [])): notes.get("labels"),
        Column("split"): notes.get("splits"),
        Column("length", "integer"): lengths.tolist(),
        Column("vector", "vector", vectors.shape[1]): list(vectors),
    }
    present = {column: cells for column, cells in columns.items() if cells}
    write_table(path, kind, list(present), zip(*present.values(), strict=True))
