import numpy as np
import pytest
import torch
from scipy.stats import pearsonr
from sklearn.cluster import SpectralClustering
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.manifold import spectral_embedding as sklearn_embedding
from sklearn.metrics import adjusted_rand_score, f1_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

import riemb
from riemb.config.settings import TaskSettings
from riemb.evaluation import clustering, sentiment
from riemb.evaluation.spaces import Documents, PointSpace
from riemb.evaluation.splits import summarize
from riemb.geometry import Geometry
from riemb.text.annotations import Annotations


def planted(manifold, rank, noise=0.15, groups=3, each=40):
    """Documents around a few centres, in any basis, with every other one in the test split."""
    geometry = Geometry.named(manifold, 8, rank, rank)
    shape = geometry.words
    centres = shape.projx(torch.randn(groups, 8 * rank)).repeat_interleave(each, 0)
    points = shape.unflatten(shape.projx(centres + noise * torch.randn_like(centres)))
    if not shape.has_vectors:
        points = points @ torch.linalg.qr(torch.randn(len(points), rank, rank))[0]
    labels = [str(row // each) for row in range(len(points))]
    annotations = Annotations(None, labels, ["train", "test"] * (len(points) // 2))
    space = PointSpace(shape, geometry.similarity, points)
    return Documents(space, annotations, np.ones(len(points)), 0)


@pytest.mark.parametrize(
    ("manifold", "rank"),
    [("sphere", 1), ("grassmann", 1), ("grassmann", 3), ("long_matrix", 2), ("spectahedron", 2)],
)
@pytest.mark.parametrize("score", [clustering.score_k_means, clustering.score_spectral])
def test_clustering_finds_planted_groups_whatever_the_basis(manifold, rank, score):
    scores = score(planted(manifold, rank, noise=0.05), TaskSettings())
    assert scores == pytest.approx(
        {"mi": np.log(3), "nmi": 1, "ari": 1, "purity": 1}
        | dict.fromkeys(["mi_sd", "nmi_sd", "ari_sd", "purity_sd"], 0),
        abs=1e-9,
    )


def test_agreement_by_hand():
    scores = clustering.agreement(list("aabb"), [0, 0, 0, 1])
    mi = 0.5 * np.log(4 / 3) + 0.25 * np.log(2 / 3) + 0.25 * np.log(2)
    entropies = np.log(2), -(0.75 * np.log(0.75) + 0.25 * np.log(0.25))
    assert scores == pytest.approx(
        {"mi": mi, "nmi": mi / np.mean(entropies), "ari": 0, "purity": 0.75}
    )
    assert summarize([{"x": 1.0}, {"x": 3.0}]) == pytest.approx({"x": 2, "x_sd": 2**0.5})


@pytest.mark.parametrize("gamma", [0.001, 2.0])
def test_spectral_clustering_is_scikit_learns(gamma):
    documents = planted("grassmann", 2, noise=0.2)
    projections = (documents.space.points @ documents.space.points.mT).flatten(1).double()
    affinities = (-gamma * torch.cdist(projections, projections).square() / 2).exp().numpy()
    found = clustering.spectral_embedding(documents.space, torch.arange(120), 3, gamma)
    expected = sklearn_embedding(affinities, n_components=3, drop_first=False, random_state=0)
    cosines = np.linalg.svd(np.linalg.qr(found)[0].T @ np.linalg.qr(expected)[0], compute_uv=False)
    assert cosines.min() > 0.999
    clusters = SpectralClustering(3, affinity="precomputed", random_state=0).fit_predict(affinities)
    scores = clustering.score_spectral(documents, TaskSettings(gamma=gamma, repeats=1))
    assert scores["ari"] == pytest.approx(
        adjusted_rand_score(documents.annotations.labels, clusters)
    )


@pytest.mark.parametrize(("manifold", "rank"), [("grassmann", 2), ("sphere", 1)])
def test_the_svm_is_a_linear_one_on_projection_matrices_or_on_vectors(manifold, rank):
    documents = planted(manifold, rank, noise=0.8, groups=2, each=150)
    points, labels = documents.space.points, documents.annotations.labels
    features = ((points @ points.mT) / rank**0.5 if manifold == "grassmann" else points).flatten(1)
    machine = SVC(kernel="linear", C=0.5).fit(features[::2], labels[::2])
    expected = machine.score(features[1::2], labels[1::2])
    assert 0.5 < expected < 1
    assert sentiment.score(documents, TaskSettings(penalty=0.5)) == {"accuracy": expected}


def test_the_tf_idf_baseline_is_scikit_learns_and_all_baselines_reach_the_metrics(train, tmp_path):
    draw = np.random.default_rng(0)
    labels = draw.choice(list("abc"), 200).tolist()
    texts = [
        " ".join(f"w{n}" for n in draw.integers(0, 40, 30) + 3 * "abc".index(c)) for c in labels
    ]
    splits = ["train"] * 140 + ["test"] * 60
    rows = (
        f"{split}\t{label}\t{text}\n"
        for split, label, text in zip(splits, labels, texts, strict=True)
    )
    (path := tmp_path / "texts.tsv").write_text("split\tlabel\ttext\n" + "".join(rows))
    model = train(path, task="classification", baselines=True, output=tmp_path / "run")

    features = TfidfVectorizer(sublinear_tf=True).fit_transform(texts)
    found = KNeighborsClassifier(3).fit(features[:140], labels[:140]).predict(features[140:])
    expected = f1_score(labels[140:], found, average="macro")
    assert model.metrics["classification/tfidf"]["macro_f1"] == pytest.approx(expected)
    again = riemb.evaluate(riemb.load(tmp_path / "run"), "classification", baselines=True)
    assert list(again) == ["texts", "texts/tfidf", "texts/average", "texts/sif"]
    assert list(again.values()) == list(model.metrics.values())
    path.write_text("text\nw1\n")
    with pytest.raises(ValueError, match="has changed"):
        riemb.evaluate(model, "classification", baselines=True)


def test_training_scores_what_the_data_allows_and_a_rerun_adds_only_what_is_missing(
    train, topics, tmp_path
):
    texts, labels = (column[:60] for column in topics)
    first = train(texts, labels=labels, output=tmp_path)
    assert list(first.metrics) == ["classification", "clustering", "sentiment"]
    written = (tmp_path / "model.safetensors").stat().st_mtime_ns
    train(texts, labels=labels, output=tmp_path, task="clustering+spectral_clustering")
    assert list(riemb.load(tmp_path).metrics) == [*first.metrics, "spectral_clustering"]
    assert (tmp_path / "model.safetensors").stat().st_mtime_ns == written
    with pytest.raises(ValueError, match="task must be one of"):
        train(task="clusterin")
    with pytest.raises(ValueError, match="task=sentiment needs labelled data"):
        train(texts, task="sentiment")


@pytest.fixture
def sts_folder(tmp_path, monkeypatch, topics):
    texts = [" ".join(text.split()[:6]) for text in topics[0]]
    pairs = [(at % 5, texts[at], texts[(at * 7) % 90]) for at in range(60)]
    pairs[-1] = 2, "unheard", texts[0]
    (tmp_path / "sts-benchmark").mkdir()
    for at, split in enumerate(["train", "dev", "test"]):
        rows = (f"g\tf\ty\t1\t{score}\t{a}\t{b}\n" for score, a, b in pairs[20 * at : 20 * at + 20])
        (tmp_path / "sts-benchmark" / f"sts-{split}.csv").write_text("".join(rows))
    monkeypatch.setenv("RIEMB_DATA", str(tmp_path))
    return pairs


def test_sts_is_pearsons_correlation_on_the_models_own_documents(train, sts_folder):
    model = train(None, data="sts_benchmark", min_count=2)
    points = model.documents.points[80:, :, 0]
    found = (points[::2] * points[1::2]).sum(1)
    found[-1] = 0  # one of its sentences has no known word
    expected = pearsonr(found, [score for score, _, _ in sts_folder[40:]]).statistic
    assert model.metrics["sts"]["test"] == pytest.approx(expected, abs=1e-6)
    assert riemb.evaluate(model, "sts") == {"sts_benchmark": model.metrics["sts"]}


@pytest.mark.parametrize(
    "layout",
    [
        "{1}\t{2}\t{0}\n",
        "{0};{1};{2}\r\n",
        'Title\nid,Score,sentence1,sentence2\n|x,{0},"{1}",{2}\n',
    ],
)
def test_sts_scores_an_encoder_on_a_users_file(train, sts_folder, tmp_path, layout):
    head, _, row = layout.rpartition("|")
    (path := tmp_path / "own.csv").write_text(
        head + "".join(row.format(*pair) for pair in sts_folder[40:])
    )
    model = train()
    means = [
        [model.vectors[[model.vocabulary[w] for w in text.split()]].mean(0) for text in pair[1:]]
        for pair in sts_folder[40:-1]
    ]
    found = [float(torch.cosine_similarity(a, b, 0)) for a, b in means] + [0]
    expected = pearsonr(found, [score for score, _, _ in sts_folder[40:]]).statistic
    scores = {"pearson": pytest.approx(expected, abs=1e-5), "covered": 19, "total": 20}
    assert riemb.evaluate(model, "sts", path=path, encoder="average") == {"own": scores}
    assert (
        riemb.evaluate(model, "sts", "sts_benchmark", encoder="average")["sts_benchmark/test"]
        == scores
    )


def test_an_unasked_score_may_be_sampled_and_is_not_reused_when_asked_for(
    train, tmp_path, monkeypatch
):
    monkeypatch.setattr("riemb.evaluation.scoring._budget", lambda _: 1.0)
    monkeypatch.setattr("riemb.evaluation.spaces._LEAST_SAMPLE", 10)
    unasked = train(output=tmp_path).metrics
    assert [unasked[task]["sampled"] for task in ("classification", "clustering")] == [10, 10]
    asked = train(output=tmp_path, task="classification").metrics
    assert ("sampled" in asked["classification"], "sampled" in asked["clustering"]) == (False, True)
    assert "sampled" not in train(output=tmp_path).metrics["classification"]
