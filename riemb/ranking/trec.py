"""Documents by id in trec_eval's order, and TREC run files.

trec_eval ignores a run's rank column. It reads scores as float32, and breaks ties by descending
document id. Rankings here are made in that order, so that it scores what riemb scores.
"""

from collections.abc import Iterator, Sequence

from riemb.errors import InputError
from riemb.io.terminal import printable
from riemb.ranking.runs import hits
from riemb.ranking.scores import Ranked

Ranking = list[tuple[str, float]]


def by_id(ranked: Ranked, documents: Sequence[str], k: int, skipped: str | None = None) -> Ranked:
    """The k best documents in trec_eval's order, without the one whose id is `skipped`."""
    names, scores = [documents[row] for row in ranked.rows.tolist()], ranked.scores.tolist()
    places = (at for at, name in enumerate(names) if name != skipped)
    order = sorted(places, key=lambda at: (scores[at], names[at]), reverse=True)[:k]
    return Ranked(*(part[order] for part in ranked))


def with_ids(ranked: Ranked, documents: Sequence[str]) -> Ranking:
    return [(documents[row], score) for row, score in hits(ranked, len(ranked.rows))]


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
