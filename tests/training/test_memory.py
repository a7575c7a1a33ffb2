import pytest
import torch
from problems import make_recipe
from torch.utils._pytree import tree_leaves

from riemb.engines.problem import Execution, Problem
from riemb.training.memory import check_memory, estimate
from riemb.training.processes import Processes

GPU = torch.device("cuda:0")


def on_gpu(**keywords):
    execution, rows = Execution(GPU, 1, 65536), {"words": 10**6, "documents": 10**7}
    return estimate(make_recipe(keywords), execution, "triton", rows, 10**9), execution


@pytest.mark.ptx
@pytest.mark.parametrize("optimizer", ["sgd", "adam", "adagrad"])
@pytest.mark.first_cases(1)
def test_the_estimate_is_what_the_gpus_engine_allocates(optimizer):
    from riemb.engines.triton_engine import TritonEngine

    recipe = make_recipe({"model": "grassmann", "dim": 8, "optimizer": optimizer})
    execution, rows = Execution(torch.device("cpu"), 1, 64), {"words": 20_000, "documents": 50_000}
    engine = TritonEngine(Problem.start(recipe, execution, 0, **rows))
    parts = tree_leaves([vars(engine), vars(engine._steps)])
    storages = [t.untyped_storage() for t in parts if torch.is_tensor(t)]
    held = sum({storage.data_ptr(): storage.nbytes() for storage in storages}.values())
    assert sum(estimate(recipe, execution, "triton", rows, 0).values()) == pytest.approx(
        held, 0.002
    )


@pytest.mark.parametrize(("free", "outcome"), [(80e9, True), (32e9, False), (16e9, None)])
def test_a_gpu_holds_the_corpus_or_only_the_tables_or_refuses(monkeypatch, free, outcome):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (free, free))
    for name in "memory_reserved", "memory_allocated":
        monkeypatch.setattr(torch.cuda, name, lambda device: 0)
    monkeypatch.setattr("riemb.training.memory.check_memory_for", lambda *_: None)
    if outcome is None:
        with pytest.raises(
            MemoryError, match=r"about 26\.7 GB on cuda:0 \(tables 12\.8, .*14\.4 GB"
        ):
            check_memory(*on_gpu(model="grassmann"), Processes())
    else:
        assert (check_memory(*on_gpu(model="grassmann"), Processes()) > 4 * 10**9) is outcome


def test_tables_larger_than_the_machine_are_refused_before_they_are_made(train):
    with pytest.raises(MemoryError, match="GB on cpu"):
        train(model="long_matrix", dim=65536, r1=4096, r2=4096, texts=["a b"] * 100_000)


def test_the_batch_shrinks_on_a_small_corpus_unless_it_is_given():
    assert Execution.sized(GPU, 1, None, 10**8).batch_size == 65536
    assert Execution.sized(GPU, 1, None, 256_000).batch_size == 1000
    assert Execution.sized(GPU, 1, 5000, 256_000).batch_size == 5000
    assert Execution(GPU, 1, 65536).for_pairs(None).batch_size == 8192
