"""WordNet's mammals and nouns, on two threads, with default settings but the size.

Seconds are those of all the epochs. The whole call also reads the file, makes the closure and
traces the model. Each model is first run for one epoch, so that its kernel is compiled.
"""

import argparse
import time

import numpy as np
from machine import describe_machine

import riemb
from riemb.datasets.downloads import find_data_file
from riemb.evaluation.edges import graph_of, ranking_scores

QUIET = {"threads": 2, "device": "cpu", "progress": False, "evaluate": False}
SIZES = {  # `model.dim`, for 10 or 16 numbers a node, and for 10 or 64
    "mammals": {"poincare": 10, "inclusion": 4, "factorization": 8},
    "nouns": {"poincare": 10, "inclusion": 8, "factorization": 32},
}
GENSIM_EPOCHS, GENSIM_EVERY = 100, 10


def path_of(name: str):
    return find_data_file(f"hierarchies/wordnet-{name}.tsv")


def reconstruction(name: str) -> None:
    print(f"| {name} | MAP | Mean rank | Seconds | Whole call |\n{'|---' * 5}|")
    for kind, dim in SIZES[name].items():
        riemb.train([(1, 0), (2, 0)], model=kind, dim=dim, epochs=1, **QUIET)
        start = time.perf_counter()
        model = riemb.train(path_of(name), model=kind, dim=dim, **QUIET)
        times = f"{model.log[-1]['seconds']:.1f} | {time.perf_counter() - start:.1f}"
        scores = riemb.evaluate(model, "reconstruction")["edges"]
        print(
            f"| `{kind}` | {scores['map']:.3f} | {scores['mean_rank']:.1f} | {times} |", flush=True
        )
    if name == "mammals":
        gensim_best(model)


def gensim_best(ours) -> None:
    """gensim's learning rate is constant, so its run can be scored on the way."""
    from gensim.models.poincare import PoincareModel

    graph = graph_of(ours)
    pairs, nodes = graph.training_pairs, graph.nodes
    relations = [(nodes[c], nodes[p]) for c, p in zip(*pairs.nonzero(), strict=True)]
    model, seconds, found = PoincareModel(relations, size=10, seed=0), 0.0, []

    def score(rows):
        order = [model.kv.key_to_index[node] for node in nodes]
        return -np.stack([model.kv.distances(nodes[row])[order] for row in rows])

    for epochs in range(GENSIM_EVERY, GENSIM_EPOCHS + 1, GENSIM_EVERY):
        start = time.perf_counter()
        model.train(GENSIM_EVERY)
        seconds += time.perf_counter() - start
        scores = ranking_scores(score, pairs, pairs, len(nodes))
        found.append((scores["map"], scores["mean_rank"], seconds, epochs))
    print(
        "| gensim, at its best | {:.3f} | {:.1f} | {:.1f} | after {} epochs |".format(*max(found))
    )


def animals() -> list[tuple[str, str]]:
    """The direct edges below animal.n.01."""
    graph = graph_of(riemb.train(path_of("nouns"), model="poincare", epochs=1, **QUIET))
    top = graph.nodes.index("animal.n.01")
    below = {top, *graph.training_pairs[:, [top]].nonzero()[0]}
    return [(graph.nodes[c], graph.nodes[p]) for c, p in graph.edges if {c, p} <= below]


def link_prediction() -> None:
    print("| Half of the closure below animal hidden | MAP | Mean rank |\n|---|---|---|")
    edges = animals()
    for kind, dim in (SIZES["nouns"] | {"poincare": 64}).items():
        model = riemb.train(edges, model=kind, dim=dim, hold_out=0.5, **QUIET)
        scores = riemb.evaluate(model, "link_prediction")
        print("| `{}` | {map:.3f} | {mean_rank:.1f} |".format(kind, **scores["edges"]), flush=True)
    baseline = scores["edges/following_edges"]
    print("| Following the training edges | {map:.3f} | {mean_rank:.1f} |".format(**baseline))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["mammals", "nouns", "hidden"])
    print(describe_machine("numba", "gensim"))
    for part in parser.parse_args().parts:
        print()
        link_prediction() if part == "hidden" else reconstruction(part)
