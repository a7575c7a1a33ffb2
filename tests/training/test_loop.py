import pytest
import torch

from riemb.store.folder import RunFolder

MODELS = ["jose", "grassmann", "long_matrix"]


def same_tables(a, b):
    return all(map(torch.equal, a.parameters(), b.parameters()))


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("engine", "optimizer"), [("numba", "sgd"), ("torch", "sgd"), ("torch", "adam")]
)
@pytest.mark.first_cases(1)
def test_training_finds_the_topics(train, topic_words, model, engine, optimizer):
    trained = train(model=model, engine=engine, optimizer=optimizer, epochs=15, dim=32)
    assert trained.metrics["classification"]["macro_f1"] > 0.9
    assert {word for word, _ in trained.neighbors("iron", 4)} < set(topic_words["metal"])
    assert trained.log[-1]["loss"] < trained.log[0]["loss"]


@pytest.mark.parametrize("engine", ["numba", "torch"])
@pytest.mark.parametrize(
    "settings",
    [
        {"model": "spectahedron"},
        {"model": "lie", "manifold": "rotation", "dim": None, "matrix_size": 5},
    ],
    ids=["spectahedron", "rotation"],
)
@pytest.mark.first_cases(1)
def test_the_word_models_train_documents_too(train, engine, settings):
    model = train(with_documents=True, engine=engine, epochs=10, **settings)
    assert model.metrics["classification"]["macro_f1"] > 0.9


@pytest.mark.wide
def test_racing_threads_still_find_the_topics(train):
    threads = torch.get_num_threads()
    model = train(
        model="grassmann", r1=3, r2=2, dim=27, objective="joint_hinge", threads=4, epochs=50
    )
    assert model.metrics["classification"]["macro_f1"] > 0.9
    assert torch.get_num_threads() == threads


@pytest.mark.parametrize("engine", ["numba", "torch"])
def test_one_thread_and_one_seed_give_the_same_bytes(train, tmp_path, engine):
    for name, seed in ("a", 1), ("b", 1), ("c", 2):
        train(model="grassmann", engine=engine, epochs=2, seed=seed, output=tmp_path / name)
    a, b, c = ((tmp_path / name / "model.safetensors").read_bytes() for name in "abc")
    assert a == b
    assert a != c


def test_the_rate_falls_linearly_and_every_token_is_counted(train):
    log = train(epochs=4, lr=0.08).log
    assert [record["lr"] for record in log] == pytest.approx([0.06, 0.04, 0.02, 0], abs=1e-5)
    assert log[-1]["tokens"] == 4 * 90 * 30


@pytest.mark.parametrize("engine", ["numba", "torch"])
@pytest.mark.parametrize("model", ["jose", "grassmann"])
def test_divergence_stops_the_run_and_writes_nothing(train, tmp_path, engine, model):
    with pytest.raises(FloatingPointError, match=r"not finite.*optimizer\.lr"):
        train(model=model, engine=engine, lr=1e38, output=tmp_path / "run", checkpoint_seconds=1e-9)
    assert not (tmp_path / "run").exists()


@pytest.fixture
def interrupt(train, monkeypatch):
    """Trains until the third checkpoint is on disk."""
    monkeypatch.setattr("riemb.engines.numba_engine.NumbaEngine.chunk_tokens", 1500)

    def run(**settings):
        real, calls = RunFolder.checkpoint, []

        def checkpoint(*arguments):
            real(*arguments)
            calls.append(1)
            if len(calls) == 3:
                raise KeyboardInterrupt

        with monkeypatch.context() as patch:
            patch.setattr(RunFolder, "checkpoint", checkpoint)
            with pytest.raises(KeyboardInterrupt):
                train(checkpoint_seconds=1e-9, **settings)

    return run


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "grassmann"},
        {"model": "long_matrix", "optimizer": "adam"},
        {"model": "jose", "optimizer": "adam", "engine": "torch"},
    ],
    ids=str,
)
def test_a_resumed_run_equals_an_uninterrupted_one(train, interrupt, tmp_path, caplog, settings):
    interrupt(output=tmp_path, **settings)
    with pytest.raises(ValueError, match="holds another run: seed is 0 there and 5 here"):
        train(output=tmp_path, seed=5, **settings)
    with caplog.at_level("INFO", "riemb"):
        resumed = train(output=tmp_path, overwrite=True, **settings)
    assert "Resuming" in caplog.text
    assert same_tables(resumed, train(**settings))
    assert not (tmp_path / "resume.safetensors").exists()


@pytest.mark.parametrize(("first", "second"), [("numba", "torch"), ("torch", "numba")])
def test_another_engine_can_finish_a_run(train, interrupt, tmp_path, first, second):
    settings = {"model": "long_matrix", "optimizer": "adam", "output": tmp_path}
    interrupt(engine=first, **settings)
    model = train(engine=second, **settings)
    assert model.log[-1]["tokens"] == 8 * 90 * 30
    assert model.metrics["classification"]["macro_f1"] > 0.9


def test_auto_falls_back_to_torch_where_numba_cannot_go(train):
    assert train(epochs=1).settings.engine == "numba"
    assert train(epochs=1, negatives=65).settings.engine == "torch"
    with pytest.raises(ValueError, match="at most 64 negatives"):
        train(negatives=65, engine="numba")
