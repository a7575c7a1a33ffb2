"""Find the documents that answer a query, or each query of a file.

  riemb search checkpoint=runs/notes text="roll back a release"
  riemb search checkpoint=runs/notes text="roll back a release" where.status=open,new format=json
  riemb search checkpoint=runs/notes queries=queries.jsonl k=100 output=run.trec

where.FIELD=VALUES keeps the documents of an index that have one of these values in that field.
A value may be a range, as 100..500 or '>2024-06-01', or a pattern, as 'docs/*.md'.

In text, -word and NOT word exclude documents, and a phrase in double quotes must occur in them.

A file of queries has one to a line, or an id and a text in each line, row, object or TREC topic.
The data keys say how to read it. Its results are a TREC run, or a table if the output ends in
.csv, .tsv, .jsonl or .parquet. Documents are named by id or, where the data had none, by row.
"""

import json
import logging
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import riemb
from riemb.cli.arguments import parse, split_argument, unquote
from riemb.cli.hits import describe_hits, describe_rows, print_hits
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
    operators: bool | None = setting(
        None, 'read -word, NOT word and "a phrase" as operators; null: in text, not in a file'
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
    # Double quotes around the whole text make it a phrase, so they are kept.
    for argument in arguments:
        if re.fullmatch(r'text=".*"', argument, re.DOTALL):
            query.text = argument.removeprefix("text=")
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
    where = _where(filters)
    if query.queries or output:
        _answer_all(query, model, texts, where, output, kind)
        return
    found = _answer(model, query, where)
    if query.format == "json":
        print(json.dumps(found, indent=2))
    else:
        print_hits(model, found, query.text)


def _answer(model: Any, query: Search, where: Any) -> list[dict[str, Any]]:
    text, operators = query.text or "", query.operators is not False
    if isinstance(model, riemb.Index):
        with model.reading():
            ranked = model.ranked(text, query.k, query.method, where, operators)
            found = describe_hits(model, ranked.documents(), query.k)
    elif where:
        raise InputError("a model keeps no fields to filter by; make an index with riemb index")
    else:
        found = describe_rows(model, model.search(text, query.k, query.method, operators=operators))
    if not found:
        logger.info("No document fits the filters, phrases and exclusions of this query")
    return found


def _where(filters: list[str]) -> dict[str, list[str]] | None:
    """A value with commas stands for itself, and for each of its parts."""
    where: dict[str, list[str]] = {}
    for argument in filters:
        # A comparison may stand in place of the equals sign, as in where.price>=5.
        key, value = split_argument(re.sub(r"^([^=<>!]+)(?=[<>]|!=)", r"\1=", argument))
        parts = map(unquote, map(str.strip, value.removeprefix("[").removesuffix("]").split(",")))
        whole = [unquote(value)] if "," in value or not value.startswith("[") else []
        where.setdefault(key.removeprefix("where."), []).extend([*whole, *parts])
    return where or None


def _answer_all(
    query: Search, model: Any, texts: Queries, where: Any, output: Path | None, kind: str
) -> None:
    from riemb.search.trec import by_id, run_lines
    from riemb.searchers import rankings, self_matches

    has_ids = query.queries and model.document_ids
    skipped = self_matches(model, texts, query.skip_own_id if has_ids else bool(query.skip_own_id))
    if model.document_ids is None:
        logger.info("The data had no ids, so documents are named by their rows, from 0")
    operators = query.queries is None if query.operators is None else query.operators
    depth, shows_text = query.k + bool(skipped), kind != "trec" or query.format == "json"
    ranked = rankings(model, [*texts.values()], depth, query.method, where, operators)
    found: dict[str, list[tuple[str, dict[str, Any]]]] = {}
    for (names, hits), name in zip(ranked, texts, strict=True):
        hits = by_id(hits, names, query.k, name if name in skipped else None)
        if shows_text:
            described = describe_hits(model, hits, query.k, reads=False)
        else:
            described = [{"score": score} for score in hits.scores.tolist()]
        found[name] = list(zip(map(names.__getitem__, hits.rows), described, strict=True))
    empty = sum(not hits for hits in found.values())
    summary = f"{len(found):,} queries, {empty:,} of them with no result"
    scored = {name: [(id_, hit["score"]) for id_, hit in hits] for name, hits in found.items()}
    lines = (line for name, ranking in scored.items() for line in run_lines(name, ranking))
    if query.format == "json":
        print(json.dumps({q: [hit for _, hit in hits] for q, hits in found.items()}, indent=2))
    elif output is None:
        sys.stdout.writelines(list(lines))
    elif kind == "trec":
        with open_output(output) as file:
            file.writelines(map(str.encode, lines))
    else:
        _write_table(model, found, output, kind)
    if output is None:
        logger.info("%s", summary)
    else:
        print(f"{summary}: {output}")


def _write_table(model: Any, found: dict, output: Path, kind: str) -> None:
    columns = [Column("query", "typed"), Column("rank", "integer"), Column("id", "typed")]
    columns.append(Column("score", "number"))
    more = [
        Column("text"),
        Column("start", "integer"),
        Column("end", "integer"),
        Column("fields", "object"),
    ]
    more = more if isinstance(model, riemb.Index) else []
    rows = (
        (query, rank, name, hit["score"], *(hit[column.name] for column in more))
        for query, hits in found.items()
        for rank, (name, hit) in enumerate(hits, 1)
    )
    write_table(output, kind, columns + more, rows)
