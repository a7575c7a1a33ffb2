"""A finished run's training loss, for a training loop of the user's own."""

from typing import NamedTuple

import torch
from torch import Tensor

from riemb.engines.recipe import Role
from riemb.errors import InputError
from riemb.recipes.registry import family_of
from riemb.store.run import Run


class Pairs(NamedTuple):
    """Row numbers, for n pairs of a centre word and one word of its window."""

    words: Tensor  # (n,) the centre words
    contexts: Tensor  # (n,)
    negatives: Tensor  # (n, negatives) negative samples; now and then one is the centre word
    documents: Tensor  # (n,) the place of each pair's text among the texts


def pair_loss(run: Run, pairs: Pairs, documents: Tensor | None) -> Tensor:
    """See `Model.loss`."""
    if run.contexts is None:
        raise InputError("this model holds word vectors alone, so it has no training loss")
    recipe = family_of(run).recipe(run.geometry, run.custom.objective)
    is_plain = recipe.manifold(recipe.candidates) is run.geometry.words
    if recipe.pooled or recipe.has_counts or recipe.has_edges or not is_plain:
        raise InputError(f"{run.settings.model.name} is not trained on pairs of single words")

    def points(role: Role, rows: Tensor) -> Tensor:
        # With subwords, the stored words stand in for the table of their pieces.
        return getattr(run, "contexts" if role.table == "contexts" else "words")(rows)

    candidates = points(recipe.candidates, torch.cat([pairs.words[:, None], pairs.negatives], 1))
    counted = pairs.negatives != pairs.words[:, None]

    def scores(contexts: Tensor) -> Tensor:
        return recipe.similarity.pairwise(candidates, contexts[:, None])[..., 0]

    def loss(target: float, found: Tensor) -> Tensor:
        return recipe.loss.of_pairs(target, found[:, 0], found[:, 1:], counted).mean()

    window = scores(points(recipe.window, pairs.contexts))
    if documents is None:
        return loss(recipe.window.target, window)
    if recipe.document is None:
        raise InputError("this model was trained without documents")
    if recipe.joint:
        return loss(recipe.window.target, window + scores(documents))
    # Training scores the document once for each window, which holds reach + 1 pairs on average.
    share = 1 / (recipe.sampling.reach + 1)
    return loss(recipe.window.target, window) + share * loss(
        recipe.document.target, scores(documents)
    )
