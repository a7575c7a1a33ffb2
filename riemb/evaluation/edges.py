"""Reconstruction and link prediction: how high a child ranks its parents among all nodes.

The ranks are filtered: only nodes that are no parent of the child count against one. A tie counts
as half. In a hierarchy, every ancestor is a parent.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

from riemb.analysis.hierarchy import edge_tables
from riemb.errors import InputError
from riemb.evaluation.task import SAMPLED, Request, Scores, Task, refuse_data
from riemb.graphs.edges import SPLITS
from riemb.graphs.graph import Graph
from riemb.model import Model

_BLOCK_SCORES = 1 << 25


def graph_of(model: Model) -> Graph:
    edge_tables(model)
    if "edges" not in model.statistics:
        raise InputError("this model has lost its edges, as one that is loaded with a limit does")
    edges, splits = (model.statistics[name].numpy() for name in ("edges", "edge_splits"))
    data, weights = model.settings.data, np.ones(len(edges), np.float32)
    is_hierarchy = data.closure and not data.undirected
    return Graph(model.vocabulary.words, edges, splits, weights, is_hierarchy, data.undirected)


def ranking_scores(
    score: Callable[[np.ndarray], np.ndarray], wanted: Any, true: Any, most: int
) -> Scores:
    """MAP over at most so many children, and the mean rank of their `wanted` parents.

    `score` gives some children's rows of scores. `wanted` and `true` are sparse matrices of pairs.
    """
    children = np.flatnonzero(np.diff(wanted.indptr))
    sample = {SAMPLED: float(most)} if len(children) > most else {}
    children = np.sort(np.random.default_rng(0).permutation(children)[:most])
    precisions, ranks = [], []
    for some in np.array_split(children, -(-len(children) * wanted.shape[1] // _BLOCK_SCORES)):
        for child, scores in zip(some, score(some), strict=True):
            own = np.sort(scores[wanted.indices[wanted.indptr[child] : wanted.indptr[child + 1]]])
            scores[true.indices[true.indptr[child] : true.indptr[child + 1]]] = -np.inf
            scores[child] = -np.inf
            rivals = np.sort(scores[scores >= own[0]])
            below = (np.searchsorted(rivals, own) + np.searchsorted(rivals, own, "right")) / 2
            above, places = (len(rivals) - below)[::-1], np.arange(1, len(own) + 1)
            precisions.append(np.mean(places / (places + above)))
            ranks.append(1 + above)
    mean_rank = float(np.concatenate(ranks).mean())
    return {"map": float(np.mean(precisions)), "mean_rank": mean_rank} | sample


def _by_the_model(model: Model) -> Callable[[np.ndarray], np.ndarray]:
    children, parents = edge_tables(model)

    @torch.no_grad()
    def score(rows: np.ndarray) -> np.ndarray:
        some = children[torch.from_numpy(rows).to(children.device)]
        return model.geometry.similarity.pairwise(some, parents).float().cpu().numpy()

    return score


def _by_following_edges(graph: Graph) -> Callable[[np.ndarray], np.ndarray]:
    """Whether training pairs lead to a node or, in a plain graph, by how many paths of two."""
    pairs = graph.training_pairs
    if not graph.is_hierarchy:
        return lambda rows: (pairs[rows] @ pairs).toarray()
    edges = np.stack(pairs.nonzero(), 1)
    known = Graph(graph.nodes, edges, np.zeros(len(edges)), pairs.data, True, False)
    reached = known.implied("train")
    return lambda rows: (reached[rows] > 0).toarray().astype(np.float32)


class Reconstruction(Task):
    """Of the pairs that the model was trained on."""

    options = ("nodes",)

    def runs_unasked(self, model: Model) -> bool:
        return "edges" in model.statistics

    def scores(self, model: Model, request: Request) -> dict[str, Scores]:
        refuse_data(request)
        graph, score = graph_of(model), _by_the_model(model)
        true = graph.implied(*SPLITS) if graph.splits.any() else graph.training_pairs
        return {"edges": ranking_scores(score, graph.training_pairs, true, request.options.nodes)}

    def stored_scores(self, model: Model, request: Request) -> Iterator[tuple[str, Scores]]:
        for name, scores in self.scores(model, request).items():
            yield request.task + name.removeprefix("edges"), scores


class LinkPrediction(Reconstruction):
    """Of the held-out edges."""

    def runs_unasked(self, model: Model) -> bool:
        return "edges" in model.statistics and bool(model.statistics["edge_splits"].any())

    def scores(self, model: Model, request: Request) -> dict[str, Scores]:
        refuse_data(request)
        graph, most = graph_of(model), request.options.nodes
        if not graph.splits.any():
            raise InputError(
                "no edge was held out; give the edges a split column, or train with data.hold_out"
            )
        true, by_model = graph.implied(*SPLITS), _by_the_model(model)
        test, validation = graph.listed("test"), graph.listed("validation")
        scores = {}
        if test.nnz:
            scores["edges"] = ranking_scores(by_model, test, true, most)
        if validation.nnz:
            scores["edges/validation"] = ranking_scores(by_model, validation, true, most)
        baseline, last = _by_following_edges(graph), test if test.nnz else validation
        return scores | {"edges/following_edges": ranking_scores(baseline, last, true, most)}
