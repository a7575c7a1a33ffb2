"""Ranks the documents of a model or of an index alike, for a file of queries."""

from collections.abc import Mapping, Sequence

from riemb.errors import InputError
from riemb.indexes import Index, Text
from riemb.model import Model
from riemb.search.fields import Where
from riemb.search.ranking import Ranked
from riemb.search.scoring import rank_documents
from riemb.search.self_matches import skipped_in_index, skipped_in_run
from riemb.search.trec import by_id
from riemb.text.annotations import check_distinct


def ranked_documents(
    model: Model | Index, texts: list[Text], k: int, method: str | None, where: Where | None = None
) -> list[Ranked]:
    if isinstance(model, Index):
        return [ranked.documents() for ranked in model.rank(texts, k, method, where)]
    if where:
        raise InputError("a model keeps no fields to filter by; make an index with riemb index")
    return list(rank_documents(model, texts, k, method))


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
