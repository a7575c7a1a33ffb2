"""GloVe and Poincaré GloVe (Pennington et al., 2014; Tifrea et al., 2019).

For two words that occur together X times, where a pair k words apart counts 1 / k:

    loss = ½ min(1, (X / x_max)^¾) (s(w, w̃) − log X)²
"""

import math
from functools import partial

from torch import Tensor

from riemb.engines.losses import Loss, Objective
from riemb.engines.problem import Execution, Problem
from riemb.engines.recipe import Optimizer, Recipe, Role, TableSpec
from riemb.errors import InputError
from riemb.geometry import Geometry
from riemb.geometry.flat import Flat
from riemb.recipes.family import Family, Stage, Tables
from riemb.sampling.batches import BatchSampler, Cooccurrences
from riemb.sampling.pairs import PairSampler
from riemb.text.corpus import Corpus


def weighted_squares(x_max: float, log_count: Tensor, score: Tensor, negatives: Tensor) -> Tensor:
    weight = (0.75 * (log_count - math.log(x_max))).clamp_max(0).exp()
    return weight * (score - log_count).square() / 2


class Glove(Family):
    def recipe(self, geometry: Geometry, objective: Objective | None) -> Recipe:
        model, train, given = self.settings.model, self.settings.train, self.settings.optimizer
        if model.pooled or train.sphere_epochs:
            raise InputError("weighted_squares takes neither model.pooled nor train.sphere_epochs")
        if geometry.documents is not None:
            raise InputError(
                "co-occurrences do not say in which document they were, so model.with_documents "
                "must be false; riemb index makes documents from the trained words"
            )
        tables = tuple(TableSpec(name, "words", geometry.words) for name in ("words", "contexts"))
        return Recipe(
            tables=tables,
            sampling=Cooccurrences(train.window),
            candidates=Role("words"),
            window=Role("contexts"),
            document=None,
            joint=False,
            similarity=geometry.similarity,
            loss=Loss("weighted_squares", partial(weighted_squares, model.x_max)),
            optimizer=Optimizer(given.name, given.lr, given.max_gradient_norm),
        )

    def sampler(
        self, stage: Stage, corpus: Corpus, execution: Execution, memory: float, compiled: bool
    ) -> tuple[BatchSampler, Execution]:
        train, seed = self.settings.train, self.settings.seed
        pairs = PairSampler(corpus, Cooccurrences(train.window), seed, execution.device, memory)
        return pairs, execution.for_pairs(train.batch_size)


class SummedTables(Family):
    """Stores each word plus its context vector, as GloVe does."""

    no_warm_start = "with model.sum_tables, the saved words are not the rows that training moves"

    def resolve(self, geometry: Geometry) -> None:
        super().resolve(geometry)
        if not isinstance(geometry.words, Flat):
            raise InputError(f"model.sum_tables adds points, which {geometry.words.name} cannot do")

    def stored_tables(self, problem: Problem, trained: Tables) -> Tables:
        tables = super().stored_tables(problem, trained)
        manifold = problem.tables["contexts"].manifold
        own, other = (manifold.flatten(tables[name]) for name in ("words", "contexts"))
        if manifold.fused_step == "flat":
            both = own + other
        else:  # a curved space has no sum, but it has a midpoint
            both = manifold.expmap(own, manifold.logmap(own, other) / 2)
        return tables | {"words": manifold.unflatten(both)}
