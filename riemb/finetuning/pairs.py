"""A user's queries with the documents that answer them, and the part that is held out."""

import os
import random
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from riemb.config.inputs import find_source
from riemb.config.settings import InputSettings
from riemb.datasets.judgments import read_judgments
from riemb.datasets.query_files import read_query_file
from riemb.errors import InputError
from riemb.evaluation.retrieval import check_names
from riemb.io.lines import as_path
from riemb.text.annotations import check_document_ids
from riemb.text.rows import whole_text
from riemb.text.source import quiet

PathLike = str | os.PathLike[str]

_LEAST_DOCUMENTS = 20
_HELD_SHARE, _LEAST_HELD, _MOST_HELD = 0.1, 10, 1000  # of the queries
_COLUMNS = {"question": ("question", "query"), "answer": ("answer", "passage", "positive", "text")}


class Query(NamedTuple):
    text: str
    grades: dict[int, float]  # of its judged documents, by their rows

    @property
    def relevant(self) -> set[int]:
        return {row for row, grade in self.grades.items() if grade > 0}


class Pairs(NamedTuple):
    documents: list[str]
    training: list[Query]
    validation: list[Query]
    held: set[int]  # the documents that answer the validation's queries, which training never sees


def judged_pairs(data: InputSettings, queries: PathLike, judgments: PathLike, seed: int) -> Pairs:
    documents = [one for one in find_source(data).read() if whole_text(one.text).strip()]
    if not any(ids := [one.id for one in documents]):
        raise InputError("judgments name documents by id; name their column with data.id_column")
    check_document_ids(ids)
    texts, judged = read_query_file(as_path(queries)), read_judgments(as_path(judgments))
    rows = {name: row for row, name in enumerate(ids) if name is not None}
    check_names(judged, set(texts), set(rows), str(judgments), fate="they are left out")
    found = [
        Query(whole_text(texts[name]), {rows[one]: grades[one] for one in grades if one in rows})
        for name, grades in judged.items()
        if name in texts
    ]
    return _split([whole_text(one.text) for one in documents], found, seed)


def table_pairs(data: InputSettings, question_column: str | None, seed: int) -> Pairs:
    questions = _column(data, "question", question_column, "question_column")
    answers = _column(data, "answer", data.text_column, "data.text_column")
    return listed_pairs(zip(questions, answers, strict=True), seed)


def listed_pairs(pairs: Iterable[Any], seed: int) -> Pairs:
    """Copies of an answer are one document, and copies of a question one query."""
    rows: dict[str, int] = {}
    grades: dict[str, dict[int, float]] = {}
    for pair in pairs:
        if not (
            isinstance(pair, tuple | list) and [isinstance(t, str) for t in pair] == [True] * 2
        ):
            raise InputError(f"a pair must be a question and its answer, got {pair!r:.60}")
        if answer := pair[1].strip():
            grades.setdefault(pair[0].strip(), {})[rows.setdefault(answer, len(rows))] = 1
    return _split(list(rows), [Query(*query) for query in grades.items()], seed)


def _column(data: InputSettings, kind: str, given: str | None, key: str) -> list[str]:
    refusals = []
    for name in [given] if given else _COLUMNS[kind]:
        try:
            with quiet():
                source = find_source(replace(data, text_column=name, id_column="none"))
                return [whole_text(one.text) for one in source.read()]
        except InputError as refusal:
            refusals.append(refusal)
    raise InputError(
        f"{str(refusals[0]).partition('. ')[0]}. {key} names the column of the {kind}s, and a "
        "corpus takes queries=FILE and judgments=FILE"
    )


def _split(documents: list[str], queries: list[Query], seed: int) -> Pairs:
    """By document: a query is held out if all the documents that answer it are."""
    queries = [query for query in queries if query.text.strip() and query.relevant]
    answered = sorted({row for query in queries for row in query.relevant})
    if min(len(answered), len(queries)) < _LEAST_DOCUMENTS:
        raise InputError(
            f"there are too few pairs: {len(queries)} queries and {len(answered)} documents that "
            f"answer them. Fine-tuning needs {_LEAST_DOCUMENTS} of each, and gains little from "
            "fewer than several hundred"
        )
    wanted = min(_MOST_HELD, max(_LEAST_HELD, _HELD_SHARE * len(queries)))
    held: set[int] = set()
    complete: set[int] = set()
    answers, asking = [query.relevant for query in queries], defaultdict(list)
    for at, rows in enumerate(answers):
        for row in rows:
            asking[row].append(at)
    for rows in random.Random(seed).sample(answers, len(answers)):
        if len(complete) >= wanted:
            break
        if 2 * len(held | rows) <= len(answered):
            held |= rows
            complete |= {at for row in rows for at in asking[row] if answers[at] <= held}
    validation = [queries[at] for at in sorted(complete)]
    if not validation:
        raise InputError("no query can be held out, because most documents answer each of them")
    return Pairs(documents, [one for one in queries if one.relevant - held], validation, held)
