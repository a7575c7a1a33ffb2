import math
import sys

import numpy as np
import pytest
import torch
from scipy.linalg import expm, logm
from torch.testing import assert_close

import riemb
from riemb.geometry import SPD, Euclidean, LieGroup, LogDot, Rotation


class Heisenberg(LieGroup):
    """Upper unitriangular 3 × 3 matrices: a user's own group."""

    name = "heisenberg"

    def exp(self, points):
        algebra = points.new_zeros(*points.shape[:-2], 3, 3)
        algebra[..., [0, 1, 0], [1, 2, 2]] = points[..., 0]
        return torch.linalg.matrix_exp(algebra)

    def log(self, elements):
        above = elements.triu(1)
        return (above - above @ above / 2)[..., [0, 1, 0], [1, 2, 2], None]


def points(group, count, length=1.0):
    vectors = torch.randn(count, group.dim, 1).double()
    return length * vectors / vectors.norm(dim=1, keepdim=True)


@pytest.mark.parametrize(
    "group", [SPD(10), Rotation(10), Rotation(6), Euclidean(4), Heisenberg(3)], ids=str
)
def test_the_group_laws_hold(group):
    logs = points(group, 15).unflatten(0, (3, 5))
    a, b, c = group.exp(logs)
    identity, times = group.exp(torch.zeros_like(logs[0])), group.product
    assert_close(group.log(a), logs[0])
    assert_close(times(times(a, b), c), times(a, times(b, c)))
    assert_close(times(a, identity), a)
    assert_close(times(a, group.inverse(a)), identity)
    assert_close(group.exp(group.analogy(*logs)), times(times(b, group.inverse(a)), c))


@pytest.mark.parametrize("group", [SPD(15), Rotation(10), Rotation(15), Rotation(1)], ids=str)
def test_exp_log_and_the_similarity_agree_with_scipy(group):
    a, b = points(group, 2, 4.4)
    element = group.exp(a).numpy()
    assert_close(element, expm(group.algebra(a).numpy()))
    assert_close(group.algebra(group.log(torch.from_numpy(element))).numpy(), logm(element).real)
    expected = np.sum(logm(element).real * logm(group.exp(b).numpy()).real)
    assert LogDot()(a, b).item() == pytest.approx(expected)


def test_elements_are_positive_definite_or_rotations():
    assert torch.linalg.eigvalsh(SPD(6).exp(points(SPD(6), 9, 5))).min() > 0
    turn = Rotation(6).exp(points(Rotation(6), 1, 3))[0]
    assert_close(turn @ turn.T, torch.eye(4).double())
    assert torch.det(turn).item() == pytest.approx(1)


def test_the_rotation_analogy_is_not_the_sum_of_logarithms():
    a, b, c = points(Rotation(3), 3)
    assert (Rotation(3).analogy(a, b, c) - (b - a + c)).norm() > 0.05


def test_a_long_step_keeps_the_logarithm_principal():
    group = Rotation(1)
    x = group.retr(torch.zeros(1).double(), torch.tensor([100.0]))
    assert 4.4 < x.item() < math.sqrt(2) * math.pi
    assert_close(group.log(group.exp(x[:, None]))[:, 0], x)


def test_what_has_no_logarithm_or_size_is_refused():
    with pytest.raises(ValueError, match="half turn"):
        Rotation(1).log(-torch.eye(2))
    with pytest.raises(ValueError, match="not positive definite"):
        SPD(3).log(-torch.eye(2))
    with pytest.raises(ValueError, match=r"n\(n\+1\)/2"):
        SPD(100)


def test_a_users_group_trains_on_the_fused_engine_and_loads_only_with_its_class(train, tmp_path):
    model = train(model="lie", manifold=Heisenberg, dim=3, output=tmp_path)
    assert model.settings.engine == "numba"
    assert model.element("cat").shape == (3, 3)
    with pytest.raises(ValueError, match="'heisenberg', which is not one of riemb's"):
        riemb.load(tmp_path)
    question = "cat", "dog", "iron"
    assert riemb.load(tmp_path, manifold=Heisenberg).analogy(*question) == model.analogy(*question)


def test_a_group_with_a_step_of_its_own_takes_that_step_on_the_fast_engine(train):
    class Boxed(Heisenberg):
        def projx(self, x):
            return x.clamp(-0.5, 0.5)

    model = train(model="lie", manifold=Boxed, dim=3)
    assert (model.settings.engine, model.words.weight.abs().max().item()) == ("numba", 0.5)


def test_the_command_line_takes_a_users_group(cli, topics_file, monkeypatch):
    monkeypatch.setitem(sys.modules, "my_groups", sys.modules[__name__])
    own = "manifold._target_=my_groups.Heisenberg"
    assert (
        cli("train", f"data.path={topics_file}", "model=lie", own, "model.dim=3", "output=run")[0]
        == 0
    )
    assert len(cli("neighbors", "checkpoint=run", "word=cat", own)[1].splitlines()) == 10
