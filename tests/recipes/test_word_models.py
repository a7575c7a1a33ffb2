"""CBOW, PV-DM, GloVe, Poincaré GloVe, Gaussian and elliptical words, and subwords."""

import random
from pathlib import Path

import geoopt
import pytest
import torch
from problems import label
from torch.distributions import Normal, kl_divergence
from torch.testing import assert_close

import riemb
from riemb.datasets.word_files import read_entailment
from riemb.geometry import Geometry, GramSimilarity
from riemb.store.folder import RunFolder

MODELS = [{"model": name} for name in ("cbow", "pv_dm", "glove", "poincare_glove", "gaussian")]
MODELS += [{"model": "elliptical"}, {"model": "jose_words", "subwords": True, "relative_margin": 1}]
MODELS += [{"model": "senses", "split_count": 50}]
OTHERS = [
    {"model": "gaussian", "manifold": "diagonal_gaussian", "lr": 0.5},
    {"model": "poincare_glove", "manifold": "poincare_discs", "epochs": 20},
    {"model": "glove", "subwords": True, "lr": 0.3, "buckets": 5000},
]


@pytest.fixture(scope="module")
def mixed(topics):
    """GloVe learns nothing from two words that never meet, so some texts mix the topics."""
    words = " ".join(topics[0]).split()
    return [*topics[0], *(" ".join(random.Random(n).sample(words, 30)) for n in range(30))]


@pytest.mark.parametrize("case", MODELS + OTHERS, ids=label)
@pytest.mark.first_cases(1)
def test_a_model_learns_the_topics_and_is_stored_whole(train, mixed, topic_words, case, tmp_path):
    case = case | {"texts": mixed}
    trained = train(
        **{"epochs": 60 if "glove" in case["model"] else 8} | case, output=tmp_path / "run"
    )
    assert trained.settings.engine == ("torch" if "lr" in case else "numba")
    model = riemb.load(tmp_path / "run")
    assert_close(model.state_dict(), trained.state_dict())
    pairs = [(word, topic) for topic in topic_words.values() for word in topic]
    in_topic = [near in topic for word, topic in pairs for near, _ in model.neighbors(word, 3)]
    assert sum(in_topic) / len(in_topic) > 0.9  # chance is 0.28
    assert riemb.export(model, tmp_path / "words.txt").count == 26
    assert riemb.load(tmp_path / "words.txt").vectors.shape == (26, 16)
    assert riemb.export(model, tmp_path / "words.tsv", coordinates="similarity").count == 26
    if "manifold" not in case:
        turned = riemb.align(model, model)
        assert_close(
            turned.similarity("cat", "dog"), model.similarity("cat", "dog"), atol=1e-4, rtol=0
        )


@pytest.mark.parametrize("stops", [2, 5])
@pytest.mark.parametrize("case", MODELS, ids=label)
@pytest.mark.first_cases(1)
def test_a_stopped_run_resumes_to_the_same_end(train, case, stops, tmp_path, monkeypatch):
    saved = []

    def checkpoint(*arguments, real=RunFolder.checkpoint):
        saved.append(real(*arguments))
        if len(saved) == stops:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(RunFolder, "checkpoint", checkpoint)
        with pytest.raises(KeyboardInterrupt):
            train(**case, output=tmp_path, checkpoint_seconds=1e-9)
    resumed, whole = train(**case, output=tmp_path), train(**case)
    assert_close(resumed.state_dict(), whole.state_dict(), atol=0, rtol=0)


def test_pv_dm_embeds_an_unseen_document_among_its_topic(train, topics):
    model = train(model="pv_dm", epochs=30)
    rows = [row for row, _ in model.search("iron zinc gold tin copper steel " * 3, 5)]
    assert {topics[1][row] for row in rows} == {"metal"}


def random_points(name, count, rank=1):
    geometry = Geometry.named(name, 7, rank)
    flat = geometry.words.projx(0.3 * torch.randn(count, 7 * rank, dtype=torch.float64))
    return geometry, geometry.words.unflatten(flat)


@pytest.mark.parametrize(("name", "rank"), [("gaussian", 1), ("diagonal_gaussian", 2)])
def test_gaussians_score_and_entail_by_torchs_kl_divergence(name, rank):
    geometry, points = random_points(name, 6, rank)
    manifold, (a, b) = geometry.words, points.chunk(2)
    normals = (Normal(manifold.vectors(p), manifold.variances(p).sqrt()) for p in (a, b))
    expected = -kl_divergence(*normals).sum(-1)
    assert_close(geometry.similarity(a, b), expected)
    assert_close(geometry.similarity.pairwise(a, b).diagonal(), expected)
    assert_close(manifold.entailment(a, b, points), expected)


@pytest.mark.parametrize(("name", "size"), [("poincare_ball", 6), ("poincare_discs", 2)])
def test_hyperbolic_distances_and_analogies_are_geoopts(name, size):
    geometry, points = random_points(name, 3)
    ball, points = geoopt.PoincareBall().double(), points * 0.7
    a, b, c = points[:, :-1, 0].unflatten(-1, (-1, size))
    distance = ball.dist(a, b).norm()
    assert_close(geometry.similarity.query(points[0], points[1]), -distance)
    assert_close(geometry.similarity(points[0], points[1]), points[:2, -1].sum() - distance**2)
    carried = ball.expmap(c, ball.transp(a, c, ball.logmap(a, b)))
    assert_close(geometry.words.analogy(*points[:, :-1])[:, 0], carried.flatten())


