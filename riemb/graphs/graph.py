"""A graph of numbered nodes, and the pairs that it stands for."""

from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order

from riemb.errors import InputError
from riemb.graphs.edges import SPLITS
from riemb.runtime.devices import check_memory_for

_SAMPLED_NODES = 256
# A pair is held by child and by parent, with its weight, and is copied while those are made.
_BYTES_PER_PAIR = 64


@dataclass(frozen=True)
class Graph:
    """In each sparse matrix, a row is a child, a column a parent, and a value the pair's weight."""

    nodes: list[str]
    edges: np.ndarray  # (edges, 2) children and parents, distinct within each split
    splits: np.ndarray  # each edge's place in SPLITS
    weights: np.ndarray
    is_hierarchy: bool  # whether an ancestor's ancestor counts too
    is_undirected: bool

    def listed(self, *splits: str) -> csr_array:
        """The edges of these splits, both ways in an undirected graph."""
        chosen = np.isin(self.splits, [SPLITS.index(split) for split in splits])
        shape = len(self.nodes), len(self.nodes)
        found = csr_array((self.weights[chosen], tuple(self.edges[chosen].T)), shape)
        return csr_array(found + found.T) if self.is_undirected else found

    @cached_property
    def training_pairs(self) -> csr_array:
        """No held-out edge is among them, even where the training edges imply it."""
        pairs = self.implied("train")
        pairs = csr_array(pairs - pairs.multiply(self.listed("validation", "test") > 0))
        pairs.eliminate_zeros()
        pairs.sort_indices()
        return pairs

    def implied(self, *splits: str) -> csr_array:
        """These splits' edges and, in a hierarchy, their transitive closure with weights of 1."""
        edges = self.listed(*splits)
        if not self.is_hierarchy:
            return edges
        closure = _closure(edges, self.parents_first(edges))
        return csr_array(closure - (edges > 0) + edges)

    def parents_first(self, edges: csr_array) -> list[int]:
        """The nodes in an order in which each follows its parents."""
        parents = np.split(edges.indices, edges.indptr[1:-1])
        try:
            return list(
                TopologicalSorter(dict(enumerate(p.tolist() for p in parents))).static_order()
            )
        except CycleError as error:
            cycle = [self.nodes[node] for node in reversed(error.args[1])]
            shown = cycle if len(cycle) <= 12 else [*cycle[:10], "…", cycle[-1]]
            raise InputError(
                f"a hierarchy cannot have a cycle, and this one has {' → '.join(shown)}. For a "
                "plain directed graph, set data.closure=false"
            ) from None


def _closure(edges: csr_array, order: list[int]) -> csr_array:
    size = len(order)
    sample = np.linspace(0, size - 1, min(size, _SAMPLED_NODES)).astype(int)
    reached = [
        len(breadth_first_order(edges, order[at], return_predecessors=False)) for at in sample
    ]
    pairs = int(size * (np.mean(reached) - 1))
    check_memory_for(
        pairs * _BYTES_PER_PAIR,
        f"a transitive closure of about {pairs:,} pairs, which data.closure=false leaves out,",
    )
    ancestors = np.split(edges.indices, edges.indptr[1:-1])
    for node in order:
        parents = ancestors[node]
        found = np.concatenate([parents, *(ancestors[parent] for parent in parents)])
        ancestors[node] = np.unique(found) if len(parents) > 1 else found
    offsets = np.cumsum([0, *map(len, ancestors)])
    ones = np.ones(offsets[-1], np.float32)
    return csr_array((ones, np.concatenate(ancestors), offsets), edges.shape)
