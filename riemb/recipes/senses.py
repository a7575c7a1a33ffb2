"""`model=senses`: skip-gram on the sphere, in which each use of a word trains one of its r senses.

Row r·w + k of `words` is sense k of word w. `training/senses.py` chooses it by the use's context.
"""

from dataclasses import replace

from riemb.errors import InputError
from riemb.geometry import Cosine, Euclidean, Sphere
from riemb.recipes.recipe import Recipe, Table


def one_sense(skip_gram: Recipe) -> Recipe:
    """The recipe for the first third of the run."""
    if skip_gram.document or skip_gram.pooled or skip_gram.window.table != "words":
        raise InputError(
            "the senses manifold needs model.with_documents=false, model.pooled=false and "
            "model.negatives_from=contexts; riemb index makes documents from the trained words"
        )
    tables = tuple(replace(t, manifold=Sphere(t.manifold.dim)) for t in skip_gram.tables)
    return replace(skip_gram, tables=tables, similarity=Cosine())


def with_senses(skip_gram: Recipe) -> Recipe:
    recipe, rank = one_sense(skip_gram), skip_gram.table("words").manifold.rank
    words = replace(recipe.table("words"), rows="senses")
    # No engine steps the weights. As a table, they are saved and merged with the others.
    weights = Table("weights", "words", Euclidean(rank), learns=False)
    return replace(recipe, tables=(words, recipe.table("contexts"), weights), senses=rank)
