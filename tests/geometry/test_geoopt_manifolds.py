"""geoopt's manifolds, given as they are."""

import json
import pickle

import geoopt
import pytest
import torch
from mock_cuda import mock_cuda
from torch.testing import assert_close

import riemb
from riemb.geometry import Geometry, ManifoldEmbedding
from riemb.nn import Embedding

PRODUCT = geoopt.ProductManifold(
    (geoopt.Sphere(), 4),
    (geoopt.Lorentz(2.0), 3),
    (geoopt.Scaled(geoopt.PoincareBall(), 2), 3),
    (geoopt.Euclidean(), 6),
)
VECTORS = [geoopt.Lorentz(), PRODUCT, geoopt.Sphere(), geoopt.PoincareBall(0.3)]
VECTORS += [geoopt.Stereographic(k) for k in (-2.0, 0.0, 0.5)]
SPD = geoopt.SymmetricPositiveDefinite()


class Stretched(geoopt.Euclidean):
    """A user's own, with a distance that has no traced form."""

    def __init__(self, stretch=1.0):
        super().__init__(1)
        self.stretch = stretch

    def dist(self, x, y, *, keepdim=False):
        return self.stretch * (x - y).abs().sum(-1, keepdim=keepdim)


@pytest.mark.parametrize("base", VECTORS, ids=repr)
def test_the_similarity_is_minus_geoopts_distance(base):
    geometry = Geometry.named(base, 16)
    a, b = geometry.words.projx(torch.randn(2, 5, 16) / 8)
    expected = base.dist(a[:, None], b)
    for scores in geometry.similarity.pairwise, geometry.similarity.pairwise_query:
        assert_close(scores(a[..., None], b[..., None]), -expected, atol=1e-4, rtol=1e-4)
    assert_close(geometry.similarity(a[..., None], b[..., None]), -expected.diag())


def test_stiefels_retraction_and_transport_are_geoopts():
    manifold, base = Geometry.named(geoopt.Stiefel(), 9, 3).words, geoopt.Stiefel()
    x = ManifoldEmbedding.random(manifold, 4).weight.detach()
    noise = torch.randn(2, *x.shape)
    u, v = manifold.proju(x, noise)
    assert_close(manifold.unflatten(u), base.proju(*map(manifold.unflatten, (x, noise[0]))))
    expected = base.retr_transp(*map(manifold.unflatten, (x, u, v)))
    assert_close(tuple(map(manifold.unflatten, manifold.retr_transp(x, u, v))), expected)
    assert_close(manifold.unflatten(manifold.retr(x, u)), expected[0])


@pytest.mark.parametrize(
    "case",
    [
        {"manifold": geoopt.Lorentz(), "dim": 100, "threads": 2},
        {"manifold": PRODUCT, "lr": 0.06, "epochs": 30},
        {"manifold": geoopt.Stiefel(), "r1": 2, "r2": 3, "dim": 8, "epochs": 30},
        {"manifold": SPD, "dim": 3, "epochs": 4, "batch_size": 256},
        {"manifold": "lorentz", "workers": 2},
    ],
    ids=["lorentz", "product", "stiefel", "spd", "workers"],
)
@pytest.mark.wide
def test_a_run_learns_is_scored_and_opens_without_its_manifold(train, tmp_path, case):
    trained = train(output=tmp_path / "run", **case)
    assert trained.settings.engine == ("torch" if case["manifold"] is SPD else "numba")
    for model in riemb.load(tmp_path / "run"), pickle.loads(pickle.dumps(trained)):
        assert torch.equal(model.words.points, trained.words.points)
        model.geometry.words.assert_check_point_on_manifold(model.words.weight, atol=1e-3)
    for task, measure in ("classification", "macro_f1"), ("clustering", "nmi"):
        scores = next(iter(riemb.evaluate(model, task).values()))
        assert next(value for name, value in scores.items() if measure in name) > 0.9
    texts = ["iron zinc gold tin lead " * 6, "cat dog fox cow goat " * 6]
    points = model.embed(texts, epochs=20)
    nearest = model.geometry.similarity.pairwise_query(points, model.documents.points).argmax(1)
    assert [model.document_labels[row] for row in nearest] == ["metal", "beast"]
    assert_close(model.embed(texts[1:], epochs=20)[0], points[1])
    assert torch.equal(pickle.loads(pickle.dumps(Embedding(model))).points[0], model.words(0))


