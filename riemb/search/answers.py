"""`riemb.answer_queries`: the hits of many named queries, as a TREC run or a table."""

import logging
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from riemb.datasets.query_files import read_query_file
from riemb.io.outputs import choose_format, open_output
from riemb.io.safe_files import check_free
from riemb.io.table_writers import TABLE_SUFFIXES, Column, write_table
from riemb.model import Model
from riemb.ranking.queries import Text
from riemb.ranking.trec import by_id, run_lines
from riemb.search.filters import Where
from riemb.search.index import Index
from riemb.search.searchers import Hit, Search, searcher_of, self_matches
from riemb.text.fields import FileOptions

logger = logging.getLogger(__name__)

SUFFIXES = {".trec": ["trec"], **TABLE_SUFFIXES}
_COLUMNS = [Column("query", "typed"), Column("rank", "integer"), Column("id", "typed")]
_COLUMNS += [Column("score", "number")]
_PASSAGE_COLUMNS = [Column("text"), Column("start", "integer"), Column("end", "integer")]
_PASSAGE_COLUMNS += [Column("fields", "object")]


class Answers(NamedTuple):
    """What `riemb.answer_queries` gives. `hits` has each query's documents, as `(name, hit)`."""

    hits: dict[str, list[tuple[str, Hit]]]
    has_passages: bool

    def trec_lines(self) -> Iterator[str]:
        """The lines of a TREC run."""
        for query, hits in self.hits.items():
            yield from run_lines(query, [(name, hit["score"]) for name, hit in hits])

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a TREC run or, if the suffix names one, a table."""
        output = Path(path).expanduser()
        kind = choose_format(output, SUFFIXES, "trec")
        check_free(output, overwrite)
        if kind == "trec":
            with open_output(output) as file:
                file.writelines(map(str.encode, self.trec_lines()))
            return
        added = _PASSAGE_COLUMNS if self.has_passages else []
        rows = (
            (query, rank, name, hit["score"], *(hit[column.name] for column in added))
            for query, hits in self.hits.items()
            for rank, (name, hit) in enumerate(hits, 1)
        )
        write_table(output, kind, _COLUMNS + added, rows)


def answer_queries(
    model: Model | Index,
    queries: Mapping[str, Text] | str | os.PathLike[str],
    k: int = 10,
    method: str | None = None,
    where: Where | None = None,
    *,
    operators: bool = False,
    skip_own_id: bool | None = None,
    with_text: bool = True,
) -> Answers:
    """The k best documents for each query of a file, or of a dict by id, in trec_eval's order.

    The keywords are those of `riemb search`. Without `with_text`, a hit has only its score.
    """
    if not isinstance(queries, Mapping):
        queries = read_query_file(Path(queries).expanduser(), FileOptions(), False)
    searcher = searcher_of(model)
    if model.document_ids is None:
        logger.info("The data had no ids, so documents are named by their rows, from 0")
    skipped = self_matches(searcher, queries, skip_own_id)
    search, answers = Search(k + bool(skipped), method, where, operators), {}
    rankings = searcher.rankings([*queries.values()], search)
    for (names, ranked), query in zip(rankings, queries, strict=True):
        best = by_id(ranked, names, k, query if query in skipped else None)
        scores = [{"score": score} for score in best.scores.tolist()]
        hits = searcher.described(best, k) if with_text else scores
        answers[query] = list(zip(map(names.__getitem__, best.rows), hits, strict=True))
    return Answers(answers, searcher.has_passages and with_text)
