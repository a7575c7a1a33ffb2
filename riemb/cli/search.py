"""Find the documents that answer a query, or each query of a file.

  riemb search checkpoint=runs/papers text="vitamin D and bone loss"
  riemb search checkpoint=runs/papers queries=queries.jsonl k=100 output=run.trec

A file of queries has one to a line, or an id and a text in each row or object. Its results are a
TREC run, which names each document by its id or, where the data had none, by its row.
"""

import logging
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from riemb.cli.arguments import parse
from riemb.cli.hits import print_hits
from riemb.cli.query import Query
from riemb.errors import InputError
from riemb.runs.settings import between, one_of, setting

if TYPE_CHECKING:
    from riemb.model import Model

logger = logging.getLogger(__name__)


@dataclass
class Search(Query):
    text: str | None = setting(None, "one query")
    queries: str | None = setting(None, "a file of queries")
    k: int = setting(10, "how many documents to list for a query", between(1))
    method: str = setting("words", "hybrid adds BM25", one_of("words", "fit", "hybrid"))
    skip_own_id: bool = setting(False, "drop a hit that has the query's own id")
    output: str | None = setting(None, "the run file to write; null: print it")
    overwrite: bool = setting(False, "replace a file that is already there")


def run(arguments: list[str]) -> None:
    query = parse(Search, arguments, __doc__)
    if (query.text is None) == (query.queries is None):
        raise InputError('give either text="..." or queries=FILE')
    if query.text is not None and query.output is None:
        model = query.load()
        print_hits(model, model.search(query.text, query.k, query.method))
    else:
        _write_run(query)


def _write_run(query: Search) -> None:
    from riemb.datasets.judgments import read_query_file
    from riemb.io.safe_files import check_free, written_aside
    from riemb.queries.rankings import rank_by_id, run_lines
    from riemb.queries.text_search import read_queries, score_queries

    output = Path(query.output).expanduser() if query.output else None
    if output is not None:
        check_free(output, query.overwrite)
    texts = (
        read_query_file(Path(query.queries).expanduser()) if query.queries else {"1": query.text}
    )
    model = query.load()
    tokens = read_queries(model, [text or "" for text in texts.values()])
    scores = score_queries(model, tokens, query.method)
    rankings = rank_by_id(scores, texts, _names(model), query.k, query.skip_own_id)
    found = dict(zip(texts, rankings, strict=True))
    lines = [line for name, ranking in found.items() for line in run_lines(name, ranking)]
    empty = sum(not ranking for ranking in found.values())
    summary = f"{len(found):,} queries, {empty:,} of them with no result"
    if output is None:
        sys.stdout.writelines(lines)
        logger.info("%s", summary)
    else:
        with written_aside(output) as draft:
            draft.write_text("".join(lines), "utf-8", newline="\n")
        print(f"{summary}: {output}")


def _names(model: "Model") -> list[str]:
    if model.document_ids is None:
        logger.info("The data had no ids, so documents are named by their rows, from 0")
        return [str(row) for row in range(len(model.document_lengths))]
    # A bare number could be another document's id.
    return [name or f"row:{row}" for row, name in enumerate(model.document_ids)]
