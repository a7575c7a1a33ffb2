"""From the tables that an engine trains to those that a run stores."""

import torch
from torch import Tensor

from riemb.engines.problem import Problem
from riemb.recipes.pooling import in_blocks
from riemb.runs.plan import Plan
from riemb.training.senses import merged


def finished_tables(plan: Plan, problem: Problem, trained: dict[str, Tensor]) -> dict[str, Tensor]:
    """`trained` holds `(rows, d, r)` points for each of the problem's tables."""
    tables, manifold = dict(trained), plan.geometry.words
    if (pieces := problem.piece_table) is not None:
        rows = manifold.flatten(tables["subwords"])
        tables["words"] = manifold.unflatten(in_blocks(rows, pieces, manifold))
        # A bucket that no word falls into still holds its random start.
        used = torch.bincount(pieces.flatten() + 1, minlength=len(rows) + 1)[1:] > 0
        tables["subwords"] = manifold.unflatten((rows * used[:, None])[len(pieces) :])
    if problem.recipe.senses:
        weights = tables.pop("weights")[..., 0]
        tables["words"] = merged(tables["words"][..., 0].unflatten(0, weights.shape), weights)
    if plan.settings["model"]["sum_tables"]:
        own, other = (manifold.flatten(tables[name]) for name in ("words", "contexts"))
        if manifold.fused_step == "flat":
            both = own + other
        else:  # a curved space has no sum, but it has a midpoint
            both = manifold.expmap(own, manifold.logmap(own, other) / 2)
        tables["words"] = manifold.unflatten(both)
    return tables
