"""The compiled Triton kernels against autograd: on the CPU, and on a GPU if there is one."""

import copy
import json
import os
import re
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import mock_driver
import pytest
import torch
from mock_cuda import mock_cuda
from own_functions import OWN_CASES
from problems import LATER_CASES, assert_on_manifolds, first_posts, label, make_problem, make_recipe
from torch.testing import assert_close

import riemb
from riemb.engines.choice import choose_engine
from riemb.engines.probe import compare_with_torch, condition, draw_batch
from riemb.engines.torch_engine import TorchEngine
from riemb.sampling.batches import Batch

triton = pytest.importorskip("triton")
import ptx

from riemb.engines.triton_engine import TritonEngine

DOCUMENTS = {"with_documents": True}
# These hold every part of the thesis's models. With d = 100 and ranks up to 4, they must not spill.
LEAN = [
    {"model": "jose", "dim": 100},
    {"model": "grassmann", "dim": 100, "r1": 4, "r2": 4, "objective": "joint_hinge"}
    | {"optimizer": "adam"},
    {"model": "long_matrix", "dim": 100, "r1": 2, "r2": 4, "optimizer": "adam"},
    {"model": "spectahedron", "dim": 100, "r1": 4, "r2": 3, "objective": "joint_hinge"} | DOCUMENTS,
    {"model": "lie", "manifold": "rotation"} | DOCUMENTS,
    {"model": "lie", "manifold": "euclidean", "dim": 100, "optimizer": "adam"},
]
OTHERS = [
    {"model": "grassmann", "dim": 300, "r1": 2, "r2": 6, "max_gradient_norm": 0.5},
    {"model": "spectahedron", "dim": 50, "r1": 2, "r2": 3} | DOCUMENTS,
    {"model": "spectahedron", "dim": 33, "r1": 3, "r2": 1, "similarity": "frobenius"} | DOCUMENTS,
    # These have one number to a thread or fewer.
    *({"model": "jose", "dim": dim} for dim in (16, 32)),
]


