"""The fused kernel against autograd, one centre word at a time."""

import copy
import os
import subprocess
import sys
from itertools import product

import numpy as np
import pytest
import torch
from numba import njit
from own_functions import OWN_CASES
from problems import LATER_CASES, assert_on_manifolds, label, make_problem
from scipy.linalg import polar
from torch.testing import assert_close

from riemb.engines.numba_engine import NumbaEngine
from riemb.engines.numba_engine.bures import bures
from riemb.engines.numba_engine.simd import products
from riemb.engines.numba_engine.simd.lanes import total
from riemb.engines.numba_engine.simd.matrices import lane_of, local_floats, local_lanes, row_of
from riemb.engines.probe import condition, draw_batch
from riemb.engines.torch_engine import TorchEngine
from riemb.geometry.spectahedron import small_singular_sum
from riemb.sampling.batches import Batch

# Fourteen words, so that some windows repeat words and some need two groups of lanes.
TOKENS = [3, 3, 5, 3, 0, 1, 2, 4, 6, 7, 8, 9, 10, 11, 3, 12, 13, 3, 5, 5, 2]
WINDOW = 6

COVERING = [
    {"model": "jose", "dim": 100},
    {"model": "jose", "dim": 5, "objective": "joint_hinge", "negatives": 9},
    {"model": "jose", "dim": 19, "with_documents": False, "negatives_from": "contexts"}
    | {"negatives": 3, "max_gradient_norm": 0.5},
    {"model": "jose", "dim": 32, "optimizer": "adam", "max_gradient_norm": 0.5},
    {"model": "grassmann", "dim": 100, "r1": 1, "r2": 3, "max_gradient_norm": 0.5},
    {"model": "grassmann", "dim": 27, "r1": 3, "r2": 2, "objective": "joint_hinge"},
    {"model": "grassmann", "dim": 50, "r1": 8, "r2": 8, "negatives": 1},
    {"model": "grassmann", "dim": 14, "r1": 2, "r2": 1, "optimizer": "adam", "negatives": 3},
    {"model": "long_matrix", "dim": 100, "r1": 1, "r2": 4, "objective": "joint_hinge"},
    {"model": "long_matrix", "dim": 23, "r1": 8, "r2": 3, "max_gradient_norm": 0.1},
    {"model": "long_matrix", "dim": 16, "r1": 2, "r2": 5, "optimizer": "adam"},
    {"model": "spectahedron", "dim": 100},
    {"model": "spectahedron", "dim": 300, "r1": 5, "r2": 2, "with_documents": True},
    {"model": "spectahedron", "dim": 12, "r1": 1, "with_documents": True, "optimizer": "adam"}
    | {"objective": "joint_hinge"},
    {"model": "spectahedron", "dim": 21, "similarity": "frobenius", "with_documents": True},
    {"model": "lie", "manifold": "spd"},
    {"model": "lie", "manifold": "rotation", "matrix_size": 5, "with_documents": True},
    {"model": "lie", "manifold": "rotation", "matrix_size": 4, "optimizer": "adam"},
    {
        "model": "lie",
        "manifold": "euclidean",
        "dim": 8,
        "optimizer": "adam",
        "with_documents": True,
    },
    {"model": "lie", "manifold": "euclidean", "dim": 7, "objective": "hinge"},
    # A mean's negatives fill the lanes, and then outnumber them.
    {"model": "pv_dm", "dim": 21, "negatives": 8, "max_gradient_norm": 0.5},
    {"model": "cbow", "dim": 9, "negatives": 9, "objective": "hinge"},
]
RANKS = [(1, 1), (1, 4), (2, 3), (5, 2), (8, 8)]
VECTORS = [{"model": "jose", "dim": 37}] + [
    {"model": "lie", "manifold": group} for group in ("spd", "rotation", "euclidean")
]
MATRICES = [
    {"model": model, "similarity": similarity, "dim": 37, "r1": r1, "r2": r2}
    for model, similarity in [
        ("grassmann", "principal_angles"),
        ("long_matrix", "column_mean"),
        ("spectahedron", "bures"),
        ("spectahedron", "frobenius"),
    ]
    for r1, r2 in RANKS
]
FULL = [
    shape | {"objective": objective, "optimizer": optimizer, "with_documents": True}
    for shape, objective, optimizer in product(
        VECTORS + MATRICES, ["hinge", "joint_hinge", "logistic"], ["sgd", "adam"]
    )
    if objective != "logistic" or shape["model"] == "lie"
]


