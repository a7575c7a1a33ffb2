"""Reads a search benchmark: its queries, and which documents were judged relevant to each."""

import csv
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from riemb.datasets.downloads import find_data_file
from riemb.errors import InputError
from riemb.io.lines import find_plain, plain_name, read_lines
from riemb.io.numbers import is_number, read_score
from riemb.text.annotations import check_distinct
from riemb.text.documents import FileOptions, read_documents

# The splits that each named collection has judgments for.
COLLECTIONS = {"scifact": ("train", "test"), "cranfield": ("test",)}

# By query id, and then by document id: the grade.
Judgments = dict[str, dict[str, float]]


class Benchmark(NamedTuple):
    queries: Path
    judgments: dict[str, Path]  # by split
    corpus: Path | None


def named_benchmark(name: str) -> Benchmark:
    queries, corpus = (find_data_file(f"retrieval/{name}/{n}.jsonl") for n in ("queries", "corpus"))
    splits = {s: find_data_file(f"retrieval/{name}/qrels/{s}.tsv") for s in COLLECTIONS[name]}
    return Benchmark(queries, splits, corpus)


def folder_benchmark(folder: Path) -> Benchmark:
    """BEIR's layout: corpus.jsonl, queries.jsonl and qrels/SPLIT.tsv, compressed or not."""
    queries = find_plain(folder / "queries.jsonl")
    splits = {plain_name(path).stem: path for path in sorted(folder.glob("qrels/[!.]*"))}
    if queries is None or not splits:
        raise InputError(
            f"{folder} is not a folder with queries.jsonl and qrels/SPLIT.tsv; name other files "
            "with queries=FILE and judgments=FILE"
        )
    return Benchmark(queries, splits, find_plain(folder / "corpus.jsonl"))


def read_query_file(path: Path, encoding: str | None = None) -> dict[str, str | Sequence[str]]:
    """Each query's text by its id. In a file without ids, queries are numbered from 1."""
    documents = list(read_documents(path, FileOptions(encoding=encoding, beir=True)))
    if not documents:
        raise InputError(f"{path} holds no queries")
    ids = [document.id for document in documents]
    if any(ids) and None in ids:
        raise InputError(f"{path}: query {ids.index(None) + 1} has no id, though others have")
    check_distinct(ids, f"query in {path}")
    return {document.id or str(at): document.text for at, document in enumerate(documents, 1)}


def read_judgments(path: Path) -> Judgments:
    """BEIR's `query, document, grade` or TREC's `query, 0, document, grade`, headed or not."""
    judgments: Judgments = {}
    for number, line in enumerate(read_lines(path), 1):
        cells = _cells(unicodedata.normalize("NFC", line))
        if not cells or (not judgments and not is_number(cells[-1])):
            continue  # a blank line, a title or the header
        if len(cells) not in (3, 4):
            raise InputError(
                f"{path}, line {number}: expected a query's id, a document's id and a grade"
            )
        grade = read_score(cells[-1], path, number, len(cells) - 1)
        if judgments.setdefault(cells[0], {}).setdefault(cells[-2], grade) != grade:
            raise InputError(
                f"{path}, line {number}: document {cells[-2]} already has another grade for query "
                f"{cells[0]}"
            )
    if not judgments:
        raise InputError(f"{path} holds no judgments: a query's id, a document's id and a grade")
    return judgments


def _cells(line: str) -> list[str]:
    for delimiter in "\t ;,":
        (cells,) = csv.reader([line.strip()], delimiter=delimiter, skipinitialspace=True)
        if len(cells := [cell.strip() for cell in cells if cell.strip()]) in (3, 4):
            return cells
    return line.strip("\t ;,\n").split()
