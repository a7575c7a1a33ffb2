import math

import numpy as np
import pytest
import torch
from scipy.linalg import subspace_angles
from torch.testing import assert_close

from riemb.geometry import (
    Bures,
    ColumnMean,
    Cosine,
    Geometry,
    Grassmann,
    LongMatrix,
    ManifoldEmbedding,
    PrincipalAngles,
)
from riemb.geometry.similarity import frobenius_norm, pairwise_grams

GEOMETRIES = [
    Geometry.named("sphere", 9, 1, 1),
    Geometry.named("grassmann", 9, 2, 3),
    Geometry.named("long_matrix", 9, 4, 2),
    Geometry.named("spectahedron", 9, 3, 3, "bures"),
    Geometry.named("spectahedron", 9, 2, 4, "bures"),
    Geometry.named("spectahedron", 9, 3, 2, "frobenius"),
    Geometry.named("spd", 10, 1, 1),
]


def points(manifold, count=4):
    return manifold.unflatten(
        manifold.random(count, manifold.dim * manifold.rank, dtype=torch.float64)
    )


def test_cosine_by_hand():
    a, b = torch.tensor([[0.6], [0.8]]), torch.tensor([[0.0], [-1.0]])
    assert Cosine()(a, b).item() == pytest.approx(-0.8)
    assert Cosine().distance(a, b).item() == pytest.approx(math.hypot(0.6, 1.8))


def test_column_mean_by_hand():
    a = torch.tensor([[0.5, 0.5], [0.5, -0.5]])
    b = torch.tensor([[0.6], [0.8]])
    assert ColumnMean()(a, b).item() == pytest.approx((0.7 - 0.1) / 2)
    assert ColumnMean().query(a, b).item() == pytest.approx(0.3)


def test_long_matrix_distance_is_the_mean_over_pairs_of_columns():
    a, b = points(LongMatrix(7, 3), 2)
    squares = [(u - v).square().sum() for u in a.T for v in b.T]
    assert_close(ColumnMean().distance(a, b), (sum(squares) / 9).sqrt())


def test_principal_angles_by_hand():
    plane = torch.eye(3)[:, :2]
    line = torch.tensor([[math.cos(0.3)], [0.0], [math.sin(0.3)]])
    assert PrincipalAngles()(plane, line).item() == pytest.approx(math.cos(0.3))
    assert PrincipalAngles().query(plane, plane).item() == pytest.approx(1)


@pytest.mark.parametrize(("r1", "r2"), [(1, 1), (1, 3), (4, 2), (8, 8)])
def test_principal_angles_agree_with_scipy_in_any_basis(r1, r2):
    a, b = points(Grassmann(20, r1))[0], points(Grassmann(20, r2))[0]
    expected = np.linalg.norm(np.cos(subspace_angles(a.numpy(), b.numpy())))
    turned = [x @ torch.linalg.qr(torch.randn(x.shape[1], x.shape[1]).double()).Q for x in (a, b)]
    assert PrincipalAngles()(a, b).item() == pytest.approx(expected)
    assert PrincipalAngles()(*turned).item() == pytest.approx(expected)
    assert_close(PrincipalAngles().distance(*turned), (a @ a.T - b @ b.T).norm() / math.sqrt(2))


def test_the_grassmann_geodesic_distance_is_the_norm_of_scipys_angles():
    manifold = Grassmann(9, 3)
    a, b = points(manifold, 2)
    expected = np.linalg.norm(subspace_angles(a.numpy(), b.numpy()))
    assert manifold.dist(manifold.flatten(a), manifold.flatten(b)).item() == pytest.approx(expected)


def test_the_grassmann_retraction_is_qr_with_a_positive_diagonal():
    manifold, matrix = Grassmann(9, 4), torch.randn(9, 4).double()
    q, r = np.linalg.qr(matrix.numpy())
    found = manifold.unflatten(manifold.projx(manifold.flatten(matrix)))
    assert_close(found.numpy(), q * np.sign(np.diag(r)))


def test_orthogonal_subspaces_have_a_zero_gradient():
    a = torch.eye(4)[:, :2].requires_grad_()
    PrincipalAngles()(a, torch.eye(4)[:, 2:]).backward()
    assert torch.equal(a.grad, torch.zeros(4, 2))


@pytest.mark.parametrize("geometry", GEOMETRIES, ids=lambda geometry: geometry.similarity.name)
def test_pairwise_forms_equal_the_broadcast_ones(geometry):
    a, b, similarity = points(geometry.words, 4), points(geometry.documents, 6), geometry.similarity
    assert_close(similarity.pairwise(a, b), similarity(a[:, None], b))
    assert_close(similarity.pairwise_query(a, b), similarity.query(a[:, None], b))
    assert_close(similarity.pairwise_distance(a, b), similarity.distance(a[:, None], b))
    assert similarity.pairwise(a, b).max() <= similarity.upper_bound(a.shape[-1], b.shape[-1])
    assert torch.autograd.gradcheck(similarity, (a.clone().requires_grad_(), b[:4]))


def test_points_of_the_wrong_shape_are_refused():
    with pytest.raises(ValueError, match=r"\(\.\.\., d, r\)"):
        Cosine()(torch.ones(3), torch.ones(3))
    with pytest.raises(ValueError, match=r"\(rows, 5, 2\)"):
        ManifoldEmbedding(Grassmann(5, 2), torch.ones(3, 10))


def test_the_norm_of_many_gram_matrices_is_torchs():
    grams = pairwise_grams(torch.randn(70, 5, 2), torch.randn(80, 5, 3))
    assert_close(frobenius_norm(grams), torch.linalg.matrix_norm(grams))


@pytest.mark.parametrize("shape", [(4, 4), (2, 4), (4, 3), (3, 3)])
def test_many_bures_scores_equal_the_sums_of_singular_values(shape):
    grams = torch.randn(33_001, *shape) / 4
    grams[:100] = grams[:100, :, :1] * grams[:100, :1]  # of rank 1
    grams[100], grams[101] = 0, torch.eye(*shape) / 4
    wanted = torch.linalg.svdvals(grams.double()).sum(1).float()
    torch.testing.assert_close(Bures().of_gram(grams), wanted, atol=1e-6, rtol=0)
