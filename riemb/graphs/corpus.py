"""From edges to what training takes: a corpus whose documents are the nodes' lists of parents."""

import hashlib
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from riemb.errors import InputError
from riemb.graphs.edges import SPLITS, EdgeSource
from riemb.graphs.graph import Graph
from riemb.text import Tokenizer, Vocabulary
from riemb.text.annotations import Annotations
from riemb.text.corpus import Corpus

logger = logging.getLogger(__name__)

# Names are never split or folded. A run needs a tokenizer all the same.
_AS_THEY_ARE = Tokenizer("whitespace", lowercase=False, fold_spellings=False)


@dataclass(frozen=True)
class EdgeCorpus(Corpus):
    graph: Graph = field(kw_only=True)


def numbered_graph(
    source: EdgeSource, closure: bool, undirected: bool, known: Sequence[str] = ()
) -> Graph:
    """The `known` nodes take the first rows, and the others follow in alphabetical order."""
    named = {name for edge in source.edges for name in edge[:2] if name is not None}
    nodes = [*known, *sorted(named.difference(known))]
    rows, found = {name: row for row, name in enumerate(nodes)}, Counter[str]()
    weights: dict[tuple[int, int, int], float] = {}
    for child, parent, weight, split in source.edges:
        if parent is None or parent == child:
            found["loops, which are left out"] += parent is not None
            continue
        ends = sorted([rows[child], rows[parent]]) if undirected else [rows[child], rows[parent]]
        key = SPLITS.index(split), ends[0], ends[1]
        found["repeated edges, which count once or add their weights"] += key in weights
        weights[key] = 1.0 if weight is None else weights.get(key, 0.0) + weight
    if not any(key[0] == 0 for key in weights):
        raise InputError(f"{source.origin} holds no edge to train on")
    keys = np.array(sorted(weights))
    values = np.array([weights[key] for key in sorted(weights)])
    values = (values / values[keys[:, 0] == 0].mean()).astype(np.float32)
    graph = Graph(nodes, keys[:, 1:], keys[:, 0], values, closure and not undirected, undirected)
    if graph.is_hierarchy:
        graph.parents_first(edges := graph.listed(*SPLITS))
        parents = np.diff(edges.indptr)
        found["nodes with several parents"] = int((parents > 1).sum())
        found["roots"] = sum(int(parents[rows[name]] == 0) for name in named)
    notes = "".join(f"; {note}: {count:,}" for note, count in found.items() if count)
    logger.info("%s: %s nodes, %s edges%s", source.name, f"{len(named):,}", f"{len(keys):,}", notes)
    return graph


def with_held_out(graph: Graph, share: float) -> Graph:
    """With this share of the training pairs moved to the test split, the same for every seed."""
    if not share:
        return graph
    pairs = np.stack(graph.training_pairs.nonzero(), 1)
    pairs = pairs[pairs[:, 0] < pairs[:, 1]] if graph.is_undirected else pairs
    hidden = np.random.default_rng(0).permutation(pairs)[: round(share * len(pairs))]
    return replace(
        graph,
        edges=np.concatenate([graph.edges, hidden]),
        splits=np.append(graph.splits, np.full(len(hidden), SPLITS.index("test"))),
        weights=np.append(graph.weights, np.ones(len(hidden), np.float32)),
    )


def edge_corpus(graph: Graph) -> EdgeCorpus:
    """A node's count is the number of training pairs that it is in."""
    pairs = graph.training_pairs
    if pairs.nnz == 0:
        raise InputError("every edge is held out, so none is left to train on")
    logger.info("Training on %s pairs of nodes", f"{pairs.nnz:,}")
    counts = np.diff(pairs.indptr) + np.bincount(pairs.indices, minlength=len(graph.nodes))
    digest = hashlib.sha256("\n".join(graph.nodes).encode(errors="surrogatepass"))
    for part in graph.edges, graph.splits, graph.weights:
        digest.update(part.astype("<f8").tobytes())
    return EdgeCorpus(
        tokens=pairs.indices.astype(np.int32),
        offsets=pairs.indptr.astype(np.int64),
        vocabulary=Vocabulary(graph.nodes, counts),
        tokenizer=_AS_THEY_ARE,
        annotations=Annotations(),
        fingerprint=digest.hexdigest(),
        texts_hash=digest.hexdigest(),
        read_tokens=pairs.nnz,
        graph=graph,
    )
