"""Documents by id in trec_eval's order, and TREC run files.

trec_eval ignores a run's rank column. It reads scores as float32, and breaks ties by descending
document id. Rankings here are made in that order, so that it scores what riemb scores.
"""

from collections.abc import Iterable, Iterator, Sequence

import torch
from torch import Tensor

from riemb.errors import InputError
from riemb.queries.text_search import hits
from riemb.text.annotations import check_distinct

Ranking = list[tuple[str, float]]


def rank_by_id(
    scores: Iterable[Tensor],
    queries: Iterable[str],
    documents: Sequence[str],
    k: int,
    skip_own: bool,
) -> Iterator[Ranking]:
    """Each query's k best documents. With `skip_own`, not the one that has the query's own id."""
    check_distinct(documents, "document")
    order = sorted(range(len(documents)), key=documents.__getitem__, reverse=True)
    rows = torch.tensor(order)
    for own, query in zip(scores, queries, strict=True):
        found = [(documents[order[at]], s) for at, s in hits(own.float().cpu()[rows], k + skip_own)]
        yield [hit for hit in found if not (skip_own and hit[0] == query)][:k]


def run_lines(query: str, ranking: Ranking) -> Iterator[str]:
    """Nine digits give back every float32."""
    for rank, (document, score) in enumerate(ranking, 1):
        for name in query, document:
            if name.split() != [name]:
                raise InputError(f"a TREC run file cannot hold the id {name!r}, which has a blank")
        yield f"{query} Q0 {document} {rank} {score:.9g} riemb\n"
