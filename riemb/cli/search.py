"""Find the documents that answer a query, or each query of a file.

  riemb search checkpoint=runs/notes text="roll back a release"
  riemb search checkpoint=runs/notes text="roll back a release" where.status=open,new format=json
  riemb search checkpoint=runs/notes queries=queries.jsonl k=100 output=run.trec

where.FIELD=VALUES keeps the documents of an index that have one of these values in that field.

A file of queries has one to a line, or an id and a text in each line, row, object or TREC topic.
The data keys say how to read it. Its results are a TREC run, or a table if the output ends in
.csv, .tsv, .jsonl or .parquet. Documents are named by id or, where the data had none, by row.
"""

import json
import logging
import sys
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import riemb
from riemb.cli.arguments import parse, split_argument, unquote
from riemb.cli.hits import describe_hits, print_hits
from riemb.cli.query import EncoderWriter, OwnTexts
from riemb.config.inputs import file_options
from riemb.datasets.query_files import Queries, read_query_file
from riemb.errors import InputError
from riemb.io.outputs import open_output
from riemb.io.settings import between, one_of, setting
from riemb.io.table_writers import TABLE_SUFFIXES, Column, write_table

logger = logging.getLogger(__name__)


@dataclass
class Search(EncoderWriter):
    text: str | None = setting(None, "one query")
    queries: str | None = setting(None, "a file of queries")
    k: int = setting(10, "how many documents to list for a query", between(1))
    method: str | None = setting(
        None,
        "how to score; null: hybrid for densities, and words otherwise",
        one_of("words", "fit", "hybrid"),
    )
    format: str = setting("table", "how to print", one_of("table", "json"))
    skip_own_id: bool | None = setting(
        None, "drop a hit that has the query's id; null: only if it also has its text"
    )
    number_queries: bool = setting(False, "number the queries from 1, in order")
    output: str | None = setting(None, "the file to write; null: print a TREC run")
    data: OwnTexts = field(default_factory=OwnTexts)


def run(arguments: list[str]) -> None:
    filters = [argument for argument in arguments if argument.startswith("where.")]
    query = parse(Search, [one for one in arguments if one not in filters], __doc__)
    if (query.text is None) == (query.queries is None):
        raise InputError('give either text="..." or queries=FILE')
    if query.output and query.format == "json":
        raise InputError("format says how to print; the suffix of the output says what is written")
    output, kind = query.file({".trec": ["trec"], **TABLE_SUFFIXES}, "trec") or (None, "trec")
    texts: Queries = {"1": query.text or ""}
    if query.queries:
        path = Path(query.queries).expanduser()
        texts = read_query_file(path, file_options(query.data), query.number_queries)
    model = query.open(OwnTexts(query.data.path) if query.queries else query.data)
    with model.reading() if isinstance(model, riemb.Index) else nullcontext():
        if query.queries or output:
            _answer_all(query, model, texts, _where(filters), output, kind)
            return
        from riemb.searchers import ranked_documents

        (ranked,) = ranked_documents(model, [texts["1"]], query.k, query.method, _where(filters))
        if not len(ranked.rows):
            model.search(texts["1"], 1, query.method)  # refuses a text with no known word
            logger.info("No document has these fields and answers the text")
        found = describe_hits(model, ranked, query.k)
        if query.format == "json":
            print(json.dumps(found, indent=2))
        else:
            print_hits(model, found, query.text)


def _where(filters: list[str]) -> dict[str, list[str]] | None:
    """A value with commas stands for itself, and for each of its parts."""
    where: dict[str, list[str]] = {}
    for key, value in map(split_argument, filters):
        parts = map(unquote, map(str.strip, value.removeprefix("[").removesuffix("]").split(",")))
        where.setdefault(key.removeprefix("where."), []).extend([unquote(value), *parts])
    return where or None


def _answer_all(
    query: Search, model: Any, texts: Queries, where: Any, output: Path | None, kind: str
) -> None:
    from riemb.search.trec import run_lines, with_ids
    from riemb.searchers import in_trec_order, ranked_documents, self_matches

    has_ids, names = query.queries and model.document_ids, _names(model)
    skipped = self_matches(model, texts, query.skip_own_id if has_ids else bool(query.skip_own_id))
    ranked = ranked_documents(
        model, [*texts.values()], query.k + bool(skipped), query.method, where
    )
    found = dict(
        zip(texts, in_trec_order(ranked, list(texts), names, query.k, skipped), strict=True)
    )
    empty = sum(not len(one.rows) for one in found.values())
    summary = f"{len(found):,} queries, {empty:,} of them with no result"
    lines = (line for name, one in found.items() for line in run_lines(name, with_ids(one, names)))
    if query.format == "json":
        hits = {
            name: describe_hits(model, one, query.k, reads=False) for name, one in found.items()
        }
        print(json.dumps(hits, indent=2))
    elif output is None:
        sys.stdout.writelines(list(lines))
    elif kind == "trec":
        with open_output(output) as file:
            file.writelines(map(str.encode, lines))
    else:
        _write_table(model, found, names, output, kind)
    if output is None:
        logger.info("%s", summary)
    else:
        print(f"{summary}: {output}")


def _write_table(model: Any, found: dict, names: list[str], output: Path, kind: str) -> None:
    columns = [Column("query"), Column("rank", "integer"), Column("id"), Column("score", "number")]
    more = [
        Column("text"),
        Column("start", "integer"),
        Column("end", "integer"),
        Column("fields", "object"),
    ]
    more = more if isinstance(model, riemb.Index) else []
    rows = (
        (name, at, names[hit["row"]], hit["score"], *(hit[column.name] for column in more))
        for name, ranked in found.items()
        for at, hit in enumerate(describe_hits(model, ranked, len(ranked.rows), reads=False), 1)
    )
    write_table(output, kind, columns + more, rows)


def _names(model: Any) -> list[str]:
    if model.document_ids is None:
        logger.info("The data had no ids, so documents are named by their rows, from 0")
        return [
            str(row)
            for row in range(
                len(model if isinstance(model, riemb.Index) else model.document_lengths)
            )
        ]
    # A bare number could be another document's id.
    return [name or f"row:{row}" for row, name in enumerate(model.document_ids)]
