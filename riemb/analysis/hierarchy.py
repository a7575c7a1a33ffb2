"""A node's ancestors and descendants, by a model of edges."""

import torch
from torch import Tensor

from riemb.analysis.words import Scored, named, other_words
from riemb.errors import InputError
from riemb.ranking.nearest import best_places, checked_k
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
    """A symmetric score cannot tell up from down, so there the more central node is the higher.

    A descendant then scores by its detour: how far the node is off its way to the centre.
    """
    children, parents = edge_tables(run)
    row, allowed = run.row(str(node)), other_words(run, str(node))
    similarity = run.geometry.similarity
    if upwards:
        scores = similarity.pairwise(children[row, None], parents)[0]
    else:
        scores = similarity.pairwise(children, parents[row, None])[:, 0]
    if similarity.is_symmetric and run.contexts is None and not run.settings.data.undirected:
        centrality = run.cached("centrality", lambda: _centrality(run))
        allowed &= (centrality > centrality[row]) == upwards
        scores = scores if upwards else scores + (centrality[row] - centrality)
    return named(run, *best_places(scores.masked_fill(~allowed, -torch.inf)[None], checked_k(k)))[0]


def _centrality(run: Run) -> Tensor:
    """Each node's mean similarity to a sample of the nodes."""
    points = run.words.points
    sample = points[:: max(1, len(points) // _SAMPLED_NODES)]
    blocks = points.split(4096)
    return torch.cat([run.geometry.similarity.pairwise(some, sample).mean(1) for some in blocks])
