"""The Triton kernels against autograd: on the GPU if there is one, else in the interpreter."""

import copy
import json
import re
import runpy
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import mock_driver
import pytest
import torch
from mock_cuda import mock_cuda
from own_functions import OWN_CASES
from problems import LATER_CASES, assert_on_manifolds, label, make_problem, make_recipe
from torch.testing import assert_close

from riemb.engines.choice import choose_engine
from riemb.engines.probe import condition, draw_batch
from riemb.engines.torch_engine import TorchEngine
from riemb.sampling.batches import Batch

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Triton is built for Linux only")

CASES_FILE = str(Path(__file__).with_name("triton_cases.py"))
cases = runpy.run_path(CASES_FILE)
KERNELS = {"add_gradients", "list_rows", "take_steps"}
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def make_batch():
    """Repeated words, twin negatives, negatives equal to their centre, and a lone word."""
    tokens = torch.tensor([3, 3, 5, 3, 0, 1, 2, 4, 6, 7, 3, 5, 2])
    documents = torch.tensor([0] * 9 + [2] * 3 + [1])
    before = torch.tensor([0, 1, 2, 1, 2, 1, 2, 2, 1, 0, 1, 2, 0])
    after = torch.tensor([2, 1, 2, 1, 2, 1, 2, 1, 0, 2, 1, 0, 0])
    drawn = torch.randint(0, 8, (13, 2))  # word 8 is never touched
    drawn[0], drawn[1, 0], drawn[2] = 7, tokens[1], tokens[2]
    return Batch(*(part.to(DEVICE) for part in (tokens, documents, before, after, drawn)))


def compare(problem, side=None):
    from riemb.engines.triton_engine import TritonEngine

    reference, start, batch = copy.deepcopy(problem), copy.deepcopy(problem.tables), make_batch()
    has_counts = problem.recipe.has_counts
    batch = draw_batch(problem.recipe, None).to(DEVICE) if has_counts else batch
    fused, autograd = TritonEngine(problem, side), TorchEngine(reference)
    totals = fused.train(batch, 0.04, 0.02)
    assert totals == pytest.approx(autograd.train(batch, 0.04, 0.02), rel=1e-4)
    assert totals.active > 0 or has_counts
    for name, table in problem.tables.items():
        moved = (table.points - start[name].points).abs().max()
        assert moved > 1e-3 if name in problem.recipe.learning else moved == 0
        assert_close(table.points, reference.tables[name].points, atol=3e-6, rtol=0)
    assert has_counts or torch.equal(
        problem.tables["contexts"].points[8], start["contexts"].points[8]
    )
    assert_on_manifolds(problem)
    assert_close(fused.state(), autograd.state(), atol=3e-6, rtol=1e-4)


@pytest.mark.parametrize(
    "case", cases["LEAN"] + cases["OTHERS"] + OWN_CASES + LATER_CASES, ids=label
)
def test_two_steps_equal_autograds(case):
    problem = make_problem(case | {"batch_size": 7}, DEVICE)
    condition(problem)
    compare(problem)


def test_programs_of_one_centre_word_and_many_rows_agree_too(monkeypatch):
    monkeypatch.setattr("riemb.engines.triton_engine._MOST_STEP_PROGRAMS", 2)
    compare(make_problem({"model": "long_matrix", "r2": 2, "dim": 50}, DEVICE), side=1)


@pytest.mark.parametrize("case", [{}, {"objective": "joint_hinge"}, {"model": "pv_dm"}], ids=label)
def test_frozen_words_stay_as_they_are(case):
    compare(make_problem(case | {"optimizer": "adam"}, DEVICE, frozen=True))


def test_steps_stay_finite_on_orthogonal_and_rank_deficient_pairs():
    from riemb.engines.triton_engine import TritonEngine

    problem = make_problem({"model": "spectahedron", "dim": 50, "r1": 2}, DEVICE)
    for table in problem.tables.values():
        table.points.zero_()
        for row in range(len(table)):
            table.points[row, row % 3, 0] = 1
    assert 0 < TritonEngine(problem).train(make_batch(), 0.04, 0.02).loss < 1e3
    assert_on_manifolds(problem)


def test_a_whole_run_equals_the_torch_engines(train):
    settings = {"epochs": 1, "batch_size": 128, "window": 1, "negatives": 1, "device": DEVICE}
    texts = ["a b c d e f g h i j k l"] * 20
    fused, reference = (train(texts, engine=name, **settings) for name in ("triton", "torch"))
    assert fused.settings.engine == "triton"
    assert_close(fused.state_dict(), reference.state_dict(), atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("fault", "message"),
    [("wrong", "its step on words is off by"), ("broken", "did not compile.*no ptxas")],
)
def test_a_faulty_kernel_stops_engine_triton_and_makes_auto_fall_back(monkeypatch, fault, message):
    from riemb.engines.triton_engine import TritonEngine

    def launch(engine, batch, totals, rate, _, real=TritonEngine.launch):
        if fault == "broken":
            raise RuntimeError("no ptxas")
        real(engine, batch, totals, rate * 1.01, rate * 1.01)

    monkeypatch.setattr(TritonEngine, "launch", launch)
    recipe = make_recipe({"window": 1, "negatives": 1})
    with nullcontext() if DEVICE == "cuda" else mock_cuda():
        with pytest.raises(ValueError, match=f"engine=triton cannot train this run: .*{message}"):
            choose_engine("triton", recipe, torch.device("cuda:0"))
        choice = choose_engine("auto", recipe, torch.device("cuda:0"))
    assert choice.engine is TorchEngine
    assert re.search(message, choice.obstacle)


