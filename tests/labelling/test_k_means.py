import numpy as np
import pytest
import torch
from scipy.linalg import subspace_angles

from riemb.geometry import Grassmann
from riemb.geometry.k_means import karcher_means, principal_means


def test_the_karcher_mean_of_lines_in_a_plane_has_their_mean_angle():
    angles = torch.tensor([0.1, 0.2, 0.9, 1.0])
    lines = (
        torch.stack([angles.cos(), angles.sin()], 1)[..., None]
        * torch.tensor([1, -1, 1, -1])[:, None, None]
    )
    groups = torch.tensor([0, 0, 0, 1])
    means = karcher_means(Grassmann(2, 1), lines, groups, lines[:2], tolerance=1e-6)
    assert (means[:, 1, 0] / means[:, 0, 0]).atan().tolist() == pytest.approx([0.4, 1.0], abs=1e-5)


def test_no_nearby_subspace_has_a_smaller_sum_of_squared_angles():
    manifold = Grassmann(6, 2)
    points = manifold.unflatten(
        manifold.projx(torch.eye(2, 6).flatten() + 0.3 * torch.randn(20, 12)).double()
    )
    (mean,) = karcher_means(manifold, points, torch.zeros(20, dtype=torch.int64), points[:1], 1e-7)

    def cost(basis):
        return sum(
            np.square(subspace_angles(basis.numpy(), point.numpy())).sum() for point in points
        )

    assert all(cost(mean) < cost(mean + 0.02 * torch.randn(6, 2)) for _ in range(10))


def test_the_mean_of_covariances_keeps_their_strongest_directions_and_trace_one():
    factors = torch.diag(torch.tensor([0.6, 0.3, 0.1]).sqrt())[None]
    (mean,) = principal_means(factors, torch.tensor([0]), factors[..., :2], weighted=True)
    assert (mean @ mean.T).diagonal().tolist() == pytest.approx([2 / 3, 1 / 3, 0])
