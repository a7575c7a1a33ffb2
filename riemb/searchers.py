"""Ranks the documents of a model or of an index alike, for a file of queries."""

from collections.abc import Iterator, Mapping, Sequence

from riemb.errors import InputError
from riemb.indexes import Index, Text
from riemb.model import Model
from riemb.search.filters import Where
from riemb.search.ranking import Ranked
from riemb.search.scoring import rank_documents
from riemb.search.self_matches import skipped_in_index, skipped_in_run
from riemb.search.trec import by_id
from riemb.text.annotations import check_distinct


def ranked_documents(
    model: Model | Index,
    texts: list[Text],
    k: int,
    method: str | None,
    where: Where | None = None,
    operators: bool = False,
) -> list[Ranked]:
    if isinstance(model, Index):
        return [ranked.documents() for ranked in model.rank(texts, k, method, where, operators)]
    if where:
        raise InputError("a model keeps no fields to filter by; make an index with riemb index")
    return list(rank_documents(model, texts, k, method, operators))


def rankings(
    model: Model | Index,
    texts: list[Text],
    k: int,
    method: str | None,
    where: Where | None,
    operators: bool,
) -> Iterator[tuple[list[str], Ranked]]:
    """Each text's documents, with the names of all rows as they are while it is the current one."""
    if isinstance(model, Model):
        names = _names(model.document_ids, len(model.document_lengths))
        found = ranked_documents(model, texts, k, method, where, operators)
        yield from ((names, ranked) for ranked in found)
        return
    named = None
    for stored, ranked in model.rank_each(texts, k, method, where, operators):
        if stored is not named:
            named, names = stored, _names(stored.ids, len(stored))
        yield names, ranked.documents()


def _names(ids: list[str | None] | None, count: int) -> list[str]:
    if ids is None:
        return list(map(str, range(count)))
    check_distinct(ids, "document")
    # A bare number could be another document's id.
    return [name or f"row:{row}" for row, name in enumerate(ids)]


def self_matches(
    model: Model | Index, queries: Mapping[str, Text], skip_own_id: bool | None
) -> set[str]:
    """The queries that should not find the document of their own id.

    Unless `skip_own_id` decides, these are the ones that have that document's text too.
    """
    if skip_own_id is not None:
        return set(queries) if skip_own_id else set()
    if isinstance(model, Index):
        with model.reading() as stored:
            return skipped_in_index(stored, queries)
    return skipped_in_run(model, queries)


def in_trec_order(
    found: Sequence[Ranked], queries: Sequence[str], names: Sequence[str], k: int, skipped: set[str]
) -> list[Ranked]:
    """`found` has at least k + 1 documents for a `skipped` query, where there are so many."""
    check_distinct(names, "document")
    pairs = zip(found, queries, strict=True)
    return [by_id(ranked, names, k, query if query in skipped else None) for ranked, query in pairs]
