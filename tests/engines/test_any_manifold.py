"""Summed gradients and a manifold's own step, against the torch engine: on numba and as PTX."""

import copy
import logging

import geoopt
import pytest
import torch
from problems import make_problem, make_recipe
from torch.testing import assert_close

from riemb.engines.choice import choose_engine
from riemb.engines.numba_engine.summing import SummingEngine
from riemb.engines.probe import condition, draw_batch
from riemb.engines.torch_engine import TorchEngine
from riemb.geometry import GramSimilarity
from riemb.runtime.devices import using_threads


class Whitened(GramSimilarity):
    """tr((AᵀA + I)⁻¹ M (BᵀB + I)⁻¹ Mᵀ), by two of the traced solves."""

    def of_grams(self, ab, aa, bb, extra_a, extra_b):
        left = torch.linalg.solve(aa + torch.eye(aa.shape[-1]).to(aa), ab)
        right = torch.linalg.inv(bb + torch.eye(bb.shape[-1]).to(bb))
        return 4 * (left @ right * ab).sum((-2, -1))


PRODUCT = geoopt.ProductManifold((geoopt.Sphere(), 9), (geoopt.PoincareBall(), 7))
CASES = {
    "lorentz": {"manifold": geoopt.Lorentz(), "dim": 100},
    "product": {"manifold": PRODUCT, "optimizer": "adam"},
    "stiefel": {"manifold": geoopt.Stiefel(), "dim": 40, "r1": 3, "r2": 2},
    "sphere": {"manifold": geoopt.Sphere(), "dim": 33, "similarity": "cosine"},
    "ball": {"manifold": geoopt.PoincareBall(0.5), "dim": 9, "objective": "joint_hinge"},
    "projection": {"manifold": geoopt.Stereographic(0.7), "dim": 9, "optimizer": "adagrad"},
    "built-in lorentz": {"manifold": "lorentz", "dim": 12, "optimizer": "adam"},
    "discs": {"model": "poincare_glove", "manifold": "poincare_discs", "dim": 10},
    "adam in the ball": {"model": "poincare_glove", "dim": 15, "optimizer": "adam"},
    "solves": {"model": "long_matrix", "dim": 12, "r1": 2, "r2": 3, "similarity": Whitened}
    | {"manifold": geoopt.Stiefel(canonical=False)},
}


def assert_steps_as_torch_does(engine, problem):
    generator = torch.Generator().manual_seed(0)
    for table in problem.tables.values():  # away from the origin, where all spaces look flat
        noise = torch.randn(table.weight.shape, generator=generator) / table.manifold.dim**0.5
        table.weight.detach().copy_(table.manifold.projx(noise / 2))
    condition(problem, generator)
    reference, start = copy.deepcopy(problem), copy.deepcopy(problem.tables)
    batch = draw_batch(problem.recipe, generator)
    fused, autograd = engine(problem), TorchEngine(reference)
    totals = fused.train(batch, 0.04, 0.02)
    assert totals == pytest.approx(autograd.train(batch, 0.04, 0.02), rel=1e-4)
    for name, table in problem.tables.items():
        assert (table.points - start[name].points).abs().max() > 1e-3
        assert_close(table.points, reference.tables[name].points, atol=1e-5, rtol=0)
    assert_close(fused.state(), autograd.state(), atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.first_cases(1)
def test_numba_takes_the_torch_engines_steps(name):
    problem = make_problem(CASES[name] | {"batch_size": 7})
    assert choose_engine("auto", problem.recipe, problem.device).engine is SummingEngine
    assert_steps_as_torch_does(SummingEngine, problem)


@pytest.mark.ptx
@pytest.mark.parametrize("name", CASES)
@pytest.mark.first_cases(1)
def test_the_compiled_ptx_takes_the_torch_engines_steps(name):
    from riemb.engines.triton_engine import TritonEngine

    assert_steps_as_torch_does(TritonEngine, make_problem(CASES[name] | {"batch_size": 7}))


def test_a_distance_without_a_traced_form_goes_to_the_torch_engine_with_the_reason(caplog):
    recipe = make_recipe({"manifold": geoopt.SymmetricPositiveDefinite(), "dim": 3})
    choice = choose_engine("auto", recipe, torch.device("cpu"))
    with caplog.at_level(logging.WARNING):
        choice.warn()
    assert choice.engine is TorchEngine
    assert "not given as a function of AᵀB, AᵀA and BᵀB" in caplog.text


@pytest.mark.wide
def test_a_step_that_cannot_be_traced_is_left_to_torch_and_is_the_same(caplog):
    problem = make_problem({"manifold": geoopt.Stiefel(canonical=False), "r1": 2, "dim": 9})
    with caplog.at_level(logging.INFO):
        assert_steps_as_torch_does(SummingEngine, problem)
    assert "cannot trace the operator aten.linalg_qr" in caplog.text


@pytest.mark.wide
def test_two_threads_take_the_torch_engines_steps_on_runs_of_words():
    problem = make_problem(CASES["lorentz"] | {"batch_size": 4096}, words=3000)
    reference = copy.deepcopy(problem)
    batch = draw_batch(problem.recipe, torch.Generator().manual_seed(0), 8192, 3000)
    with using_threads(2):
        SummingEngine(problem).train(batch, 0.01, 0.01)
    autograd = TorchEngine(reference)
    for centres in torch.arange(8192).view(-1, 2, 16).unbind(1):
        autograd.step(batch, centres.flatten(), 0.01)
    # Threads add without locks, so a few rows may lose a part of their gradient.
    gaps = (problem.tables["words"].points - reference.tables["words"].points).abs().amax((1, 2))
    assert gaps.median() < 1e-2 * (reference.tables["words"].points[:, 1:].abs().max())
