"""Find the documents that answer a query, or each query of a file.

  riemb search checkpoint=runs/papers text="vitamin D and bone loss"
  riemb search checkpoint=runs/papers queries=queries.jsonl k=100 output=run.trec

A file of queries has one to a line, or an id and a text in each line, row, object or TREC topic.
The data keys say how to read it. Its results are a TREC run, or a table if the output ends in
.csv, .tsv, .jsonl or .parquet. Documents are named by id or, where the data had none, by row.
"""

import logging
import sys
from dataclasses import dataclass, field
from pathlib import Path

import riemb
from riemb.cli.arguments import parse
from riemb.cli.hits import print_hits
from riemb.cli.query import OwnTexts, Writer
from riemb.config.inputs import file_options
from riemb.datasets.query_files import Queries, read_query_file
from riemb.errors import InputError
from riemb.io.outputs import open_output
from riemb.io.settings import between, one_of, setting
from riemb.io.table_writers import TABLE_SUFFIXES, Column, write_table

logger = logging.getLogger(__name__)


@dataclass
class Search(Writer):
    text: str | None = setting(None, "one query")
    queries: str | None = setting(None, "a file of queries")
    k: int = setting(10, "how many documents to list for a query", between(1))
    method: str = setting("words", "hybrid adds BM25", one_of("words", "fit", "hybrid"))
    skip_own_id: bool | None = setting(
        None, "drop a hit with the query's id; null: if it has its text too"
    )
    number_queries: bool = setting(False, "number the queries from 1, in order")
    output: str | None = setting(None, "the file to write; null: print a TREC run")
    data: OwnTexts = field(default_factory=OwnTexts)


def run(arguments: list[str]) -> None:
    query = parse(Search, arguments, __doc__)
    if (query.text is None) == (query.queries is None):
        raise InputError('give either text="..." or queries=FILE')
    if query.text is not None and query.output is None:
        model = query.load(query.data)
        print_hits(model, model.search(query.text, query.k, query.method))
    else:
        _write_run(query)


def _write_run(query: Search) -> None:
    from riemb.search.rankings import run_lines

    output, kind = query.file({".trec": ["trec"], **TABLE_SUFFIXES}, "trec") or (None, "")
    found = _rankings(query)
    empty = sum(not ranking for ranking in found.values())
    summary = f"{len(found):,} queries, {empty:,} of them with no result"
    lines = (line for name, ranking in found.items() for line in run_lines(name, ranking))
    if output is None:
        sys.stdout.writelines(list(lines))
        logger.info("%s", summary)
        return
    if kind == "trec":
        with open_output(output) as file:
            file.writelines(map(str.encode, lines))
    else:
        columns = (
            Column("query"),
            Column("rank", "integer"),
            Column("id"),
            Column("score", "number"),
        )
        ranked = ((name, at, hit) for name in found for at, hit in enumerate(found[name], 1))
        write_table(output, kind, columns, ((name, at, *hit) for name, at, hit in ranked))
    print(f"{summary}: {output}")


def _rankings(query: Search) -> dict[str, list[tuple[str, float]]]:
    from riemb.search.rankings import rank_by_id
    from riemb.search.scoring import read_queries, score_queries
    from riemb.search.self_matches import skipped_ids

    texts: Queries = {"1": query.text or ""}
    if query.queries:
        path = Path(query.queries).expanduser()
        texts = read_query_file(path, file_options(query.data), query.number_queries)
    model = query.load(OwnTexts(query.data.path) if query.queries else query.data)
    scores = score_queries(model, read_queries(model, texts.values()), query.method)
    names = _names(model)
    has_ids = query.queries and model.document_ids
    skipped = skipped_ids(
        model, texts, names, query.skip_own_id if has_ids else bool(query.skip_own_id)
    )
    return dict(zip(texts, rank_by_id(scores, texts, names, query.k, skipped), strict=True))


def _names(model: "riemb.Model") -> list[str]:
    if model.document_ids is None:
        logger.info("The data had no ids, so documents are named by their rows, from 0")
        return [str(row) for row in range(len(model.document_lengths))]
    # A bare number could be another document's id.
    return [name or f"row:{row}" for row, name in enumerate(model.document_ids)]
