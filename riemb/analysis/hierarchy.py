"""A node's ancestors and descendants, by a model of edges."""

import torch
from torch import Tensor

from riemb.analysis.words import Scored, named, other_words
from riemb.errors import InputError
from riemb.ranking.nearest import checked_k, top_scores
from riemb.recipes.registry import family_of
from riemb.store.run import Run

_SAMPLED_NODES = 512


def edge_tables(run: Run) -> tuple[Tensor, Tensor]:
    """The nodes' points as children, and as parents."""
    if not family_of(run).trains_on_edges:
        raise InputError(
            "this model was not trained on edges, as inclusion, poincare and factorization are"
        )
    return run.words.points, (run.words if run.contexts is None else run.contexts).points


@torch.no_grad()
def relatives(run: Run, node: str | int, k: int, upwards: bool) -> Scored:
    """A symmetric score cannot tell up from down, so the more central node is the higher."""
    children, parents = edge_tables(run)
    row, allowed = run.row(str(node)), other_words(run, str(node))
    similarity = run.geometry.similarity
    if similarity.is_symmetric and run.contexts is None and not run.settings.data.undirected:
        centrality = run.cached("centrality", lambda: _centrality(run))
        allowed &= (centrality > centrality[row]) == upwards

    def downwards(parent: Tensor, others: Tensor) -> Tensor:
        return similarity.pairwise(others, parent).T

    if upwards:
        found = top_scores(similarity.pairwise, children[row, None], parents, checked_k(k), allowed)
    else:
        found = top_scores(downwards, parents[row, None], children, checked_k(k), allowed)
    return named(run, *found)[0]


def _centrality(run: Run) -> Tensor:
    """Each node's mean similarity to a sample of the nodes."""
    points = run.words.points
    sample = points[:: max(1, len(points) // _SAMPLED_NODES)]
    blocks = points.split(4096)
    return torch.cat([run.geometry.similarity.pairwise(some, sample).mean(1) for some in blocks])
