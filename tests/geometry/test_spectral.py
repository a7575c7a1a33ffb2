import numpy as np
import pytest
import torch
from torch.testing import assert_close

from riemb.geometry.spectral import by_subspace_iteration, top_eigenpairs

SPECTRA = {
    "slowly falling": 1 / np.arange(3, 73) ** 0.5,
    "steeply falling": 0.5 ** np.arange(70),
    "of low rank": np.r_[5.0, 2, 1, np.zeros(67)],
    "repeated": np.r_[np.full(4, 3.0), np.full(40, 1.0), np.full(26, 0.5)],
    "zero": np.zeros(70),
}


@pytest.mark.parametrize("count", [1, 8, 40, 99])
def test_subspace_iteration_finds_the_spectrum_that_a_matrix_was_made_with(count):
    values = torch.tensor(np.array(list(SPECTRA.values()))) * 1e4
    turns = torch.linalg.qr(torch.randn(len(values), 70, 70, dtype=torch.float64)).Q
    matrices = (turns * values[:, None]) @ turns.mT
    found, vectors = by_subspace_iteration(matrices, count)
    assert_close(found, values[:, :count], atol=0.05, rtol=0)
    assert_close(matrices @ vectors, vectors * found[:, None], atol=0.05, rtol=0)
    assert_close(
        vectors[0].T @ vectors[0], torch.eye(min(count, 70), dtype=torch.float64), atol=1e-6, rtol=0
    )


@pytest.mark.parametrize("count", [1, 8, 32])
@pytest.mark.parametrize("is_diagonal", [False, True])
def test_bisection_finds_the_spectrum_and_orthonormal_vectors(count, is_diagonal):
    values = torch.tensor(np.array(list(SPECTRA.values()))).float()
    turns = torch.linalg.qr(torch.randn(len(values), 70, 70)).Q
    if is_diagonal:
        turns = torch.eye(70)[torch.randperm(70)].expand_as(turns)
    matrices = (turns * values[:, None]) @ turns.mT
    found, vectors = top_eigenpairs(matrices, count)
    assert_close(found, values[:, :count], atol=1e-5, rtol=0)
    assert_close(matrices @ vectors, vectors * found[:, None], atol=1e-5, rtol=0)
    assert_close(
        vectors.mT @ vectors, torch.eye(count).repeat(len(values), 1, 1), atol=1e-5, rtol=0
    )
