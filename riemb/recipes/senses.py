"""`model=senses`: skip-gram on the sphere, in which each use of a word trains one of its r senses.

A word is one vector for the first third of the run. Then row r·w + k of `words` is sense k of word
w, and each use's context chooses among them. Senses that stay alike are merged at the end.
"""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import normalize

from riemb.engines.losses import Objective
from riemb.engines.problem import Execution, Problem
from riemb.engines.recipe import Recipe, TableSpec
from riemb.errors import InputError
from riemb.geometry import Cosine, Euclidean, Geometry, Sphere
from riemb.recipes.family import Family, Stage, Tables
from riemb.sampling.batches import Batch
from riemb.sampling.sense_draws import draw_senses
from riemb.text.corpus import Corpus

_SPLIT_NOISE = 0.3
_SAME_SENSE, _LEAST_WEIGHT = 0.65, 0.05


class Senses(Family):
    no_warm_start = "riemb tag can refit the senses of this manifold, but training cannot"

    def recipe(self, geometry: Geometry, objective: Objective | None) -> Recipe:
        recipe = super().recipe(geometry, objective)
        if geometry.similarity.is_own:
            raise InputError("the senses manifold takes no other similarity")
        if recipe.document or recipe.pooled or recipe.window.table != "words":
            raise InputError(
                "the senses manifold needs model.with_documents=false, model.pooled=false and "
                "model.negatives_from=contexts; riemb index makes documents from the trained words"
            )
        tables = tuple(replace(t, manifold=Sphere(t.manifold.dim)) for t in recipe.tables)
        return replace(recipe, tables=tables, similarity=Cosine())

    def stages(self, recipe: Recipe, epochs: range) -> list[Stage]:
        words = replace(recipe.table("words"), rows="senses")
        # No engine steps the weights. As a table, they are saved and merged with the others.
        weights = TableSpec("weights", "words", Euclidean(self.settings.model.r1), learns=False)
        split = replace(recipe, tables=(words, *recipe.tables[1:], weights))
        third = len(epochs) // 3
        stages = Stage(recipe, epochs[:third], epochs), Stage(split, epochs[third:], epochs)
        return [stage for stage in stages if stage.epochs]

    def rows(self, corpus: Corpus) -> dict[str, int]:
        return super().rows(corpus) | {"senses": len(corpus.vocabulary) * self.settings.model.r1}

    def start(self, recipe: Recipe, execution: Execution, corpus: Corpus, last: Tables) -> Problem:
        """Each sense starts near its word's vector. Rarer words keep a single sense."""
        others = {name: points for name, points in last.items() if name != "words"}
        problem = super().start(recipe, execution, corpus, others)
        if "weights" in problem.tables:
            weights = problem.tables["weights"].weight.detach()
            senses = problem.tables["words"].weight.detach().unflatten(0, weights.shape)
            is_common = corpus.vocabulary.counts >= self.settings.model.split_count
            splits = torch.from_numpy(is_common).to(weights.device)[:, None]
            if last:
                noise = _SPLIT_NOISE * senses * splits[..., None]
                senses.copy_(normalize(last["words"].mT + noise, dim=-1))
            single = torch.eye(1, weights.shape[1], device=weights.device)
            weights.copy_(torch.where(splits, 1 / weights.shape[1], single))
        return problem

    def prepare(self, batch: Batch, problem: Problem, compiled: bool) -> Batch:
        if "weights" not in problem.tables:
            return batch
        tables = (problem.tables[name].weight.detach() for name in ("words", "contexts", "weights"))
        return batch._replace(context_rows=draw_senses(batch, *tables, compiled=compiled))

    def stored_tables(self, problem: Problem, trained: Tables) -> Tables:
        tables = super().stored_tables(problem, trained)
        weights = tables.pop("weights")[..., 0]
        return tables | {
            "words": merged(tables["words"][..., 0].unflatten(0, weights.shape), weights)
        }


def merged(senses: Tensor, weights: Tensor) -> Tensor:
    """`(words, d, r)` points, heaviest sense first, from `(words, r, d)` senses and their weights.

    The two most alike are merged for as long as their cosine is high. Light ones are then dropped.
    """
    senses, weights = senses.clone(), weights.clamp_min(0)
    words, rank = torch.arange(len(senses), device=senses.device), weights.shape[1]
    for _ in range(rank - 1):
        alive = (weights[:, :, None] * weights[:, None] > 0).triu(1)
        cosine, pair = (senses @ senses.mT).masked_fill(~alive, -1).flatten(1).max(1)
        own, first, second = (
            part[cosine >= _SAME_SENSE] for part in (words, pair // rank, pair % rank)
        )
        total = torch.add(*(weights[own, k, None] * senses[own, k] for k in (first, second)))
        senses[own, first] = normalize(total, dim=-1)
        weights[own, first] += weights[own, second]
        weights[own, second] = 0
    weights, order = weights.sort(dim=1, descending=True, stable=True)
    weights = normalize(weights * (weights >= weights[:, :1].clamp_max(_LEAST_WEIGHT)), p=1, dim=1)
    return (senses[words[:, None], order] * weights.sqrt()[..., None]).mT
