"""CBOW and PV-DM (Mikolov et al., 2013; Le and Mikolov, 2014).

The centre word u and its negatives are scored against one point: the mean of the window's words
and, in PV-DM, of the document.
"""

from dataclasses import replace

from riemb.errors import InputError
from riemb.recipes.recipe import Recipe


def cbow(skip_gram: Recipe) -> Recipe:
    manifolds = [table.manifold for table in skip_gram.tables]
    if not all(m.has_vectors and m.rank == 1 and not m.free for m in manifolds):
        raise InputError("model.pooled takes the mean of the window, so points must be vectors")
    if skip_gram.joint:
        raise InputError("model.pooled puts the document into the mean, so it has no joint_hinge")
    return replace(skip_gram, pooled=True)