def make_batch(negatives):
    documents = torch.tensor([0] * 17 + [2] * 3 + [1])
    places = torch.arange(len(TOKENS))
    reach = torch.randint(1, WINDOW + 1, places.shape).index_fill(0, torch.tensor([8, 9]), WINDOW)
    drawn = torch.randint(0, 14, (len(TOKENS), negatives))
    drawn[0], drawn[1, 0], drawn[2] = 7, TOKENS[1], TOKENS[2]  # twins, and the centre word itself
    same = documents[:, None] == documents
    before = (same & (places < places[:, None])).sum(1).minimum(reach)
    after = (same & (places > places[:, None])).sum(1).minimum(reach)
    return Batch(torch.tensor(TOKENS), documents, before, after, drawn)


@pytest.mark.parametrize(
    "case",
    [pytest.param(case, id=label(case)) for case in COVERING + LATER_CASES + OWN_CASES]
    + [pytest.param(case, id=label(case), marks=pytest.mark.full_matrix) for case in FULL],
)
@pytest.mark.first_cases(1)
def test_each_step_equals_autograds(case):
    compare(make_problem({"window": WINDOW} | case, words=14))


@pytest.mark.parametrize(
    "case",
    [
        {"model": "grassmann"},
        {"model": "long_matrix", "optimizer": "adam"},
        {"model": "doc2vec"},
        {"model": "pv_dm"},
    ],
    ids=label,
)
@pytest.mark.first_cases(1)
def test_each_step_with_frozen_words_equals_autograds(case):
    compare(make_problem({"window": WINDOW, "dim": 16} | case, words=14, frozen=True))


def compare(fused):
    condition(fused)
    reference, start = copy.deepcopy(fused), copy.deepcopy(fused.tables)
    recipe = fused.recipe
    batch = draw_batch(recipe, None) if recipe.has_counts else make_batch(recipe.sampling.negatives)
    count = len(batch.tokens)

    engine = NumbaEngine(fused)
    totals = engine.train(batch, 0.04, 0.02)
    engine.finish()
    autograd = TorchEngine(reference)
    expected = sum(
        autograd.step(batch, torch.tensor([at]), 0.04 - 0.02 * at / count) for at in range(count)
    )

    assert list(totals[:3]) == pytest.approx(expected.tolist(), rel=1e-5)
    assert totals.active > 0 or recipe.has_counts
    for name, table in fused.tables.items():
        moved = (table.points - start[name].points).abs().max()
        assert moved > 1e-3 if name in fused.recipe.learning else moved == 0
        assert_close(table.points, reference.tables[name].points, atol=3e-6, rtol=0)


@pytest.mark.parametrize("engine", [NumbaEngine, TorchEngine])
@pytest.mark.parametrize("case", [COVERING[at] for at in (0, 5, 8, 11, 16)], ids=label)
@pytest.mark.first_cases(1)
def test_the_engines_own_rows_stay_on_their_manifold_over_many_long_steps(case, engine):
    """The training loop projects the rows once more at its end, so this goes around it."""
    problem = make_problem({"window": WINDOW} | case, words=14)
    trainer = engine(problem)
    for _ in range(100):
        trainer.train(make_batch(problem.recipe.sampling.negatives), 0.5, 0.5)
    trainer.finish()
    assert_on_manifolds(problem)


@pytest.mark.parametrize("similarity", ["bures", "frobenius"])
@pytest.mark.parametrize("engine", [NumbaEngine, TorchEngine])
@pytest.mark.wide
def test_steps_stay_finite_on_orthogonal_and_rank_deficient_pairs(similarity, engine):
    chosen = {"model": "spectahedron", "dim": 21, "with_documents": True, "similarity": similarity}
    problem = make_problem(chosen | {"window": WINDOW}, words=14)
    for table in problem.tables.values():
        table.points.zero_()
        for row in range(len(table)):
            table.points[row, row % 3, 0] = 1
    trainer = engine(problem)
    assert 0 < trainer.train(make_batch(2), 0.04, 0.02).loss < 1e3
    assert_on_manifolds(problem)


