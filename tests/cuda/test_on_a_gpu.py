"""Every model, task, query and resume through riemb's CUDA branches, on a mocked GPU 1."""

import copy
import math
import threading
from pathlib import Path

import pytest
import torch
from mock_cuda import mock_cuda
from torch.testing import assert_close

import riemb
from riemb.config.keywords import group_options
from riemb.evaluation.tasks import TASKS
from riemb.geometry import SPD, Grassmann, Rotation
from riemb.geometry.spectral import top_eigenpairs
from riemb.store.folder import RunFolder

GPU = torch.device("cuda:1")
ON_GPU = {"device": "cuda:1", "engine": "torch", "batch_size": 1000, "epochs": 2}
TRITON = pytest.param("triton", marks=pytest.mark.ptx)
SLICE = ["a b c d e f g h i j k l"] * 4
FILES = {
    "word_similarity": "cat,dog,9\ncat,iron,1\nfig,plum,8\n",
    "entailment": "cat,dog,true\ncat,iron,false\n",
    "sense_induction": "word,sense,context\n" + "cat,a,cat dog\ncat,b,tin cat\n" * 2,
    "analogy": "cat dog iron zinc\n",
    "categorization": "word,category\ncat,a\ndog,a\niron,b\ntin,b\n",
    "contextual_similarity": "".join(
        f"1\tcat\tn\t{word}\tn\tthe <b> cat </b> dog\tof <b> {word} </b> tin\t{at}\n"
        for at, word in enumerate(["fox", "iron", "fig"])
    ),
    "sts": "sentence1,sentence2,score\ncat dog,fox cow,4\ncat,tin iron,1\nfig,lime plum,3\n",
}
# `tests/graphs` runs the models of edges on the mocked device.
TEXT_MODELS = [
    n for n in group_options("model") if n not in ("inclusion", "poincare", "factorization")
]
TEXT_TASKS = set(TASKS) - {"reconstruction", "link_prediction"}
NEED_SIGNS = {"analogy", "isotropy"}


def sized(model):
    return {"model": model, "split_count": 2} | (
        {"dim": None, "matrix_size": 5} if model == "lie" else {}
    )


@pytest.mark.parametrize("name", TEXT_MODELS)
@pytest.mark.first_cases(1)
def test_a_model_trains_as_on_the_cpu_and_answers_every_task_and_query(
    train, name, tmp_path, monkeypatch
):
    monkeypatch.setattr("riemb.engines.choice.triton_obstacle", lambda *_: "it is slow here")
    settings = (
        ON_GPU
        | sized(name)
        | {"with_documents": "glove" not in name and name != "senses", "evaluate": False}
    )
    # With seed 0, one of its hinge terms lies so near its corner that rounding decides it.
    settings["seed"] = int(name == "senses")
    on_cpu = train(**settings | {"device": "cpu"})
    with mock_cuda():
        model = train(**settings, output=tmp_path / "run")
        assert {weight.device for weight in model.parameters()} == {GPU}
        assert_close(model.words.points.cpu(), on_cpu.words.points, atol=1e-3, rtol=0)
        model = riemb.load(tmp_path / "run", "cuda:1")
        copied = riemb.load(tmp_path / "run")
        signed = model.geometry.words.has_vectors
        tasks = {*FILES, *NEED_SIGNS} if model.documents is None else TEXT_TASKS
        refused = NEED_SIGNS if name == "spectahedron" else {*NEED_SIGNS, "sense_induction"}

        for task in sorted(tasks - (set() if signed else refused)):
            path = tmp_path / f"{task}.txt" if task in FILES else None
            if path:
                path.write_text(FILES[task])
            options = {"baselines": True, "repeats": 1}
            if task == "retrieval":
                options |= {"queries": tmp_path / "queries", "judgments": tmp_path / "judgments"}
                options["queries"].write_text("cat dog\nunheard\n")
                options["judgments"].write_text("1 0 d70 1\n2 0 d1 1\n")
            found = riemb.evaluate(model, task, path=path, **options)
            with_cpu_tables = riemb.evaluate(copied, task, path=path, **options)
            assert found.keys() == with_cpu_tables.keys()
            for name_of_set, scores in found.items():
                assert all(map(math.isfinite, scores.values())), (task, name_of_set)
                assert scores == pytest.approx(with_cpu_tables[name_of_set], abs=0.02), task

        assert model.neighbors("cat", 1)[0][0] == on_cpu.neighbors("cat", 1)[0][0]
        if model.documents is not None:
            assert len(model.document_neighbors("d1", 3)) == len(model.search("cat dog", 3)) == 3
            for method in "words", "hybrid":
                found, wanted = (dict(m.search("cat dog", 90, method)) for m in (model, on_cpu))
                assert found == pytest.approx(wanted, abs=0.02)
            assert model.embed(["cat dog", ""], epochs=1).device == GPU
            assert riemb.export(model, tmp_path / "documents.npy", "documents").count == 90
        assert riemb.nn.Embedding(model).ids(["cat"]).device == GPU
        if signed:
            index = riemb.index(riemb.index(model, ["cat dog", "iron"]), ["fig"], add=True)
            assert (index.to_model().documents.weight.device, index.search("fig")[0][0]) == (GPU, 2)
            assert len(model.analogy("cat", "dog", "iron")) == 1
            summed = model if name == "senses" else model.with_vectors("sum")
            assert riemb.all_but_the_top(summed).vectors.device == GPU
            assert riemb.induce_senses(model, "cat", ["dog cat fox", "tin cat zinc"])
            assert 0 <= riemb.literalness(model, "cat", "dog cat fox") <= 1
            for method in "subspace", "average", "sif":
                assert riemb.SentenceEncoder(model, method)(["cat dog"]).device == GPU
        if name in ("spectahedron", "senses"):
            assert len(model.tag(["dog cat tin " * 9] * 2, refit=name == "senses")) == 2
            assert model.senses("cat", 2)[model.sense_in("cat", "dog cat")].vector.device == GPU
            assert riemb.export(model, tmp_path / "senses.txt", "senses").count >= 26


