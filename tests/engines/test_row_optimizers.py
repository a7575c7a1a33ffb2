import copy

import geoopt
import pytest
import torch
from torch.testing import assert_close

from riemb.engines.row_optimizers import RowAdam, RowSGD
from riemb.geometry import Grassmann, ManifoldEmbedding, Sphere


def step(optimizer, table, rows, gradients):
    table.sparse = True
    optimizer.zero_grad()
    (table(rows) * gradients).sum().backward()
    optimizer.step()


def test_sgd_adds_repeats_projects_caps_and_normalises():
    table = ManifoldEmbedding(Sphere(3), torch.eye(3)[:, :, None])
    gradients = torch.tensor([[7.0, 3.0, 0.0], [0.0, 0.0, 4.0]])[..., None]
    step(RowSGD(table.parameters(), lr=0.5, max_gradient_norm=2), table, [0, 0], gradients)
    expected = torch.eye(3)
    expected[0] = torch.tensor([1, -0.6, -0.8]) / 2**0.5
    assert_close(table.weight.detach(), expected)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(RowSGD, geoopt.optim.SparseRiemannianSGD), (RowAdam, geoopt.optim.SparseRiemannianAdam)],
)
def test_it_equals_geoopts_when_every_row_steps_uncapped(ours, theirs):
    table = ManifoldEmbedding.random(Grassmann(6, 2), 3)
    twin = copy.deepcopy(table)
    optimizers = ours(table.parameters(), 0.1, 1e9), theirs(twin.parameters(), 0.1)
    for gradients in torch.randn(5, 4, 6, 2):
        for optimizer, each in zip(optimizers, (table, twin), strict=True):
            step(optimizer, each, [0, 1, 2, 1], gradients)
    assert_close(table.weight, twin.weight)


def test_adams_first_step_on_a_late_row_is_as_long_as_the_rate():
    table = ManifoldEmbedding.random(Sphere(5), 2)
    optimizer, start = RowAdam(table.parameters(), 0.01, 12), table.points[1].clone()
    for gradients in torch.randn(50, 2, 5, 1):
        step(optimizer, table, [0, 1], gradients * torch.tensor([1, 0])[:, None, None])
    assert torch.equal(table.points[1], start)
    step(optimizer, table, [1], torch.randn(1, 5, 1))
    assert (table.points[1] - start).norm().item() == pytest.approx(0.01, rel=1e-3)