def test_the_elliptical_distance_is_wassersteins():
    geometry, (a, b) = random_points("elliptical", 2, rank=4)
    first, second = (p[:, 1:] @ p[:, 1:].T for p in (a, b))
    roots = torch.linalg.eigvals(first @ second).real.clamp_min(0).sqrt().sum()
    square = (a[:, 0] - b[:, 0]).square().sum() + first.trace() + second.trace() - 2 * roots
    assert_close(geometry.similarity.distance(a, b), square.sqrt(), atol=1e-6, rtol=0)


@pytest.mark.wide
def test_a_users_similarity_of_grams_trains_on_the_fused_engine(train, topic_words):
    class Nearness(GramSimilarity):
        def of_grams(self, ab, aa, bb, extra_a, extra_b):
            return (2 * ab - aa - bb)[..., 0, 0]

    model = train(model="lie", manifold="euclidean", objective="hinge", similarity=Nearness)
    assert model.settings.engine == "numba"
    assert model.neighbors("cat", 1)[0][0] in topic_words["beast"]


@pytest.mark.parametrize("name", ["jose", "grassmann", "density"])
@pytest.mark.first_cases(1)
def test_with_subwords_a_misspelt_word_has_neighbours_and_counts(train, topics, name, tmp_path):
    train(model=name, subwords=True, buckets=5000, output=tmp_path / "run")
    model = riemb.load(tmp_path / "run")
    assert "copper" in dict(model.neighbors("Copperr", 8))
    assert topics[1][model.search("copperr", 1, "words")[0][0]] == "metal"
    (tmp_path / "pairs.csv").write_text("copperr,steel,9\ncopperr,horse,1\nqqq,cat,2\n")
    scores = riemb.evaluate(model, "word_similarity", path=tmp_path / "pairs.csv")["pairs"]
    assert (scores["covered"], scores["spearman"]) == (2, pytest.approx(1))
    with pytest.raises(KeyError, match="not in the vocabulary"):
        model.neighbors("qqq")


def test_an_unseen_ngram_takes_nothing_from_the_bucket_that_it_shares(train):
    model = train(model="jose_words", subwords=True, buckets=3, epochs=1)
    assert model.knows("copperqqq")
    assert not model.knows("qqq")


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ({"model": "glove", "with_documents": True}, "riemb index"),
        ({"model": "grassmann", "pooled": True}, "must be vectors"),
        ({"model": "glove", "manifold": "sphere"}, "scores of any size"),
        ({"model": "poincare_glove", "manifold": "poincare_discs", "dim": 5}, "dim=5.*even"),
        ({"model": "senses", "subwords": True}, "no subwords"),
        ({"model": "jose", "buckets": 9}, "model.subwords=true"),
    ],
)
def test_parts_that_do_not_fit_are_refused(train, case, message):
    with pytest.raises(ValueError, match=message):
        train(**case)


def test_entailment_goes_by_the_variance_with_baselines_beside_it(tmp_path):
    points = torch.tensor([[1, 0, 0.0], [1, 0.1, -0.9], [0, 1, -0.9]])[..., None]
    model = riemb.Model.from_points(["animal", "cat", "tin"], points * 0.9, "gaussian")
    rows = "word1;word2;label;fold\ncat;animal;TRUE;test\ntin;cat;no;test\ncat;unknown;0;val\n"
    (path := tmp_path / "mine.csv").write_text(rows)
    scores = riemb.evaluate(model, "entailment", path=path)
    assert scores["mine/test"] == {
        "model": 1,
        "frequency": 1,
        "cosine": 1,
        "covered": 2,
        "total": 2,
    }
    assert scores["mine/val"]["covered"] == 0
    path.write_text("cat animal 9.5\nanimal cat 4\ntin cat 0.5\n")
    assert riemb.evaluate(model, "entailment", path=path)["mine"]["model"] == pytest.approx(1)
    path.write_text("A B AVG_SCORE SCORES..\ncat animal 5 5 5\nanimal cat 2 1 2 3\ntin cat 0 0\n")
    assert riemb.evaluate(model, "entailment", path=path)["mine"]["model"] == pytest.approx(1)


def test_each_models_own_file_is_short():
    own = "recipes/cbow recipes/glove geometry/biased "
    own += "geometry/gaussian geometry/elliptical geometry/hyperbolic geometry/poincare"
    for name in own.split():
        assert (
            len((Path(riemb.__file__).parent / f"{name}.py").read_text("utf-8").splitlines()) < 80
        )


@pytest.mark.parametrize(
    "content",
    [
        "cat,animal,true\n",
        "word2,word1,label\nanimal,cat,true\n",
        "label\thypernym\thyponym\n1\tanimal\tcat\n",
        "word2;word1;score\nanimal;cat;1\n",
    ],
)
def test_the_names_of_the_columns_say_which_word_is_the_narrow_one(content, tmp_path):
    (path := tmp_path / "kinds.csv").write_text(content)
    assert [pair[:3] for pair in read_entailment(path, None)[""]] == [("cat", "animal", 1)]


@pytest.mark.parametrize("content", ["word1,word2,label\n", "word1,word2,label\n,animal,true\n"])
def test_an_entailment_file_without_two_words_is_refused(content, tmp_path):
    (path := tmp_path / "kinds.csv").write_text(content)
    with pytest.raises(ValueError, match="two words and a label"):
        read_entailment(path, None)
