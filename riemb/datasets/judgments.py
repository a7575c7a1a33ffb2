"""Finds a search benchmark's files, and reads which documents were judged relevant to a query."""

import unicodedata
from pathlib import Path
from typing import NamedTuple

from riemb.datasets.downloads import find_data_file
from riemb.errors import InputError
from riemb.io.headers import fold_name
from riemb.io.lines import find_plain, plain_name
from riemb.io.numbers import read_score
from riemb.io.tables import Expected, open_table

# The splits that each named collection has judgments for.
COLLECTIONS = {"scifact": ("train", "test"), "cranfield": ("test",)}

# How the names of the query's, the document's and the grade's columns start.
_NAMES = ("query", "qid", "topic"), ("corpus", "doc", "pid"), ("score", "rel", "grade", "label")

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


def read_judgments(path: Path) -> Judgments:
    """BEIR's `query, document, grade` or TREC's `query, 0, document, grade`, headed or not."""
    table = open_table(path, Expected("\t;, ", 3, notes=("#",)))
    if table.width > 4:
        raise InputError(f"{path} has {table.width} columns; judgments have three, or TREC's four")
    names = [fold_name(name) for name in table.names or ()]
    named = [[at for at, name in enumerate(names) if name.startswith(starts)] for starts in _NAMES]
    usual = 0, table.width - 2, table.width - 1
    query, document, grade = (found[0] for found in named) if all(named) else usual
    table.announce(query=query, document=document, grade=grade)
    judgments: Judgments = {}
    for line, row in table.rows():
        cells = [unicodedata.normalize("NFC", cell.strip()) for cell in row]
        if not (cells[query] and cells[document]):
            raise InputError(f"{path}, line {line}: a judgment needs a query's and a document's id")
        value = read_score(cells[grade], path, line, grade)
        if judgments.setdefault(cells[query], {}).setdefault(cells[document], value) != value:
            raise InputError(
                f"{path}, line {line}: document {cells[document]} already has another grade for "
                f"query {cells[query]}"
            )
    if not judgments:
        raise InputError(f"{path} holds no judgments: a query's id, a document's id and a grade")
    return judgments
