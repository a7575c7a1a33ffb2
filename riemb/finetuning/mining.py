"""Batches of passages that an index confuses, each with the queries that those passages answer.

A passage is encoded once in a batch. There it is the positive of its own queries, and a hard
negative of the others.
"""

import random
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from riemb.finetuning.pairs import Pairs, Query
from riemb.search.index import Index
from riemb.search.passages import split_passages
from riemb.sentence_transformers import IGNORED

_HITS, _NEGATIVES_OF_A_QUERY, _QUERIES_OF_A_PASSAGE = 12, 3, 4


class Batch(NamedTuple):
    queries: list[str]
    passages: list[str]  # the shortest first
    labels: list[list[int]]  # for each query and passage: 1, 0 or IGNORED


class Miner:
    """The index has the pairs' documents, with their rows as ids."""

    def __init__(self, index: Index, pairs: Pairs, size: int, seed: int) -> None:
        self._index, self._size, self._draw = index, size, random.Random(seed)
        self._passages_of = cache(lambda row: _passages(pairs.documents[row]))
        self._held = {text for row in pairs.held for text in self._passages_of(row)}
        self._queries: dict[str, list[Query]] = defaultdict(list)  # by the passage that answers
        for query in pairs.training:
            for row in sorted(query.relevant - pairs.held):
                if (answer := self._answer(query, row)) not in self._held:
                    self._queries[answer].append(query)

    def epoch(self) -> Iterator[Batch]:
        """Every passage that answers a query is in at least one batch."""
        waiting = dict.fromkeys(self._draw.sample(list(self._queries), len(self._queries)))
        while waiting:
            passages: list[str] = []
            while waiting and len(passages) < self._size:
                new = [one for one in passages if one in waiting] or [next(iter(waiting))]
                del waiting[new[0]]
                negatives = self._negatives(self._draw.choice(self._queries[new[0]]))
                others = [one for one in negatives if one not in passages][:_NEGATIVES_OF_A_QUERY]
                passages = list(dict.fromkeys([*passages, new[0], *others]))
            for passage in passages:
                waiting.pop(passage, None)
            yield self._batch(sorted(passages, key=len))

    def _answer(self, query: Query, row: int) -> str:
        """Of a long document, the passage that the index ranks first."""
        if len(passages := self._passages_of(row)) == 1:
            return passages[0]
        hits = self._index.passages(query.text, 1, {"id": str(row)}, operators=False)
        return (hits[0].text if hits else None) or passages[0]

    def _judged(self, query: Query) -> set[str]:
        return {text for row in query.grades for text in self._passages_of(row)}

    def _negatives(self, query: Query) -> list[str]:
        hits = self._index.passages(query.text, _HITS + len(query.grades), operators=False)
        judged, texts = self._judged(query), (hit.text for hit in hits if hit.text)
        return [text for text in texts if text not in judged and text not in self._held]

    def _batch(self, passages: list[str]) -> Batch:
        queries, labels = [], []
        for passage in passages:
            own = self._queries.get(passage, [])
            for query in self._draw.sample(own, min(len(own), _QUERIES_OF_A_PASSAGE)):
                judged = self._judged(query)
                queries.append(query.text)
                labels.append([1 if p == passage else IGNORED * (p in judged) for p in passages])
        return Batch(queries, passages, labels)


def _passages(text: str) -> list[str]:
    return [text[start:end] for start, end in split_passages(text)]
