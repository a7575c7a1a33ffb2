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

import riemb
from riemb.cli.arguments import parse, split_argument, unquote
from riemb.cli.hits import print_hits
from riemb.cli.query import EncoderWriter, OwnTexts
from riemb.config.inputs import file_options
from riemb.datasets.query_files import Queries, read_query_file
from riemb.errors import InputError
from riemb.io.settings import between, one_of, setting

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
    explain: bool = setting(False, "show the parts of each hit's score")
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
    from riemb.search import answers, searchers

    output, kind = query.file(answers.SUFFIXES, "trec") or (None, "trec")
    texts: Queries = {"1": query.text or ""}
    if query.queries:
        path = Path(query.queries).expanduser()
        texts = read_query_file(path, file_options(query.data), query.number_queries)
    model = query.open(OwnTexts(query.data.path) if query.queries else query.data)
    operators = query.queries is None if query.operators is None else query.operators
    search = searchers.Search(query.k, query.method, _where(filters), operators)
    if query.explain and (
        query.queries or output or query.method or not isinstance(model, riemb.Index)
    ):
        raise InputError("explain is for one text that is printed, with an index's own method")
    if query.queries or output:
        found = answers.answer_queries(
            model,
            texts,
            **search._asdict(),
            skip_own_id=query.skip_own_id if query.queries else bool(query.skip_own_id),
            with_text=kind != "trec" or query.format == "json",
        )
        _show_all(found, query, output)
        return
    hits = searchers.searcher_of(model).answer(texts["1"], search)
    if query.explain and isinstance(model, riemb.Index):
        parts = model.explain(texts["1"], query.k, search.where, operators=operators)
        hits = [hit | {"parts": own} for hit, own in zip(hits, parts, strict=True)]
    if not hits:
        logger.info("No document fits the filters, phrases and exclusions of this query")
    if query.format == "json":
        print(json.dumps(hits, indent=2))
    else:
        print_hits(model, hits, query.text)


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


def _show_all(answers: "riemb.Answers", query: Search, output: Path | None) -> None:
    empty = sum(not hits for hits in answers.hits.values())
    summary = f"{len(answers.hits):,} queries, {empty:,} of them with no result"
    if output is not None:
        answers.save(output, overwrite=query.overwrite)
        print(f"{summary}: {output}")
        return
    if query.format == "json":
        by_query = {name: [hit for _, hit in hits] for name, hits in answers.hits.items()}
        print(json.dumps(by_query, indent=2))
    else:
        sys.stdout.writelines(list(answers.trec_lines()))
    logger.info("%s", summary)
