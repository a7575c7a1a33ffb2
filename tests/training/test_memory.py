import pytest
import torch

from riemb.configuration import settings_from_keywords
from riemb.training.engines.engine import batch_sizes
from riemb.training.memory import Sizes, check_memory, estimate
from riemb.training.resolution import resolve

MILLIONS = Sizes(words=10**6, documents=10**7, tokens=10**9, centres=10**8)


def on_gpu(**keywords):
    settings, geometry = resolve(settings_from_keywords(keywords | {"device": "cpu"}))
    settings.device, settings.engine = "cuda", "triton"
    return settings, geometry


def test_the_estimate_counts_every_table_and_its_buffers():
    needs = estimate(*on_gpu(model="grassmann", optimizer="adam"), MILLIONS, ranks=1)
    assert needs["tables"] == needs["gradients"] == 4 * (2 * 100 * 10**6 + 300 * 10**7)
    assert needs["Adam's state"] == needs["tables"] + 12 * 12 * 10**6


@pytest.mark.parametrize(("free", "outcome"), [(80e9, True), (32e9, False), (16e9, None)])
def test_a_gpu_holds_the_corpus_or_only_the_tables_or_refuses(monkeypatch, free, outcome):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (free, free))
    for name in "memory_reserved", "memory_allocated":
        monkeypatch.setattr(torch.cuda, name, lambda device: 0)
    if outcome is None:
        with pytest.raises(MemoryError, match=r"about 26\.8 GB on cuda \(tables 12\.8, .*14\.4 GB"):
            check_memory(*on_gpu(model="grassmann"), MILLIONS)
    else:
        assert check_memory(*on_gpu(model="grassmann"), MILLIONS) is outcome


def test_tables_larger_than_the_machine_are_refused_before_they_are_made(train):
    with pytest.raises(MemoryError, match="GB on cpu"):
        train(model="long_matrix", dim=65536, r1=4096, r2=4096, texts=["a b"] * 100_000)


def test_the_batch_shrinks_on_a_small_corpus_unless_it_is_given():
    assert batch_sizes(on_gpu()[0], 10**8)[0] == 65536
    assert batch_sizes(on_gpu()[0], 32_000)[0] == 1000
    assert batch_sizes(on_gpu(batch_size=5000)[0], 32_000)[0] == 5000
