"""One property suite for every manifold."""

import copy
from contextlib import suppress
from itertools import product

import geoopt
import pytest
import torch
from torch.testing import assert_close

from riemb.geometry import ManifoldEmbedding
from riemb.geometry.catalog import MANIFOLDS

SHAPES = [(3, 1), (10, 1), (13, 3), (21, 8)]
CASES = []
for (name, kind), (dim, rank) in product(MANIFOLDS.items(), SHAPES):
    with suppress(ValueError):  # a shape that the manifold does not have
        CASES.append(pytest.param(kind(dim, rank + kind.extra_columns), id=f"{name}-{dim}x{rank}"))
assert len({case.values[0].name for case in CASES}) == len(MANIFOLDS)
pytestmark = pytest.mark.parametrize("manifold", CASES)


def point(manifold, count=5):
    x = manifold.random(count, manifold.dim * manifold.rank, dtype=torch.float64).detach()
    # Its variances may start at their bound, where no geodesic goes on.
    return x / 10 if manifold.name == "diagonal_gaussian" else x


def tangent(manifold, x, length=0.5):
    vector = manifold.proju(x, torch.randn_like(x))
    return length * vector / manifold.norm(x, vector, keepdim=True)


def test_random_points_lie_on_it_and_projection_keeps_them(manifold):
    x = point(manifold)
    manifold.assert_check_point_on_manifold(x, atol=1e-12)
    assert_close(manifold.projx(x), x)


def test_a_stray_point_is_refused_with_a_reason(manifold):
    # Every vector is a point of these.
    flat = manifold.name in ("spd", "euclidean", "biased", "elliptical", "soft_subspaces")
    ok, reason = manifold.check_point_on_manifold(point(manifold) * 1e6, explain=True)
    assert ok == flat
    assert flat or "moves an entry" in reason


def test_a_wrong_shape_is_refused(manifold):
    with pytest.raises(ValueError, match="last axis"):
        manifold.assert_check_point(torch.zeros(4, manifold.dim * manifold.rank + 1))


def test_tangent_projection_is_orthogonal(manifold):
    x = point(manifold)
    ambient = torch.randn_like(x)
    projected = manifold.proju(x, ambient)
    assert_close(manifold.proju(x, projected), projected)
    assert manifold.inner(x, ambient - projected, tangent(manifold, x)).abs().max() < 1e-12


def test_retraction_stays_on_it_and_follows_the_geodesic(manifold):
    x = point(manifold)
    u = tangent(manifold, x, 1.0)
    manifold.assert_check_point_on_manifold(manifold.retr(x, 10 * u), atol=1e-10)
    adds = "poincare" in manifold.name or "ball" in manifold.name  # a step is a plain addition
    order = 2 if adds else 3
    for t in (1e-1, 1e-2, 1e-3):
        assert manifold.dist(manifold.retr(x, t * u), manifold.expmap(x, t * u)).max() < t**order


def test_the_logarithm_inverts_the_exponential_and_measures_distance(manifold):
    x = point(manifold)
    u = tangent(manifold, x, 0.1)
    y = manifold.expmap(x, u)
    manifold.assert_check_point_on_manifold(y, atol=1e-10)
    assert_close(manifold.logmap(x, y), u)
    assert_close(manifold.dist(x, y), torch.full((5,), 0.1).double())
    assert manifold.logmap(x, x).abs().max() < 1e-7


def test_distance_is_a_metric(manifold):
    x, y, z = (point(manifold, 50) for _ in range(3))
    assert_close(manifold.dist(x, y), manifold.dist(y, x))
    assert manifold.dist(x, x).max() < 1e-7
    assert (manifold.dist(x, z) <= manifold.dist(x, y) + manifold.dist(y, z) + 1e-9).all()
    assert manifold.dist(x[:, None], y, keepdim=True).shape == (50, 50, 1)


def test_transport_lands_in_the_new_tangent_space(manifold):
    x = point(manifold)
    y, moved = manifold.retr_transp(x, tangent(manifold, x), tangent(manifold, x))
    manifold.assert_check_vector_on_tangent(y, moved, atol=1e-10)


@pytest.mark.parametrize(
    "name", ["RiemannianSGD", "RiemannianAdam", "SparseRiemannianSGD", "SparseRiemannianAdam"]
)
def test_geoopts_own_optimizers_descend_on_it(manifold, name):
    table = ManifoldEmbedding.random(manifold, 4)
    table.sparse = name.startswith("Sparse")
    start = table.weight.detach().clone()
    target = manifold.unflatten(manifold.retr(start, tangent(manifold, start)))[:3]
    optimizer = getattr(geoopt.optim, name)(table.parameters(), lr=0.05)
    losses = []
    for _ in range(60):
        optimizer.zero_grad()
        loss = (table([0, 1, 2]) - target).square().sum()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0] / (2 if "poincare" in manifold.name else 5)
    manifold.assert_check_point_on_manifold(table.weight)
    assert_close(table.weight[3], start[3])


def test_a_table_keeps_columns_contiguous_and_its_manifold_through_copies(manifold):
    table = ManifoldEmbedding.random(manifold, 4)
    assert table(torch.tensor([[1, 2, 3]])).shape == (1, 3, manifold.dim, manifold.rank)
    assert torch.equal(table(2)[:, 0], table.weight[2, : manifold.dim])
    assert type(copy.deepcopy(table).double().weight.manifold) is type(manifold)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_gradients_are_finite_at_a_zero_tangent_and_at_equal_points(manifold, dtype):
    axes = torch.eye(manifold.rank, manifold.dim).flatten()[None].double()
    x = torch.cat([point(manifold), manifold.projx(axes)]).to(dtype).requires_grad_()
    for function, other in (
        (manifold.expmap, torch.zeros_like(x)),
        (manifold.logmap, x),
        (manifold.dist, x),
    ):
        other = other.detach().clone().requires_grad_()
        result = function(x, other)
        for gradient in torch.autograd.grad(result, (x, other), torch.randn_like(result)):
            assert gradient.isfinite().all()


@pytest.mark.parametrize("length", [0, 0.3])
def test_gradients_equal_finite_differences_along_the_manifold(manifold, length):
    x = point(manifold, 2)
    u, way = tangent(manifold, x, length), tangent(manifold, x)
    y = manifold.expmap(x, u)
    along = tangent(manifold, y)
    paths = [
        lambda t: manifold.expmap(x, u + t * way),
        lambda t: manifold.logmap(x, manifold.retr(y, t * along)),
        lambda t: manifold.logmap(manifold.retr(x, t * way), y),
        lambda t: manifold.dist(manifold.retr(x, t * way), y) ** 2,
    ]
    for path in paths:
        assert torch.autograd.gradcheck(path, x.new_zeros(1, requires_grad=True), fast_mode=True)
