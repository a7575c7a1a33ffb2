"""One interface to the search of a model and of an index, for files of queries and for scoring."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple, Protocol

from riemb.errors import InputError
from riemb.model import Model
from riemb.ranking.queries import Text
from riemb.ranking.runs import check_known, rank_documents
from riemb.ranking.scores import EXACT, EXACT_AND_VECTOR, VECTOR, Ranked
from riemb.search.filters import Where
from riemb.search.index import Index
from riemb.search.self_matches import skipped_in_index, skipped_in_run
from riemb.store.stored_texts import stored_texts, texts_to_show
from riemb.text.annotations import check_distinct, opening

# Looking a hit's text up again in a longer corpus would take longer than the search.
_MOST_TOKENS_READ = 20_000_000
_BASELINES = {"bm25_passages": EXACT, "vector": VECTOR, "bm25_and_vector": EXACT_AND_VECTOR}

Hit = dict[str, Any]  # its id, score, text and row, and from an index its start, end and fields


class Search(NamedTuple):
    k: int
    method: str | None = None
    where: Where | None = None
    operators: bool = False


class Searcher(Protocol):
    has_passages: bool

    def rankings(self, texts: list[Text], search: Search) -> Iterator[tuple[list[str], Ranked]]:
        """Each text's documents, with the names that all rows have while it is the current one."""

    def answer(self, text: Text, search: Search) -> list[Hit]:
        """A text with no known word is refused."""

    def described(self, ranked: Ranked, k: int) -> list[Hit]: ...

    def own_documents(self, queries: Mapping[str, Text]) -> set[str]:
        """The queries that have both the id and the text of a document."""

    def texts(self) -> list[Text]: ...

    def baselines(self) -> dict[str, str]:
        """The methods that score a part of the default alone, by their names in a report."""


def searcher_of(model: Model | Index) -> Searcher:
    return IndexSearcher(model) if isinstance(model, Index) else ModelSearcher(model)


def self_matches(
    searcher: Searcher, queries: Mapping[str, Text], skip_own_id: bool | None
) -> set[str]:
    """The queries that should not find the document of their own id."""
    if skip_own_id is None:
        return searcher.own_documents(queries)
    return set(queries) if skip_own_id else set()


class IndexSearcher:
    has_passages = True

    def __init__(self, index: Index) -> None:
        self._index = index

    def rankings(self, texts: list[Text], search: Search) -> Iterator[tuple[list[str], Ranked]]:
        named = None
        for stored, ranked in self._index.rank_each(texts, *search):
            if stored is not named:
                named, names = stored, _names(stored.ids, len(stored))
            yield names, ranked.documents()

    def answer(self, text: Text, search: Search) -> list[Hit]:
        with self._index.reading():
            return self.described(self._index.ranked(text, *search).documents(), search.k)

    def described(self, ranked: Ranked, k: int) -> list[Hit]:
        with self._index.reading() as stored:
            return list(map(asdict, stored.shown(ranked, k)))

    def own_documents(self, queries: Mapping[str, Text]) -> set[str]:
        with self._index.reading() as stored:
            return skipped_in_index(stored, queries)

    def texts(self) -> list[Text]:
        with self._index.reading() as stored:
            texts = [document.text for document in stored.documents()]
        if None in texts:
            raise InputError("baselines need the texts, which this index does not keep")
        return texts

    def baselines(self) -> dict[str, str]:
        methods = self._index.text_encoder.methods
        return {name: method for name, method in _BASELINES.items() if method in methods}


class ModelSearcher:
    has_passages = False

    def __init__(self, model: Model) -> None:
        model.document_table()
        self._model = model

    def rankings(self, texts: list[Text], search: Search) -> Iterator[tuple[list[str], Ranked]]:
        names = _names(self._model.document_ids, len(self._model.document_lengths))
        return ((names, ranked) for ranked in self._ranked(texts, search))

    def answer(self, text: Text, search: Search) -> list[Hit]:
        (ranked,) = self._ranked([text], search)
        if not len(ranked.rows):
            check_known(self._model, text, search.operators)
        return with_first_words(self._model, self.described(ranked, search.k))

    def _ranked(self, texts: list[Text], search: Search) -> Iterator[Ranked]:
        if search.where:
            raise InputError("a model keeps no fields to filter by; make an index with riemb index")
        return rank_documents(self._model, texts, search.k, search.method, search.operators)

    def described(self, ranked: Ranked, k: int) -> list[Hit]:
        pairs = zip(ranked.rows[:k].tolist(), ranked.scores[:k].tolist(), strict=True)
        return as_hits(self._model, list(pairs))

    def own_documents(self, queries: Mapping[str, Text]) -> set[str]:
        return skipped_in_run(self._model, queries)

    def texts(self) -> list[Text]:
        return list(stored_texts(self._model, "baselines need"))

    def baselines(self) -> dict[str, str]:
        return {}


def as_hits(model: Model, pairs: Sequence[tuple[int, float]]) -> list[Hit]:
    ids = model.document_ids
    return [
        {"id": ids and ids[row], "score": score, "text": None, "row": row} for row, score in pairs
    ]


def with_first_words(model: Model, hits: list[Hit]) -> list[Hit]:
    """They are read from the model's data, unless it is of format 2 and keeps them."""
    rows, kept = {hit["row"] for hit in hits}, model.annotations.openings
    texts = {row: kept[row] for row in rows} if kept else {}
    is_readable = model.provenance.inputs and model.document_lengths.sum() <= _MOST_TOKENS_READ
    if is_readable and not (texts and all(texts.values())):
        read = texts_to_show(model, rows, "to show their first words, hits need", logging.INFO)
        texts |= {row: opening(text) for row, text in read.items()}
    return [hit | {"text": texts.get(hit["row"])} for hit in hits]


def _names(ids: list[str | None] | None, count: int) -> list[str]:
    if ids is None:
        return list(map(str, range(count)))
    check_distinct(ids, "document")
    # A bare number could be another document's id.
    return [name or f"row:{row}" for row, name in enumerate(ids)]
