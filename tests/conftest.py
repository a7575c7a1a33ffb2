import os
import random
import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest
import torch
from tiny_transformer import save_tiny_transformer

import riemb
from riemb.cli import main
from riemb.geometry import Geometry
from riemb.text import Tokenizer, Vocabulary

# The tests run in parallel, and OpenMP's threads crawl when they share cores.
os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)

TOPICS = {
    "fruit": ["apple", "pear", "plum", "fig", "lime", "peach", "grape", "café"],
    "metal": ["iron", "zinc", "lead", "gold", "tin", "copper", "steel", "brass"],
    "beast": ["cat", "dog", "horse", "cow", "goat", "wolf", "bear", "fox"],
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Real data counts as wide, and so do all but the first cases of a test with `first_cases`."""
    seen = Counter()
    for item in items:
        function = item.nodeid.partition("[")[0]
        seen[function] += 1
        first = item.get_closest_marker("first_cases")
        needs_data = item.get_closest_marker("real_data") or item.get_closest_marker("pretrained")
        if needs_data or (first and seen[function] > first.args[0]):
            item.add_marker("wide")


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_data") and not os.environ.get("RIEMB_DATA"):
        pytest.skip("RIEMB_DATA is not set")
    if item.get_closest_marker("pretrained") and not os.environ.get("RIEMB_TEST_HUB"):
        pytest.skip("RIEMB_TEST_HUB is not set")
    if item.get_closest_marker("ptx") and sys.platform != "linux":
        pytest.skip("Triton is built for Linux only")


@pytest.fixture(autouse=True)
def executor(request):
    """In a test with the marker `ptx`, Triton's compiled kernels run on the CPU."""
    if not request.node.get_closest_marker("ptx"):
        yield None
        return
    import ptx

    with ptx.executing() as running:
        yield running


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RIEMB_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("RIEMB_OFFLINE", "1")
        yield


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def topics():
    """Texts and labels: each text draws from one topic's words and from two common ones."""
    draw = random.Random(0)
    labels = [topic for topic in TOPICS for _ in range(30)]
    return [" ".join(draw.choices([*TOPICS[t], "the", "of"], k=30)) for t in labels], labels


@pytest.fixture(scope="session")
def topic_words():
    return TOPICS


@pytest.fixture(scope="session")
def topics_file(topics, tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "topics.tsv"
    rows = (f"d{i}\t{label}\t{text}\n" for i, (text, label) in enumerate(zip(*topics, strict=True)))
    path.write_text("id\tlabel\ttext\n" + "".join(rows), "utf-8")
    return path


@pytest.fixture(scope="session")
def train(topics_file):
    """`riemb.train` at toy size, on the topics unless given other texts."""
    small = {"dim": 16, "epochs": 8, "subsample": 0, "threads": 1, "device": "cpu"}

    def run(texts=topics_file, **settings):
        return riemb.train(texts, progress=False, **small | settings)

    return run


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs `riemb` in an empty folder; gives the status, standard output and standard error."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = 0
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code or 0
        return status, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def model_of():
    """Makes a model from `{word: (d, r) point}`; the contexts are the words unless given."""

    def make(manifold, words, contexts=None, similarity=None):
        tables = {
            name: torch.stack([torch.as_tensor(point).float() for point in table.values()])
            for name, table in {"words": words, "contexts": contexts or words}.items()
        }
        tables = {name: t if t.ndim == 3 else t[..., None] for name, t in tables.items()}
        geometry = Geometry.named(manifold, *tables["words"].shape[1:], None, similarity)
        vocabulary = Vocabulary(words, [1] * len(words))
        return riemb.Model(geometry, Tokenizer(), vocabulary, tables)

    return make


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    """Works in a folder that holds a copy of `fixtures/inputs`."""
    shutil.copytree(Path(__file__).parent / "fixtures" / "inputs", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def transformer(tmp_path_factory):
    """The folder of a tiny one."""
    return save_tiny_transformer(tmp_path_factory.mktemp("transformer"))


@pytest.fixture(scope="session")
def encoder(transformer):
    return riemb.Encoder(transformer, device="cpu")
