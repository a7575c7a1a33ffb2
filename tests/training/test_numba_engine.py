"""The fused kernel against autograd, one centre word at a time."""

import copy
import os
import subprocess
import sys
from itertools import product

import pytest
import torch
from torch.testing import assert_close

from riemb.configuration import settings_from_keywords
from riemb.training.engines.numba_engine import NumbaEngine
from riemb.training.engines.torch_engine import TorchEngine
from riemb.training.problem import Problem
from riemb.training.resolution import resolve
from riemb.training.sampler import Batch

# Fourteen words, so that some windows repeat words and some need two groups of lanes.
TOKENS = [3, 3, 5, 3, 0, 1, 2, 4, 6, 7, 8, 9, 10, 11, 3, 12, 13, 3, 5, 5, 2]
WINDOW = 6

COVERING = [
    {"model": "jose", "dim": 100},
    {"model": "jose", "dim": 5, "objective": "joint_hinge", "negatives": 9},
    {"model": "jose", "dim": 19, "with_documents": False, "negatives_from": "contexts"},
    {"model": "jose", "dim": 32, "optimizer": "adam", "max_gradient_norm": 0.5},
    {"model": "grassmann", "dim": 100, "r1": 1, "r2": 3, "max_gradient_norm": 0.5},
    {"model": "grassmann", "dim": 27, "r1": 3, "r2": 2, "objective": "joint_hinge"},
    {"model": "grassmann", "dim": 50, "r1": 8, "r2": 8, "negatives": 1},
    {"model": "grassmann", "dim": 14, "r1": 2, "r2": 1, "optimizer": "adam", "negatives": 3},
    {"model": "long_matrix", "dim": 100, "r1": 1, "r2": 4, "objective": "joint_hinge"},
    {"model": "long_matrix", "dim": 23, "r1": 8, "r2": 3, "max_gradient_norm": 0.1},
    {"model": "long_matrix", "dim": 16, "r1": 2, "r2": 5, "optimizer": "adam"},
]
RANKS = [(1, 1), (1, 4), (2, 3), (5, 2), (8, 8)]
FULL = [
    {"model": model, "dim": 37, "r1": r1, "r2": r2, "objective": objective, "optimizer": optimizer}
    for model, (r1, r2), objective, optimizer in product(
        ["jose", "grassmann", "long_matrix"], RANKS, ["hinge", "joint_hinge"], ["sgd", "adam"]
    )
    if model != "jose" or (r1, r2) == (1, 1)
]


def label(case):
    return "-".join(map(str, case.values()))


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
    [pytest.param(case, id=label(case)) for case in COVERING]
    + [pytest.param(case, id=label(case), marks=pytest.mark.full_matrix) for case in FULL],
)
def test_each_step_equals_autograds(case):
    base = {"window": WINDOW, "device": "cpu", "negatives": 2, "relative_margin": 0.1}
    settings, geometry = resolve(settings_from_keywords(base | case))
    fused = Problem.start(settings, geometry, words=14, documents=3)
    reference, start = copy.deepcopy(fused), copy.deepcopy(fused.tables)
    batch = make_batch(settings.train.negatives)

    engine = NumbaEngine(fused)
    totals = engine.train(batch, 0.04, 0.02)
    engine.finish()
    autograd = TorchEngine(reference, len(TOKENS))
    expected = sum(
        autograd.step(batch, torch.tensor([at]), 0.04 - 0.02 * at / len(TOKENS))
        for at in range(len(TOKENS))
    )

    assert list(totals[:3]) == pytest.approx(expected.tolist(), rel=1e-5)
    assert totals.active > 0
    for name, table in fused.tables.items():
        assert (table.points - start[name].points).abs().max() > 1e-3
        assert_close(table.points, reference.tables[name].points, atol=3e-6, rtol=0)


def test_a_second_start_loads_the_kernel_from_disk_on_a_generic_cpu(tmp_path):
    program = (
        "import riemb; riemb.train(['a b c d'] * 9, dim=9, epochs=1, engine='numba', subsample=0)"
    )
    settings = {
        "NUMBA_CACHE_DIR": str(tmp_path),
        "NUMBA_DEBUG_CACHE": "1",
        "NUMBA_CPU_NAME": "generic",
    }
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", program], env=os.environ | settings, text=True
        )
        for _ in range(2)
    )
    assert "data saved" in first
    assert "data loaded" in second
    assert "data saved" not in second
