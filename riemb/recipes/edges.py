"""Models of hierarchies and graphs. A child c should score its parents p above other nodes n:

loss = Σₚ weight · log(1 + Σₙ exp(scale · (s(c, n) − s(c, p))))
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import torch

from riemb.engines.losses import SOFTMAX, Objective
from riemb.engines.problem import Execution, Problem
from riemb.engines.recipe import Optimizer, Recipe, Role, TableSpec
from riemb.errors import InputError
from riemb.geometry import Geometry, LogDot
from riemb.recipes.family import Family, Stage
from riemb.sampling.batches import BatchSampler, Edges
from riemb.store.run import Run
from riemb.text.corpus import Corpus

if TYPE_CHECKING:
    from riemb.graphs.graph import Graph

_WARM_UP = 0.05  # of the epochs
_HARD_SHARE = 0.8


class EdgeModels(Family):
    """For a dot product, `words` holds the nodes as children, and `contexts` as parents."""

    trains_on_edges = True

    def resolve(self, geometry: Geometry) -> None:
        model, train = self.settings.model, self.settings.train
        for_texts = {
            "model.with_documents": model.with_documents,
            "model.subwords": model.subwords,
            "model.pooled": model.pooled,
            "model.densities": model.densities,
            "model.sum_tables": model.sum_tables,
            "model.margin": model.margin,
            "train.sphere_epochs": train.sphere_epochs,
        }
        if given := [key for key, value in for_texts.items() if value]:
            raise InputError(f"{given[0]} is for models of text, and {model.name} trains on edges")
        train.sphere_epochs = 0

    def recipe(self, geometry: Geometry, objective: Objective | None) -> Recipe:
        model, train, given = self.settings.model, self.settings.train, self.settings.optimizer
        names = ["words", "contexts"] if isinstance(geometry.similarity, LogDot) else ["words"]
        return Recipe(
            tables=tuple(TableSpec(name, "words", geometry.words) for name in names),
            sampling=Edges(train.negatives),
            candidates=Role("words"),
            window=Role(names[-1], target=model.score_scale),
            document=None,
            joint=False,
            similarity=geometry.similarity,
            loss=SOFTMAX,
            optimizer=Optimizer(given.name, given.lr, given.max_gradient_norm),
        )

    def read_corpus(self, load: Callable[..., Corpus]) -> Corpus:
        corpus, train = super().read_corpus(load), self.settings.train
        if train.hard_negatives is None:
            # Where edges are missing, the near relatives are the very nodes that they lead to.
            train.hard_negatives = 0.0 if _graph(corpus).splits.any() else _HARD_SHARE
        return corpus

    def stages(self, recipe: Recipe, epochs: range) -> list[Stage]:
        return [Stage(recipe, epochs, warm_up=_WARM_UP)]

    def sampler(
        self, stage: Stage, corpus: Corpus, execution: Execution, memory: float, compiled: bool
    ) -> tuple[BatchSampler, Execution]:
        from riemb.sampling.edges import EdgeSampler  # numba is slow to import

        sampling, seed = stage.recipe.sampling, self.settings.seed
        assert isinstance(sampling, Edges)
        pairs = _graph(corpus).training_pairs
        hard_share = self.settings.train.hard_negatives or 0.0
        sampler = EdgeSampler(
            pairs, sampling, hard_share, len(stage.epochs), seed, execution.device
        )
        return sampler, execution.for_edges(self.settings.train.batch_size, sampler.tokens)

    def place_new_rows(self, problem: Problem, corpus: Corpus, known: int) -> None:
        """A new child starts at its parent. From the origin, it might not get there in time."""
        graph, points = _graph(corpus), problem.tables["words"].weight.detach()
        edges = np.stack(graph.listed("train").multiply(graph.training_pairs).nonzero(), 1)
        is_placed = np.arange(len(graph.nodes)) < known
        while len(ready := edges[~is_placed[edges[:, 0]] & is_placed[edges[:, 1]]]):
            children, firsts = np.unique(ready[:, 0], return_index=True)
            points[children.tolist()] = points[ready[firsts, 1].tolist()]
            is_placed[children] = True

    def finish(self, run: Run, corpus: Corpus) -> Run:
        graph = _graph(corpus)
        kept = {"edges": graph.edges, "edge_splits": graph.splits}
        tensors = {
            name: torch.from_numpy(np.ascontiguousarray(part)) for name, part in kept.items()
        }
        return run.replace(statistics=run.statistics | tensors)


def _graph(corpus: Corpus) -> "Graph":
    from riemb.graphs.corpus import EdgeCorpus  # SciPy is slow to import

    assert isinstance(corpus, EdgeCorpus)
    return corpus.graph
