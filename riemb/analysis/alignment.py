"""The orthogonal map that best turns one model's points into another's."""

import torch
from torch import Tensor

from riemb.errors import InputError
from riemb.geometry.catalog import MANIFOLDS
from riemb.store.run import AnyRun, Run

# More words than these barely change the map of unsigned points, and each costs 400 passes.
_MOST_UNSIGNED_WORDS = 5000
_ROUNDS = 200
_SETTLED = 1e-9
_CHECKED_WORDS, _TOLERANCE = 256, 1e-3


def align(model: AnyRun, reference: Run) -> AnyRun:
    """A copy of `model`, rotated by the one orthogonal map that best fits the words both have.

    Every table turns alike, so no similarity within the model changes. A geometry in which a
    rotation would change one is refused.
    """
    own, other = model.geometry.words, reference.geometry.words
    if len({(one.dim, one.extra_rows, one.ignores_basis) for one in (own, other)}) > 1:
        raise InputError(
            f"points of {own.name} with d = {own.dim} cannot be aligned with points of "
            f"{other.name} with d = {other.dim}"
        )
    if not own.rotation_invariant:
        raise InputError(f"rotating points of the {own.name} manifold would change their distances")
    words = model.vocabulary.words
    ranked = (words[row] for row in model.vocabulary.most_frequent_first())
    shared = [word for word in ranked if word in reference.vocabulary]
    if not shared:
        raise InputError("the two models have no word in common")
    shared = shared[:_MOST_UNSIGNED_WORDS] if own.ignores_basis else shared
    pairs = (m.words.points[[m.vocabulary[word] for word in shared]] for m in (model, reference))
    if own.extra_rows or own.extra_columns:
        pairs = (own.vectors(points)[..., None] for points in pairs)
    rotation = best_rotation(next(pairs), next(pairs), own.ignores_basis)
    rotation = torch.block_diag(rotation, torch.eye(own.extra_rows).to(rotation))
    tables = {
        name: rotation.to(points) @ points if points.shape[1] == own.dim else points
        for name, points in model.tables.items()
    }
    turned = model.replace(tables=tables, provenance=model.provenance.derived("an alignment"))
    if not _is_isometry(model, turned):
        raise InputError(
            f"rotating points of the {own.name} manifold would move them off it, or change their "
            "distances or similarities"
        )
    return turned


def _is_isometry(before: Run, after: Run) -> bool:
    """Tries a sample of the words, since only they can tell what a user's own geometry allows."""
    manifold, similarity = before.geometry.words, before.geometry.similarity
    rows = torch.linspace(0, len(before.vocabulary) - 1, _CHECKED_WORDS).long().unique()

    def measured(run: Run) -> list[Tensor]:
        points = run.words.points[rows].detach()
        flat = manifold.flatten(points)
        off_manifold = (manifold.projx(flat) - flat).norm(dim=-1) / flat.norm(dim=-1).clamp_min(1)
        distances = manifold.dist(flat, flat.roll(1, 0))
        return [off_manifold, distances, similarity(points, points.roll(1, 0))]

    def agree(old: Tensor, new: Tensor) -> bool:
        return bool((new - old).norm() <= _TOLERANCE * max(1, float(old.norm())))

    is_built_in = type(manifold) in MANIFOLDS.values() and not similarity.is_own
    return is_built_in or all(map(agree, measured(before), measured(after)))


def best_rotation(points: Tensor, reference: Tensor, ignores_basis: bool) -> Tensor:
    """The orthogonal `(d, d)` Q that brings `(n, d, r)` points QX nearest to the reference's Y."""
    x, y = points.double(), reference.to(points.device).double()
    if not ignores_basis:
        return _polar(y.sum(-1).T @ x.sum(-1))

    # Only XXᵀ counts, so maximise Σ ‖YᵀQX‖². Its gradient is Σ YYᵀ Q XXᵀ.
    def gradient(q: Tensor) -> Tensor:
        return torch.einsum("ndr,ner->de", y @ (y.mT @ (q @ x)), x)

    # Among all matrices of norm 1, power iteration finds the maximum from any start. Its polar
    # factor is the start among the orthogonal ones, where there are local maxima.
    q = torch.randn(x.shape[1], x.shape[1], generator=torch.Generator().manual_seed(0)).to(x)
    for scaled in (lambda m: m / m.norm()), _polar:
        for _ in range(_ROUNDS):
            before, q = q, scaled(gradient(q))
            if (q - before).norm() < _SETTLED:
                break
        q = _polar(q)
    # Q and −Q are the same map of such points; take the one that is nearer to no turn.
    return q if q.trace() >= 0 else -q


def _polar(matrix: Tensor) -> Tensor:
    left, _, right = torch.linalg.svd(matrix)
    return left @ right