@pytest.mark.parametrize(("rows", "columns"), [(3, 3), (2, 5)])
@pytest.mark.first_cases(1)
def test_the_kernels_polar_factor_is_scipys_down_to_one_percent_and_bounded_below(rows, columns):
    @njit
    def run(matrix):
        gram, weights = local_lanes(rows, columns), local_lanes(rows, columns)
        for i, j in np.ndindex(rows, columns):
            gram[i, j] = matrix[i, j]
        score, factor = total(bures(weights, gram, 0)) / 8, np.empty_like(matrix)
        for i, j in np.ndindex(rows, columns):
            factor[i, j] = lane_of(weights, 5)[i, j]
        return score, factor

    for smallest, scale in product([1, 0.3, 0.01, 1e-4, 0], [1, 1e-6, 0]):
        left, _, right = np.linalg.svd(
            torch.randn(rows, columns).double().numpy(), full_matrices=False
        )
        values = scale * np.array([1] + [smallest] * (rows - 1))
        matrix = left * values @ right
        score, factor = run(matrix)
        assert score == pytest.approx(values.sum(), rel=1e-5 if smallest >= 0.01 else 1e-3)
        assert np.linalg.norm(factor, 2) <= (1 + 1e-6 if scale else 0)
        if smallest >= 0.01 and scale:
            assert_close(factor, polar(matrix)[0], atol=1e-4, rtol=0)


@pytest.mark.parametrize("registers", [(8, 12), (16, 24)], ids=["avx2", "avx512"])
def test_products_are_numpys_at_either_register_width_on_this_cpu(registers, monkeypatch):
    monkeypatch.setattr(products._Registers, "of", lambda _: products._Registers(*registers))

    @njit
    def run(left, right):
        a, b = row_of(left, 0, 109, 7, 109), row_of(right, 0, 109, 4, 109)
        overlap = local_floats(7, 4)
        products.gram(overlap, a, b)
        products.add_product(b, a, overlap)
        square = local_floats(7, 7)
        products.upper_gram(square, a)
        return products.squared_norm(b), [[square[i, j] for j in range(7)] for i in range(7)]

    a, b = torch.randn(7, 109).numpy(), torch.randn(4, 109).numpy()
    expected = b + b @ a.T @ a
    norm, square = run(a, b)
    assert norm == pytest.approx(np.square(expected).sum(), rel=1e-5)
    assert np.allclose(square, np.triu(a @ a.T), atol=1e-4)
    assert_close(b, expected, atol=1e-4, rtol=1e-5)


@pytest.mark.wide
def test_a_second_start_loads_the_kernel_from_disk_and_a_damaged_cache_stops_no_run(tmp_path):
    program = (
        "import riemb; riemb.train(['a b c d'] * 9, dim=9, epochs=1, engine='numba', subsample=0)"
    )
    settings = {
        "NUMBA_CACHE_DIR": str(tmp_path),
        "NUMBA_DEBUG_CACHE": "1",
        "NUMBA_CPU_NAME": "generic",
    }

    def start():
        command, variables = [sys.executable, "-c", program], os.environ | settings
        return subprocess.check_output(command, env=variables, text=True)

    assert "data saved" in start()
    second = start()
    assert ("data loaded" in second, "data saved" in second) == (True, False)

    # One function's index is cut short, another's code is garbage, and a third cannot be written.
    indexes = sorted(tmp_path.rglob("*.nbi"))
    indexes[0].write_bytes(indexes[0].read_bytes()[:40])
    indexes[1].with_suffix(".1.nbc").write_bytes(b"garbage")
    indexes[2].unlink()
    indexes[2].mkdir()
    assert "data saved" in start()


@pytest.mark.parametrize("values", [(1, 1, 1), (1, 0.5, 0.2), (1, 0.01, 0.01), (1e-4, 1e-4, 1e-5)])
def test_the_closed_form_of_bures_is_the_decompositions(values):
    left, right = torch.linalg.qr(torch.randn(2, 100, 3, 3))[0]
    grams = (left * torch.tensor(values) @ right).requires_grad_()
    sums = small_singular_sum(grams)
    assert_close(sums, torch.full_like(sums, sum(values)), atol=0, rtol=2e-6)
    assert_close(torch.autograd.grad(sums.sum(), grams)[0], left @ right, atol=1e-4, rtol=0)
