"""`riemb.align`."""

from dataclasses import replace

import torch

from riemb.errors import InputError
from riemb.model import Model
from riemb.queries.alignment import best_rotation

# More words than these barely change the map of unsigned points, and each costs 400 passes.
_MOST_UNSIGNED_WORDS = 5000


def align(model: Model, reference: Model) -> Model:
    """A copy of `model`, turned by the one orthogonal map that best fits the words both have.

    Every table turns alike, so no similarity within the model changes.
    """
    own, other = model.geometry.words, reference.geometry.words
    if (own.dim, own.free, own.ignores_basis) != (other.dim, other.free, other.ignores_basis):
        raise InputError(
            f"points of {own.name} with d = {own.dim} cannot be turned into points of {other.name} "
            f"with d = {other.dim}"
        )
    if own.keeps_axes:
        raise InputError(f"turning points of the {own.name} manifold would change their distances")
    words = model.vocabulary.words
    shared = [
        words[row]
        for row in model.vocabulary.commonest_first()
        if words[row] in reference.vocabulary
    ]
    if not shared:
        raise InputError("the two models have no word in common")
    shared = shared[:_MOST_UNSIGNED_WORDS] if own.ignores_basis else shared
    pairs = (m.words.points[[m.vocabulary[word] for word in shared]] for m in (model, reference))
    if own.free or own.extra_columns:
        pairs = (own.vectors(points)[..., None] for points in pairs)
    rotation = best_rotation(next(pairs), next(pairs), own.ignores_basis)
    rotation = torch.block_diag(rotation, torch.eye(own.free).to(rotation))
    run = model._as_run()
    tables = {name: rotation.to(points) @ points for name, points in run.tables.items()}
    # Saved, it must not pass for the run that it came from.
    return Model(replace(run, tables=tables, identity={"aligned": True}, metrics={}))