def test_hydra_takes_a_target_with_arguments_and_sweeps_them(cli, topics_file):
    small = f"data.path={topics_file}", "model.dim=4", "train.epochs=1", "engine=torch"
    ball = "manifold._target_=geoopt.PoincareBall", "manifold.c=0.5,2"
    assert cli("train", "-m", *small, *ball, "output=grid")[0] == 0
    names = {riemb.load(f"grid/manifold.c={c}").geometry.words.name for c in (0.5, 2)}
    assert names == {"geoopt.PoincareBall(c=0.5)", "geoopt.PoincareBall(c=2.0)"}
    assert "c=2.0" in cli("report", "runs=grid")[1]
    factors = "[[{_target_:geoopt.Sphere},2],[{_target_:geoopt.Stereographic,k:-1},2]]"
    product = "manifold._target_=geoopt.ProductManifold", f"manifold._args_={factors}"
    assert cli("train", *small, *product, "output=product")[0] == 0
    assert cli("neighbors", "checkpoint=product", "word=cat")[0] == 0


def test_a_users_subclass_is_recorded_but_never_imported(train, tmp_path):
    settings = {"output": tmp_path, "epochs": 1, "evaluate": False}
    trained = train(manifold=Stretched(2.0), **settings)
    with pytest.raises(ValueError, match="not one of riemb's manifolds"):
        riemb.load(tmp_path)
    for given in Stretched, Stretched(2.0):
        assert riemb.load(tmp_path, manifold=given).neighbors("cat") == trained.neighbors("cat")
    with pytest.raises(ValueError, match=r"not on 'Stretched\(stretch=3.0\)'"):
        riemb.load(tmp_path, manifold=Stretched(3.0))
    with pytest.raises(ValueError, match="holds another run"):
        train(manifold=Stretched(3.0), **settings)

    manifest = json.loads((tmp_path / "model.json").read_text())
    manifest["geoopt_manifold"]["class"] = "geoopt.stereographic"
    (tmp_path / "model.json").write_text(json.dumps(manifest))
    with pytest.raises(ValueError, match="geoopt has no manifold"):
        riemb.load(tmp_path)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ({"manifold": SPD, "dim": 4, "r1": 2}, "no ranks to set or to sweep"),
        ({"manifold": SPD, "dim": 100}, "too large"),
        ({"manifold": geoopt.Lorentz(), "r2": 2}, "the rank must be 1"),
        ({"manifold": PRODUCT, "dim": 9}, "16 numbers in all"),
        ({"manifold": geoopt.PoincareBall(learnable=True)}, "learnable"),
        ({"manifold": geoopt.UpperHalf()}, "not real"),
    ],
)
def test_what_cannot_be_trained_is_refused_with_the_reason(train, case, message):
    with pytest.raises(ValueError, match=message):
        train(**case)


def test_at_the_edge_of_float32_points_stay_finite_or_the_run_says_so(train):
    wild = {"lr": 50, "dim": 100, "evaluate": False, "engine": "torch", "epochs": 2}
    for bounded in "lorentz", geoopt.PoincareBall():
        assert train(manifold=bounded, **wild).words.points.isfinite().all()
    with pytest.raises(riemb.errors.DivergedError, match="where float32 cannot hold them"):
        train(manifold=geoopt.Lorentz(), **wild)


@pytest.mark.parametrize("engine", ["torch", pytest.param("triton", marks=pytest.mark.ptx)])
@pytest.mark.first_cases(1)
def test_it_trains_on_a_gpu_as_on_the_cpu(train, engine):
    settings = {"manifold": PRODUCT, "batch_size": 20, "epochs": 1, "evaluate": False}
    texts = ["a b c d e f g h i j k l"] * 5
    on_cpu = train(texts, engine="torch", **settings)
    with mock_cuda():
        model = train(texts, device="cuda:1", engine=engine, **settings)
        assert_close(model.words.points.cpu(), on_cpu.words.points, atol=1e-3, rtol=0)
        assert model.neighbors("a", 1)[0][0] == on_cpu.neighbors("a", 1)[0][0]


def test_hyperbolic_space_takes_a_smaller_learning_rate_unless_one_is_given(
    train, cli, topics_file
):
    quick = {"epochs": 1, "engine": "torch", "evaluate": False}
    cases = {"manifold": PRODUCT}, {"manifold": PRODUCT, "lr": 0.06}, {"manifold": geoopt.Sphere()}
    assert [train(**quick, **case).settings.optimizer.lr for case in cases] == [0.01, 0.06, 0.06]
    cli(
        "train",
        f"data.path={topics_file}",
        "manifold=lorentz",
        "train.epochs=1",
        "engine=torch",
        "output=run",
    )
    assert riemb.load("run").settings.optimizer.lr == 0.01
