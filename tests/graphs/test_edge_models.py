"""Training on edges, on all three engines, and what a model of them answers."""

import copy
import json
from pathlib import Path

import geoopt
import numpy as np
import pytest
import torch
from mock_cuda import mock_cuda
from problems import label, make_problem
from scipy.sparse import csr_array
from torch.testing import assert_close

import riemb
from riemb.engines.losses import group_softmax
from riemb.engines.numba_engine.edges import EdgeEngine
from riemb.engines.probe import compare_with_torch, draw_batch
from riemb.engines.torch_engine import TorchEngine
from riemb.evaluation.edges import ranking_scores
from riemb.geometry.soft_subspaces import Inclusion, projector
from riemb.store.folder import RunFolder

TREE = [(node, (node - 1) // 3) for node in range(1, 121)]
QUIET = {"progress": False, "threads": 1, "device": "cpu"}
CASES = [
    {"model": "poincare"},
    {"model": "inclusion", "dim": 4},
    {"model": "factorization", "dim": 8},
    {"model": "poincare", "manifold": geoopt.Lorentz(), "optimizer": "adam", "negatives": 25},
    {"model": "factorization", "dim": 8, "optimizer": "sgd", "max_gradient_norm": 0.1},
]


def spread_problem(case):
    problem = make_problem({"negatives": 20} | case)
    for table in problem.tables.values():
        table.weight.detach().copy_(table.manifold.projx(torch.randn(table.weight.shape) / 6))
    return problem


@pytest.mark.parametrize("case", CASES, ids=label)
@pytest.mark.first_cases(1)
def test_numbas_step_for_each_child_is_autograds(case):
    problem = spread_problem(case)
    reference, batch = copy.deepcopy(problem), draw_batch(problem.recipe, None, 6)
    totals = EdgeEngine(problem).train(batch, 0.002, 0.002)
    autograd = TorchEngine(reference)
    expected = sum(autograd.step(batch, torch.tensor([at]), 0.002) for at in range(6))
    assert list(totals[:3]) == pytest.approx(expected.tolist(), rel=1e-3)
    for name, table in problem.tables.items():
        assert_close(table.points, reference.tables[name].points, atol=2e-5, rtol=0)


@pytest.mark.ptx
@pytest.mark.parametrize("case", CASES, ids=label)
@pytest.mark.first_cases(1)
def test_the_compiled_ptx_takes_the_torch_engines_step(case):
    from riemb.engines.triton_engine.edges import TritonEdgeEngine

    assert (
        compare_with_torch(TritonEdgeEngine, spread_problem(case).recipe, torch.device("cpu"))
        is None
    )


def test_the_loss_is_each_parents_cross_entropy_against_the_shared_negatives():
    scores, kinds = torch.tensor([[1.0, 0.2, 9.0, 0.5, -1.0]]), torch.tensor([[2.0, 1, 0, -1, -1]])
    first, second = (-(3 * scores[0, [at, 3, 4]]).log_softmax(0)[0] for at in (0, 1))
    assert_close(group_softmax(3, scores, kinds), torch.tensor([2 * first + second, 1, 2]))


def test_a_line_lies_within_its_plane_and_half_the_plane_within_the_line():
    line, plane = (100 * torch.diag(torch.tensor(axes)) for axes in ([1.0, 0, 0], [1.0, 1, 0]))
    assert Inclusion()(line, plane) == pytest.approx(1, abs=1e-3)
    assert Inclusion()(plane, line) == pytest.approx(0.5, abs=1e-3)
    assert torch.autograd.gradcheck(projector, torch.randn(3, 3).double().requires_grad_())


def test_ranks_are_filtered_and_ties_count_half():
    wanted, true = (
        csr_array(np.array([row + [0] * 3] + [[0] * 7] * 6)) for row in ([0, 1, 1, 0], [0, 1, 1, 1])
    )
    scores = np.array([[9.0, 5, 2, 8, 3, 2, 1]])
    found = ranking_scores(lambda _: scores.copy(), wanted, true, 10)
    assert found == pytest.approx({"map": (1 + 2 / 3.5) / 2, "mean_rank": (1 + 2.5) / 2})


@pytest.mark.parametrize("case", CASES[:3], ids=label)
@pytest.mark.first_cases(1)
def test_a_small_tree_is_learnt_with_the_defaults_and_answers_questions(case, tmp_path):
    riemb.train(TREE, output=tmp_path, **QUIET, **case)
    model = riemb.load(tmp_path)
    assert model.metrics["reconstruction"]["map"] > 0.9
    assert {node for node, _ in model.ancestors(40, 4)} == {"13", "4", "1", "0"}
    below = {str(child) for child, parent in TREE if parent in (4, 13, 14, 15)}
    assert len(below.intersection(dict(model.descendants("4", 12)))) >= 10
    assert "40" not in dict(model.neighbors(40, 200))
    assert riemb.export(model, tmp_path / "nodes.txt").count == 121


def test_the_commands_go_from_a_file_to_answers(cli):
    Path("tree.csv").write_text("child,parent\n" + "".join(f"N {c},N {p}\n" for c, p in TREE))
    status, printed, _ = cli(
        "train", "data.path=tree.csv", "model=poincare", "data.hold_out=0.1", "output=run"
    )
    assert (status, "link_prediction/following_edges: map" in printed) == (0, True)
    for command in "ancestors", "descendants", "neighbors":
        assert len(cli(command, "checkpoint=run", "node=N 4", "k=2")[1].splitlines()) == 2
    scores = json.loads(cli("evaluate", "checkpoint=run", "task=link_prediction", "format=json")[1])
    assert scores["edges"]["mean_rank"] < 20
    assert scores["edges/following_edges"]["map"] > 0.6


@pytest.mark.wide
def test_a_sweep_over_sizes_is_reported(cli):
    Path("tree.csv").write_text("".join(f"{c},{p}\n" for c, p in TREE))
    swept = "model.dim=2,10", "seed=0,1", "train.epochs=20"
    assert cli("train", "-m", "data.path=tree.csv", "model=poincare", *swept, "output=grid")[0] == 0
    assert "reconstruction" in cli("report", "runs=grid")[1]


@pytest.mark.parametrize("workers", [None, 2])
@pytest.mark.wide
def test_an_interrupted_run_resumes_to_the_same_points(tmp_path, monkeypatch, workers):
    settings = QUIET | {"model": "poincare", "epochs": 20, "workers": workers, "evaluate": False}
    whole, checkpoint = riemb.train(TREE, **settings), RunFolder.checkpoint

    def die(folder, state, tensors):
        checkpoint(folder, state, tensors)
        if state.tokens > 1000:
            raise KeyboardInterrupt

    monkeypatch.setattr(RunFolder, "checkpoint", die)
    with pytest.raises(KeyboardInterrupt):
        riemb.train(TREE, output=tmp_path, checkpoint_seconds=1e-9, **settings)
    monkeypatch.undo()
    resumed = riemb.train(TREE, output=tmp_path, **settings)
    assert torch.equal(resumed.words.points, whole.words.points)


@pytest.mark.wide
def test_a_warm_start_keeps_the_old_nodes_and_places_a_new_one(tmp_path):
    old = riemb.train(TREE, model="poincare", output=tmp_path, **QUIET)
    new = riemb.train([*TREE, ("new", 13)], warm_start=tmp_path, epochs=100, **QUIET)
    assert new.vocabulary.words == [*old.vocabulary.words, "new"]
    assert "13" in dict(new.ancestors("new", 4))


def test_texts_and_edges_refuse_each_others_keys_and_questions(train):
    with pytest.raises(ValueError, match="not trained on edges"):
        train(epochs=1, engine="torch").ancestors("cat")
    with pytest.raises(ValueError, match="are for inclusion"):
        train(undirected=True)
    with pytest.raises(ValueError, match="is for models of text"):
        riemb.train(TREE, model="poincare", subwords=True)


@pytest.mark.parametrize("engine", ["torch", pytest.param("triton", marks=pytest.mark.ptx)])
@pytest.mark.parametrize("case", CASES[:3], ids=label)
@pytest.mark.first_cases(1)
def test_it_trains_and_answers_on_a_gpu_as_on_the_cpu(case, engine):
    settings = QUIET | case | {"epochs": 2, "lr": 0.001, "hold_out": 0.2}
    on_cpu = riemb.train(TREE[:30], engine="torch", **settings)
    with mock_cuda():
        model = riemb.train(TREE[:30], **settings | {"engine": engine, "device": "cuda:1"})
        assert_close(model.words.points.cpu(), on_cpu.words.points, atol=1e-3, rtol=0)
        assert model.metrics.keys() == on_cpu.metrics.keys()
        assert len(model.ancestors(20, 200)) + len(model.descendants(20, 200)) >= 30
