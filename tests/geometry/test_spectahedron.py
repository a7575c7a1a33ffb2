import numpy as np
import pytest
import torch
from scipy.linalg import sqrtm
from torch.testing import assert_close

from riemb.geometry import Bures, Frobenius


def factor(dim, rank):
    matrix = torch.randn(dim, rank).double()
    return matrix / matrix.norm()


@pytest.mark.parametrize(("r1", "r2"), [(1, 1), (1, 4), (3, 3), (2, 5)])
def test_bures_is_the_trace_of_scipys_square_root(r1, r2):
    u, v = factor(12, r1), factor(12, r2)
    expected = np.trace(sqrtm((u.T @ v @ v.T @ u).numpy()))
    assert [Bures()(u, v).item(), Bures()(v, u).item()] == pytest.approx([expected] * 2)


def test_the_distances_are_those_of_the_covariances():
    u, v = factor(4, 4), factor(4, 4)
    a, b = (u @ u.T).numpy(), (v @ v.T).numpy()
    wasserstein = np.trace(a + b - 2 * sqrtm(sqrtm(a) @ b @ sqrtm(a))) ** 0.5
    assert Bures().distance(u, v).item() == pytest.approx(wasserstein)
    assert Frobenius().distance(u, v).item() == pytest.approx(np.linalg.norm(a - b))
    assert Frobenius()(u, v).item() == pytest.approx(np.trace(a @ b) ** 0.5)


@pytest.mark.parametrize("similarity", [Bures(), Frobenius()])
def test_the_choice_of_factor_does_not_matter(similarity):
    u, v, turn = factor(8, 3), factor(8, 3), torch.linalg.qr(factor(3, 3)).Q
    assert_close(similarity(u @ turn, v), similarity(u, v))
    assert similarity.query(u @ turn, u).item() == pytest.approx(1)


@pytest.mark.parametrize("values", [(1, 1, 1), (1, 1, 0), (1, 0, 0), (0, 0, 0)])
def test_the_gradient_is_bounded_at_repeated_and_zero_singular_values(values):
    left, right = (torch.linalg.qr(torch.randn(3, 3)).Q for _ in range(2))
    gram = (left * torch.tensor(values) @ right).requires_grad_()
    score = Bures().of_gram(gram)
    score.backward()
    assert score.item() == pytest.approx(sum(values), abs=1e-5)
    assert torch.linalg.matrix_norm(gram.grad, 2) <= 1 + 1e-5
    assert_close(gram.grad, gram.detach(), atol=0.02, rtol=0)


def test_a_nan_is_passed_on():
    assert Bures().of_gram(torch.full((3, 3), torch.nan)).isnan()