@pytest.mark.parametrize(
    ("group", "capability"),
    [
        ("LEAN", "80"),
        ("LEAN", "90"),
        ("OWN_CASES", "90"),
        ("LATER_CASES", "90"),
        pytest.param("OTHERS", "90", marks=pytest.mark.full_matrix),
    ],
)
def test_every_part_compiles_for_ampere_and_hopper_and_small_points_do_not_spill(
    group, capability, tmp_path
):
    command = [sys.executable, CASES_FILE, group, capability]
    report = json.loads(subprocess.check_output(command, env=mock_driver.environment(tmp_path)))
    assert len(report) == len(cases[group])
    for name, kernels in report.items():
        assert {kernel["kernel"] for kernel in kernels} == KERNELS
        if group == "LEAN":
            assert [kernel["spilled"] for kernel in kernels] == [0] * len(kernels), name


@pytest.mark.parametrize("capability", ["80", "90"])
def test_no_warp_can_part_around_a_barrier_or_a_shuffle(capability, tmp_path):
    command = [sys.executable, CASES_FILE, "NARROW", capability]
    report = json.loads(subprocess.check_output(command, env=mock_driver.environment(tmp_path)))
    for name, kernels in report.items():
        by_name = {kernel["kernel"]: kernel for kernel in kernels}
        assert by_name["add_gradients"]["branches"] > 0, name
        assert [kernel["parting"] for kernel in kernels] == [0] * len(kernels), name
        assert by_name["add_gradients"]["awaited_atomics"] == 0, name


def test_a_bound_kernel_gives_the_driver_what_an_ordinary_call_does(tmp_path):
    command = [sys.executable, CASES_FILE, "ARGUMENTS", "90"]
    report = json.loads(subprocess.check_output(command, env=mock_driver.environment(tmp_path)))
    assert len(report["pairs"]) == 5
    for bound, ordinary in report["pairs"]:
        assert bound == ordinary
        assert len(set(bound)) > 4
    assert report["launches"] == 4 * 5  # steps of two kernels and three tables' step kernels


def test_a_step_visits_only_the_rows_that_it_touches():
    from riemb.engines.triton_engine import TritonEngine

    problem = make_problem({"model": "doc2vec", "batch_size": 13}, DEVICE, words=50_000)
    engine, batch = TritonEngine(problem), make_batch()
    engine.train(batch, 0.04, 0.04)
    gradients, start = engine._tables["words"][1], engine._starts["words"]
    touched = {*batch.tokens.tolist(), *batch.negatives.flatten().tolist()}
    assert sorted(engine._listed[start:][: engine._lengths[0]].tolist()) == sorted(touched)
    assert not gradients.any()
    assert not engine._marks.any()


def test_rows_in_many_blocks_of_marks_are_all_stepped(monkeypatch):
    monkeypatch.setattr("riemb.engines.triton_engine._MARK_BLOCK", 4)
    compare(make_problem({"batch_size": 7}, DEVICE))


@pytest.mark.parametrize("case", [{}, {"model": "grassmann", "subwords": True}], ids=label)
def test_negatives_beyond_the_registers_are_added_too(monkeypatch, case):
    monkeypatch.setattr("riemb.engines.triton_engine._MOST_HELD", 1)
    compare(make_problem(case | {"batch_size": 7}, DEVICE))


@pytest.mark.skipif(DEVICE == "cuda", reason="it counts in Triton's interpreter")
@pytest.mark.parametrize("model", ["lie", "doc2vec", "cbow"])
def test_a_centre_word_adds_to_each_distinct_row_once(monkeypatch, model):
    from triton.runtime.interpreter import InterpreterBuilder

    from riemb.engines.triton_engine import TritonEngine

    problem = make_problem({"model": model, "window": 5, "negatives": 5}, words=20)
    places = torch.arange(24)
    reach = torch.randint(1, 6, (24,))
    tokens, negatives = torch.randint(20, (24,)), torch.randint(20, (24, 5))
    batch = Batch(
        tokens, 0 * places, places.minimum(reach), (23 - places).minimum(reach), negatives
    )
    distinct = 0
    for at, (word, before, after) in enumerate(zip(tokens, *batch[2:4], strict=True)):
        window = torch.cat([tokens[at - before : at], tokens[at + 1 : at + after + 1]])
        distinct += len(window.unique()) + len({int(word), *negatives[at].tolist()})
    distinct += 24 * (model == "doc2vec")
    floats = []

    def counted(builder, kind, at, values, mask, *rest, real=InterpreterBuilder.create_atomic_rmw):
        floats.append(mask.data.sum() * (values.data.dtype.kind == "f"))
        return real(builder, kind, at, values, mask, *rest)

    monkeypatch.setattr(InterpreterBuilder, "create_atomic_rmw", counted)
    TritonEngine(problem).train(batch, 0.04, 0.04)
    assert sum(floats) == distinct * problem.tables["words"].manifold.dim
