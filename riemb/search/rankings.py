"""Documents by id in trec_eval's order, and TREC run files.

trec_eval ignores a run's rank column. It reads scores as float32, and breaks ties by descending
document id. Rankings here are made in that order, so that it scores what riemb scores.
"""

from collections.abc import Container, Iterable, Iterator, Sequence

import torch
from torch import Tensor

from riemb.errors import InputError
from riemb.io.terminal import printable
from riemb.search.scoring import hits
from riemb.text.annotations import check_distinct

Ranking = list[tuple[str, float]]


def rank_by_id(
    scores: Iterable[Tensor],
    queries: Iterable[str],
    documents: Sequence[str],
    k: int,
    skipped: Container[str],
) -> Iterator[Ranking]:
    """Each query's k best documents. A `skipped` query does not find the one of its own id."""
    check_distinct(documents, "document")
    order = sorted(range(len(documents)), key=documents.__getitem__, reverse=True)
    rows = torch.tensor(order)
    for own, query in zip(scores, queries, strict=True):
        skip_own = query in skipped
        found = [(documents[order[at]], s) for at, s in hits(own.float().cpu()[rows], k + skip_own)]
        yield [hit for hit in found if not (skip_own and hit[0] == query)][:k]


def run_lines(query: str, ranking: Ranking) -> Iterator[str]:
    """Nine digits give back every float32."""
    for rank, (document, score) in enumerate(ranking, 1):
        for name in query, document:
            if name.split() != [name] or printable(name) != name:
                raise InputError(
                    f"a TREC run cannot hold the id {name!r}, which has a blank or a control code; "
                    "write a table instead, as in output=hits.csv"
                )
        yield f"{query} Q0 {document} {rank} {score:.9g} riemb\n"
