"""The centres of groups of points, and k-means with them."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from riemb.geometry import Grassmann, MatrixManifold, Similarity
from riemb.geometry.spectral import top_eigenpairs

# (points (n, d, r), their groups (n,), the present centres (k, d, r)) -> better centres
Mean = Callable[[Tensor, Tensor, Tensor], Tensor]

_VECTOR_STARTS, _MATRIX_STARTS, _GRASSMEANS_STARTS = 10, 2, 5
_MOST_ROUNDS = 100
# A clustering has settled when no more than this share of the points change their cluster.
_SETTLED, _SETTLED_KARCHER = 1e-3, 1e-2
_KARCHER_TOLERANCE = 1e-2
_KARCHER_STEPS = 50


def spherical_means(points: Tensor, groups: Tensor, centres: Tensor) -> Tensor:
    sums = torch.zeros_like(centres).index_add_(0, groups, points)
    return torch.nn.functional.normalize(sums, dim=1)


def principal_means(points: Tensor, groups: Tensor, centres: Tensor, *, weighted: bool) -> Tensor:
    """The first r eigenvectors of each group's mean XXᵀ; `weighted`, as a factor of trace 1."""
    columns = (points[groups == group].mT.flatten(0, 1) for group in range(len(centres)))
    moments = torch.stack([rows.T @ rows for rows in columns])
    values, vectors = top_eigenpairs(moments, centres.shape[-1])
    shares = torch.nn.functional.normalize(values.clamp_min(0), p=1, dim=-1)
    return vectors * shares.sqrt()[:, None] if weighted else vectors


def karcher_means(
    manifold: MatrixManifold,
    points: Tensor,
    groups: Tensor,
    centres: Tensor,
    tolerance: float = _KARCHER_TOLERANCE,
) -> Tensor:
    """The points with the least squared geodesic distance to each group, by gradient descent."""
    flat, means = manifold.flatten(points), manifold.flatten(centres).clone()
    for group in groups.unique().tolist():
        members = flat[groups == group]
        if manifold.has_chord_distance:
            means[group] = manifold.projx(members.mean(0))
            continue
        for _ in range(_KARCHER_STEPS):
            pull = manifold.logmap(means[group], members).mean(0)
            means[group] = manifold.projx(manifold.expmap(means[group], pull))
            if manifold.norm(means[group], pull) < tolerance:
                break
    return manifold.unflatten(means)


@torch.no_grad()
def k_means(
    manifold: MatrixManifold, similarity: Similarity, points: Tensor, k: int, seed: int
) -> tuple[Tensor, Tensor]:
    """Each point's cluster, and the centres, from the best of a few k-means++ starts.

    Points that have signed vectors get spherical k-means. Others go to the nearest centre by the
    similarity's distance; the centre is the nearest covariance of rank r to the cluster's mean on
    the spectahedron, and the Karcher mean elsewhere. On the Grassmannian the starts are compared
    with the far cheaper principal means, and the best goes on with Karcher means.
    """

    is_subspace = isinstance(manifold, Grassmann)

    def karcher(points: Tensor, groups: Tensor, centres: Tensor) -> Tensor:
        return karcher_means(manifold, points, groups, centres)

    def principal(points: Tensor, groups: Tensor, centres: Tensor) -> Tensor:
        return principal_means(points, groups, centres, weighted=not is_subspace)

    mean: Mean = principal if manifold.ignores_basis else karcher
    distances = similarity.pairwise_distance
    if manifold.has_vectors:
        points = _directions(manifold, points)
        mean, distances = spherical_means, _chords
    generator = torch.Generator().manual_seed(seed)
    count = _VECTOR_STARTS if manifold.has_vectors else _MATRIX_STARTS
    starts = (_spread_out(points, k, distances, generator) for _ in range(count))
    tries = (_settle(points, centres, distances, mean) for centres in starts)
    _, groups, centres = min(tries, key=lambda found: found[0])
    if is_subspace:
        centres = karcher(points, groups, centres)
        _, groups, centres = _settle(points, centres, distances, karcher, _SETTLED_KARCHER)
    return groups, centres


@torch.no_grad()
def distances_to(
    manifold: MatrixManifold, similarity: Similarity, points: Tensor, centres: Tensor
) -> Tensor:
    """`(n, k)`, as `k_means` measures them."""
    if manifold.has_vectors:
        return _chords(_directions(manifold, points), centres)
    return similarity.pairwise_distance(points, centres)


@torch.no_grad()
def k_grassmeans(contexts: Tensor, k: int, seed: int) -> tuple[Tensor, Tensor]:
    """k directions `(k, d)` that lie near the `(n, d, rank)` subspaces, and `(n, k)` fits.

    A fit is the squared length of a direction's projection on a subspace. Each subspace goes to
    its best direction, and each direction moves to the top singular vector of its subspaces.
    """
    generator = torch.Generator().manual_seed(seed)
    tries = []
    for _ in range(_GRASSMEANS_STARTS):
        groups = (torch.randperm(len(contexts), generator=generator) % k).to(contexts.device)
        directions = contexts.new_zeros(k, contexts.shape[1], 1)
        for _ in range(_MOST_ROUNDS):
            filled = torch.bincount(groups, minlength=k)[:, None, None] > 0
            moved = principal_means(contexts, groups, directions, weighted=False)
            directions = torch.where(filled, moved, directions)
            fits = (directions[..., 0] @ contexts).square().sum(-1)
            before, groups = groups, fits.argmax(1)
            if torch.equal(groups, before):
                break
        tries.append((directions[..., 0], fits))
    return max(tries, key=lambda found: float(found[1].amax(1).sum()))


def _directions(manifold: MatrixManifold, points: Tensor) -> Tensor:
    return torch.nn.functional.normalize(manifold.vectors(points), dim=1)[..., None]


def _chords(a: Tensor, b: Tensor) -> Tensor:
    return (2 - 2 * a[..., 0] @ b[..., 0].T).clamp_min(0).sqrt()


def _spread_out(
    points: Tensor,
    k: int,
    distances: Callable[[Tensor, Tensor], Tensor],
    generator: torch.Generator,
) -> Tensor:
    """Greedy k-means++: each centre is the best of a few that are drawn far from the others."""
    nearest, chosen = torch.full((len(points), 1), 1e9), []
    for _ in range(k):
        bounds = (nearest[:, 0].double() + 1e-12).cumsum(0)
        draws = torch.rand(2 + int(math.log(k)), generator=generator, dtype=torch.float64)
        drawn = torch.searchsorted(bounds, draws * bounds[-1])
        after = distances(points, points[drawn]).square().cpu().minimum(nearest)
        best = after.sum(0).argmin()
        nearest = after[:, best, None]
        chosen.append(drawn[best])
    return points[torch.stack(chosen)]


def _settle(
    points: Tensor,
    centres: Tensor,
    distances: Callable[[Tensor, Tensor], Tensor],
    mean: Mean,
    settled: float = _SETTLED,
) -> tuple[float, Tensor, Tensor]:
    """Lloyd's algorithm: the sum of squared distances, the clusters and the centres."""
    gaps, groups = distances(points, centres).min(1)
    for _ in range(_MOST_ROUNDS):
        filled = torch.bincount(groups, minlength=len(centres)) > 0
        centres = torch.where(filled[:, None, None], mean(points, groups, centres), centres)
        before, (gaps, groups) = groups, distances(points, centres).min(1)
        if (groups != before).sum() <= settled * len(points):
            break
    return float(gaps.square().sum()), groups, centres