@pytest.fixture(params=[pytest.param("cpu", marks=pytest.mark.ptx), "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return request.param


def make_batch():
    """Repeated words, twin negatives, negatives equal to their centre, and a lone word."""
    tokens = torch.tensor([3, 3, 5, 3, 0, 1, 2, 4, 6, 7, 3, 5, 2])
    documents = torch.tensor([0] * 9 + [2] * 3 + [1])
    before = torch.tensor([0, 1, 2, 1, 2, 1, 2, 2, 1, 0, 1, 2, 0])
    after = torch.tensor([2, 1, 2, 1, 2, 1, 2, 1, 0, 2, 1, 0, 0])
    drawn = torch.randint(0, 8, (13, 2))  # word 8 is never touched
    drawn[0], drawn[1, 0], drawn[2] = 7, tokens[1], tokens[2]
    return Batch(tokens, documents, before, after, drawn)


def compare(problem):
    reference, start = copy.deepcopy(problem), copy.deepcopy(problem.tables)
    has_counts = problem.recipe.has_counts
    batch = (draw_batch(problem.recipe, None) if has_counts else make_batch()).to(problem.device)
    fused, autograd = TritonEngine(problem), TorchEngine(reference)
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


def spilled_bytes(kernel, folder):
    """What ptxas keeps outside a thread's registers."""
    (cubin := folder / "cubin").write_bytes(kernel.asm["cubin"])
    command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", cubin]
    usage = dict(re.findall(r"(\w+):(\d+)", subprocess.check_output(command, text=True)))
    return int(usage["STACK"]) + int(usage["LOCAL"])


@pytest.mark.parametrize("case", LEAN + OTHERS + OWN_CASES + LATER_CASES, ids=label)
@pytest.mark.first_cases(1)
def test_steps_equal_autograds_also_where_many_programs_share_rows(
    case, device, executor, tmp_path
):
    problem = make_problem(case | {"batch_size": 7}, device)
    condition(problem)
    compare(problem)
    assert compare_with_torch(TritonEngine, problem.recipe, problem.device, 96, 12) is None
    if executor and case in LEAN:
        assert {spilled_bytes(kernel, tmp_path) for kernel in executor.kernels.values()} == {0}


@pytest.mark.ptx
@pytest.mark.parametrize(
    "case",
    [LEAN[0], *(pytest.param(c, marks=pytest.mark.full_matrix) for c in LEAN[1:])],
    ids=label,
)
@pytest.mark.wide
def test_the_kernels_for_ampere_agree_too_and_do_not_spill(case, tmp_path):
    problem = make_problem(case | {"batch_size": 7})
    condition(problem)
    with ptx.executing(capability=80) as executor:
        compare(problem)
    assert {kernel.metadata.target.arch for kernel in executor.kernels.values()} == {80}
    assert {spilled_bytes(kernel, tmp_path) for kernel in executor.kernels.values()} == {0}


def test_programs_that_step_many_rows_agree_too(monkeypatch, device):
    monkeypatch.setattr("riemb.engines.triton_engine.fused_steps._MOST_STEP_PROGRAMS", 2)
    compare(make_problem({}, device))


@pytest.mark.parametrize("case", [{}, {"objective": "joint_hinge"}, {"model": "pv_dm"}], ids=label)
def test_frozen_words_stay_as_they_are(case, device):
    compare(make_problem(case | {"optimizer": "adam"}, device, frozen=True))


def test_steps_stay_finite_on_orthogonal_and_rank_deficient_pairs(device):
    problem = make_problem({"model": "spectahedron", "dim": 50, "r1": 2}, device)
    for table in problem.tables.values():
        table.points.zero_()
        for row in range(len(table)):
            table.points[row, row % 3, 0] = 1
    assert 0 < TritonEngine(problem).train(make_batch().to(device), 0.04, 0.02).loss < 1e3
    assert_on_manifolds(problem)


def test_a_whole_run_equals_the_torch_engines(train, device):
    settings = {"epochs": 1, "batch_size": 128, "window": 1, "negatives": 1, "device": "cuda"}
    texts = ["a b c d e f g h i j k l"] * 20
    with nullcontext() if device == "cuda" else mock_cuda():
        fused, reference = (train(texts, engine=name, **settings) for name in ("triton", "torch"))
        assert fused.settings.engine == "triton"
        assert_close(fused.state_dict(), reference.state_dict(), atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("fault", "message"),
    [("wrong", "its step on words is off by"), ("broken", "did not compile.*no ptxas")],
)
def test_a_faulty_kernel_stops_engine_triton_and_makes_auto_fall_back(
    monkeypatch, device, fault, message
):
    def launch(engine, batch, totals, rate, _, real=TritonEngine.launch):
        if fault == "broken":
            raise RuntimeError("no ptxas")
        real(engine, batch, totals, rate * 1.01, rate * 1.01)

    monkeypatch.setattr(TritonEngine, "launch", launch)
    recipe = make_recipe({"window": 1, "negatives": 1})
    with nullcontext() if device == "cuda" else mock_cuda():
        with pytest.raises(ValueError, match=f"engine=triton cannot train this run: .*{message}"):
            choose_engine("triton", recipe, torch.device("cuda:0"))
        choice = choose_engine("auto", recipe, torch.device("cuda:0"))
    assert choice.engine is TorchEngine
    assert re.search(message, choice.obstacle)


@pytest.mark.ptx
@pytest.mark.real_data
@pytest.mark.parametrize("model", ["jose", "grassmann"])
def test_the_loss_on_real_posts_falls_as_the_torch_engines_does(model):
    settings = {"model": model, "epochs": 5, "batch_size": 512, "progress": False}
    with mock_cuda():
        fused = riemb.train(first_posts(100), device="cuda", engine="triton", **settings)
    reference = riemb.train(first_posts(100), device="cpu", engine="torch", **settings)
    losses = [record["loss"] for record in fused.log]
    assert losses == pytest.approx([record["loss"] for record in reference.log], rel=0.02)
    assert losses[3] < 0.95 * losses[0]


@pytest.mark.wide
def test_the_kernels_run_in_tritons_interpreter_too():
    program = """
import riemb
texts = ["a b c d e f"] * 2
riemb.train(texts, engine="triton", device="cpu", min_count=1, subsample=0, epochs=1, dim=8)
"""
    environment = os.environ | {"TRITON_INTERPRET": "1"}
    assert subprocess.run([sys.executable, "-c", program], env=environment).returncode == 0


@pytest.mark.wide
def test_a_bound_kernel_gives_the_driver_what_an_ordinary_call_does(tmp_path):
    command = [sys.executable, Path(__file__).with_name("driver_arguments.py")]
    report = json.loads(subprocess.check_output(command, env=mock_driver.environment(tmp_path)))
    assert len(report["pairs"]) == 5
    for bound, ordinary in report["pairs"]:
        assert bound == ordinary
        assert len(set(bound)) > 4
    assert report["launches"] == 4 * 5  # steps of two kernels and three tables' step kernels


def test_a_step_visits_only_the_rows_that_it_touches(device):
    problem = make_problem({"model": "doc2vec", "batch_size": 13}, device, words=50_000)
    engine, batch = TritonEngine(problem), make_batch().to(device)
    engine.train(batch, 0.04, 0.04)
    gradients, start = engine._tables["words"][1], engine._steps._starts["words"]
    touched = {*batch.tokens.tolist(), *batch.negatives.flatten().tolist()}
    assert sorted(engine._steps._listed[start:][: engine._lengths[0]].tolist()) == sorted(touched)
    assert not gradients.any()
    assert not engine._steps._all_marks.any()


def test_rows_in_many_blocks_of_marks_are_all_stepped(monkeypatch, device):
    monkeypatch.setattr("riemb.engines.triton_engine.fused_steps._MARK_BLOCK", 4)
    compare(make_problem({"batch_size": 7}, device))


@pytest.mark.parametrize("case", [{}, {"model": "grassmann", "subwords": True}], ids=label)
def test_negatives_beyond_the_registers_are_added_too(monkeypatch, device, case):
    monkeypatch.setattr("riemb.engines.triton_engine._MOST_HELD", 1)
    compare(make_problem(case | {"batch_size": 7}, device))


@pytest.mark.ptx
@pytest.mark.parametrize("model", ["lie", "doc2vec", "cbow"])
def test_a_centre_word_adds_to_each_distinct_row_once(executor, model):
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
    TritonEngine(problem).train(batch, 0.04, 0.04)
    counts = executor.counts["add_gradients"]
    assert counts.atomics == distinct * problem.tables["words"].manifold.dim
    # An `atom` gives back the earlier value, and a thread would wait for that.
    assert counts.by_opcode["atom"] == 0