@pytest.mark.parametrize("engine", ["torch", TRITON])
def test_a_run_resumes_on_another_gpu_to_the_same_end(gpus, train, engine, tmp_path, monkeypatch):
    settings = ON_GPU | {"engine": engine, "optimizer": "adam", "window": 1, "negatives": 1}
    settings |= {"texts": SLICE, "min_count": 1}

    def checkpoint_and_stop(*arguments, real=RunFolder.checkpoint):
        real(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(RunFolder, "checkpoint", checkpoint_and_stop)
        with pytest.raises(KeyboardInterrupt):
            train(**settings, output=tmp_path, checkpoint_seconds=1e-9)
    resumed = train(**settings | {"device": "cuda:0"}, output=tmp_path)
    whole = train(**settings | {"engine": "torch"})
    assert (resumed.settings.engine, resumed.settings.device) == (engine, "cuda:0")
    assert_close(resumed.cpu().state_dict(), whole.cpu().state_dict(), atol=1e-4, rtol=0)


@pytest.mark.parametrize("engine", [TRITON])
@pytest.mark.parametrize("name", TEXT_MODELS)
@pytest.mark.first_cases(1)
def test_auto_takes_the_triton_engine_for_every_model(gpus, train, name, engine):
    small = {"device": "auto", "epochs": 1, "window": 1, "negatives": 1, "min_count": 1}
    model = train(SLICE, **small | sized(name))
    assert (model.settings.engine, model.settings.device) == (engine, "cuda:0")
    if model.documents is not None and name != "density":
        point = model.embed(["a b"])
        assert_close(point.cpu(), model.cpu().embed(["a b"]), atol=1e-4, rtol=0)


def test_the_commands_run_on_a_gpu(gpus, cli, topics_file, monkeypatch):
    monkeypatch.setattr("riemb.engines.choice.triton_obstacle", lambda *_: "it is slow here")
    keys = ["train.epochs=1", "model.dim=16", "engine=torch", "train.subsample=0"]
    Path("new.txt").write_text("cat dog\n")
    for command in [
        ["train", f"data.path={topics_file}", *keys, "output=run"],
        ["train", "data.path=new.txt", *keys, "warm_start=run", "output=more"],
        ["embed", "checkpoint=run", "data.path=new.txt", "output=new.safetensors"],
        ["train", f"data.path={topics_file}", *keys, "model=grassmann", "train.epochs=2"],
        ["index", "checkpoint=run", "data.path=new.txt", "output=index"],
        ["search", "checkpoint=index", "queries=new.txt"],
        ["index", f"data.path={topics_file}", "output=index", "sync=true"],
        ["index", "data.path=new.txt", "output=own", "train.epochs=1", "model.dim=8"],
        ["classify", "checkpoint=run", f"data.path={topics_file}", "output=classifier"],
        ["predict", "checkpoint=classifier", "data.path=new.txt", "output=labels.csv"],
        ["predict", "checkpoint=classifier", "text=cat", "explain=true"],
        ["search", "checkpoint=index", "text=cat", "explain=true"],
        ["cluster", f"data.path={topics_file}", *keys[:2], "output=clusters"],
        ["cluster", "checkpoint=run", f"data.path={topics_file}", "k=3", "output=fitted"],
        ["predict", "checkpoint=clusters", "data.path=new.txt", "output=clusters.csv"],
        ["map", "checkpoint=run", "output=map.html"],
        ["evaluate", "checkpoint=run", "task=isotropy"],
        ["postprocess", "checkpoint=run", "output=centred"],
        ["neighbors", "checkpoint=centred", "word=cat", "limit=20"],
    ]:
        status, _, err = cli(*command, "device=cuda:1")
        assert status == 0, err


@pytest.mark.ptx
@pytest.mark.parametrize("device", ["auto", "cuda"])
def test_the_current_gpu_is_the_one_that_trains_and_it_stays_current(gpus, train, device):
    torch.cuda.set_device(1)
    model = train(**ON_GPU | {"device": device})
    assert model.words.weight.device == GPU
    assert train(**ON_GPU | {"device": "cuda:0"}).words.weight.device.index == 0
    assert torch.cuda.current_device() == 1
    found = []
    thread = threading.Thread(target=lambda: found.append(model.embed(["cat"], epochs=1).device))
    thread.start()
    thread.join()
    assert found == [GPU]


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
@pytest.mark.parametrize("engine", ["torch", TRITON])
@pytest.mark.first_cases(1)
def test_more_steps_make_the_host_wait_no_more_often(gpus, train, engine, optimizer):
    waits = []
    for batch_size in 2700, 100:
        gpus.clear()
        chosen = {"model": "grassmann", "engine": engine, "optimizer": optimizer}
        train(**ON_GPU | chosen | {"batch_size": batch_size, "evaluate": False})
        waits.append(sum(count for key, count in gpus.items() if key[0] == "wait"))
    assert waits[0] == waits[1] > 0


@pytest.mark.parametrize("name", ["jose", "grassmann"])
@pytest.mark.first_cases(1)
def test_embedding_on_a_gpu_fits_as_well_as_on_the_cpu(train, topics, name, monkeypatch):
    # The torch engine takes the same steps as the Triton engine.
    monkeypatch.setattr("riemb.engines.choice.triton_obstacle", lambda *_: "it is slow here")
    model, texts = train(model=name, epochs=20), topics[0]
    converged = model.embed(texts, epochs=200)
    on_cpu = model.similarity(model.embed(texts, epochs=2), converged).mean()
    with mock_cuda():
        points = copy.deepcopy(model).to(GPU).embed(texts, epochs=2).cpu()
    assert model.similarity(points, converged).mean() >= 0.95 * on_cpu


def test_decompositions_get_batches_that_cuda_takes(gpus):
    for group in SPD(3), Rotation(3):
        points = torch.randn(33_000, 3, 1, device=GPU) / 4
        assert_close(group.log(group.exp(points)), points, atol=1e-4, rtol=0)
    lines = Grassmann(40, 2)
    x, y = lines.projx(torch.randn(2, 5, 80, device=GPU))
    assert lines.dist(lines.expmap(x, lines.logmap(x, y)), y).max() < 1e-3
    vectors = riemb.Model.from_vectors(["a", "b"], torch.eye(2, 8)).to(GPU)
    assert riemb.SentenceEncoder(vectors, rank=2)([["a", "b"]] * 33_000).shape == (33_000, 8, 2)


def test_an_encoder_indexes_classifies_and_clusters_as_on_the_cpu(transformer, topics):
    def results(device):
        encoder, (texts, labels) = riemb.Encoder(transformer, device=device), topics
        assert encoder.encode(["cat"])[0].vectors.device == torch.device(device)
        hits = dict(riemb.index(encoder, texts).search("cat dog", 90))
        predicted = riemb.Classifier(encoder).fit(texts, labels).predict(texts).tolist()
        return hits, predicted, riemb.cluster(texts, 3, encoder).labels.tolist()

    wanted = results("cpu")
    with mock_cuda():
        found = results("cuda:1")
    assert found[0] == pytest.approx(wanted[0], abs=0.05)
    assert found[1:] == wanted[1:]


@pytest.mark.parametrize(("capability", "precision"), [((8, 0), "bfloat16"), ((7, 5), "float32")])
def test_an_encoder_takes_bfloat16_where_it_can_and_a_cpu_searches_its_index(
    transformer, encoder, topics, tmp_path, capability, precision
):
    with mock_cuda(capability=capability) as counts:
        on_gpu = riemb.Encoder(transformer, device="cuda:1")
        assert on_gpu.encode(["cat dog"])[0].vectors.dtype == torch.float32
        assert {key[2] for key in counts if key[1:2] == ("aten.addmm.default",)} == {
            f"torch.{precision}"
        }
        riemb.index(on_gpu, topics[0]).save(tmp_path)
    found = dict(riemb.load(tmp_path, "cpu").search("cat dog", 90))
    wanted = dict(riemb.index(encoder, topics[0]).search("cat dog", 90))
    assert found == pytest.approx(wanted, abs=0.1)
    assert topics[1][max(found, key=found.get)] == "beast"


def test_an_encoders_batches_grow_with_the_gpus_memory(transformer):
    def batches(memory):
        with mock_cuda(free=memory) as counts:
            riemb.Encoder(transformer, device="cuda:1").encode(["cat dog fox tin"] * 600)
            return counts["kernel", "native_layer_norm"]

    assert batches(80e9) * 2 < batches(1e7)


@pytest.mark.parametrize(("version", "decompositions"), [("2.11.0", 2), ("2.12.0", 1)])
def test_large_matrices_take_one_batched_eigh_where_torch_has_it(
    gpus, monkeypatch, version, decompositions
):
    monkeypatch.setattr(torch, "__version__", torch.torch_version.TorchVersion(version))
    rows = torch.randn(5, 64, 20, dtype=torch.float64)
    values, _ = top_eigenpairs((rows @ rows.mT).to(GPU), 20)
    assert gpus["wait", "_linalg_eigh"] == decompositions
    assert_close(values.cpu(), torch.linalg.svdvals(rows).square())


def test_density_pooling_has_gradients_on_a_gpu(gpus):
    layer = riemb.nn.DensityPooling(8, 6, 2).to(GPU)
    tokens = torch.randn(3, 5, 8, device=GPU)
    riemb.nn.density_score(layer.project(tokens), layer(tokens)).sum().backward()
    assert layer.projection.weight.grad.device == GPU


@pytest.mark.parametrize(
    "settings", [{"model": "jose"}, {"model": "jose_words", "subwords": True}], ids=str
)
def test_workers_on_a_gpu_train_and_checkpoint_as_on_the_cpu(train, settings, tmp_path):
    settings = ON_GPU | settings | {"workers": 2, "evaluate": False, "checkpoint_seconds": 1e-9}
    on_cpu = train(**settings | {"device": "cpu"})
    with mock_cuda():
        model = train(**settings, output=tmp_path)
        assert {weight.device for weight in model.parameters()} == {GPU}
        assert_close(model.cpu().state_dict(), on_cpu.state_dict(), atol=1e-3, rtol=0)


def test_a_run_that_is_too_large_for_the_gpu_is_scored_on_the_cpu(train, cli):
    train(output="run", evaluate=False)
    with mock_cuda(free=1000):
        status, out, log = cli("evaluate", "checkpoint=run", "task=classification")
    assert (status, "macro_f1" in out, "the CPU is used" in log) == (0, True, True)
