import copy

import geoopt
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from torch.testing import assert_close

import riemb.nn
from riemb.estimators import DocumentEmbedder
from riemb.geometry import Grassmann, LongMatrix, ManifoldEmbedding, Spectahedron
from riemb.nn import Embedding, InvariantFeatures


@pytest.fixture
def model(model_of):
    points = ManifoldEmbedding.random(Grassmann(5, 2), 3).points
    return model_of("grassmann", dict(zip("abc", points, strict=True)))


def test_ids_are_the_models_rows_then_unknown_then_padding(model):
    table = Embedding(model)
    ids = table.ids(["B, zzz a", "c", ""])
    assert ids.tolist() == [[1, 3, 0], [2, 4, 4], [4, 4, 4]]
    assert table.ids([["a", "b"]], max_length=1).tolist() == [[0]]
    assert torch.equal(table(ids)[0, 0], model.words(1))
    assert not table(ids)[2].any()


@pytest.mark.parametrize("sparse", [False, True])
def test_fine_tuning_learns_stays_on_the_manifold_and_leaves_the_model_alone(model, sparse):
    table, features = (
        Embedding(model, sparse=sparse),
        InvariantFeatures(model.geometry.words, 4).requires_grad_(False),
    )
    start, ids = table.points.clone(), table.ids(["a zzz", "b"])
    optimizer = (geoopt.optim.SparseRiemannianSGD if sparse else geoopt.optim.RiemannianAdam)(
        table.parameters(), 0.05
    )
    losses = []
    for _ in range(20):
        optimizer.zero_grad()
        losses.append(features(table(ids)).sum())
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < 0.8 * losses[0]
    table.manifold.assert_check_point_on_manifold(table.weight)
    assert_close(table.points[[2, 4]], start[[2, 4]])
    assert torch.equal(model.words.points, start[:3])


@pytest.mark.parametrize("kind", [Grassmann, Spectahedron])
def test_features_do_not_depend_on_the_basis(kind):
    points = ManifoldEmbedding.random(kind(5, 2), 4).points
    turned = points @ torch.linalg.qr(torch.randn(4, 2, 2))[0]
    for layer in InvariantFeatures(kind(5, 2), 7), (fixed := InvariantFeatures(kind(5, 2))):
        assert layer(points).shape == (4, layer.out_features)
        assert_close(layer(points), layer(turned))
    first, second = points[:2] @ points[:2].mT
    assert_close(fixed(points[0]) @ fixed(points[1]), (first @ second).trace())
    assert_close(InvariantFeatures(LongMatrix(5, 2))(points), points.mean(-1))


def test_the_manifold_survives_copies_moves_and_state_dicts(model, tmp_path):
    network = torch.nn.Sequential(Embedding(model))
    torch.save(network.state_dict(), tmp_path / "state.pt")
    state = torch.load(tmp_path / "state.pt", weights_only=True)
    loaded, assigned = copy.deepcopy(network), copy.deepcopy(network).to("meta")
    assert isinstance(assigned[0].weight.manifold, Grassmann)
    loaded.load_state_dict(state)
    assigned.load_state_dict(state, assign=True)
    for other in loaded, assigned, copy.deepcopy(network).to(torch.float64):
        assert isinstance(other[0].weight, geoopt.ManifoldParameter)
        assert isinstance(other[0].weight.manifold, Grassmann)
        assert torch.equal(other[0].points.float(), network[0].points)


def test_the_transformer_works_in_a_pipeline_and_a_grid_search(topics):
    embedder = DocumentEmbedder(
        dim=16, epochs=20, threads=1, device="cpu", settings={"subsample": 0}
    )
    pipeline = make_pipeline(embedder, LogisticRegression())
    search = GridSearchCV(pipeline, {"documentembedder__model": ["jose", "grassmann"]}, cv=2).fit(
        *topics
    )
    assert min(search.cv_results_["mean_test_score"]) > 0.9
    assert search.predict(["iron zinc gold tin", "cat dog fox cow"]).tolist() == ["metal", "beast"]
    assert embedder.fit_transform(iter(topics[0])).shape == (
        90,
        len(embedder.get_feature_names_out()),
    )


def test_batches_hold_each_pair_of_one_pass(train):
    model = train(window=1, negatives=3)
    texts = ["apple pear plum", "iron zinc"]
    found = list(riemb.nn.batches(model, texts, 4))
    assert [len(batch.words) for batch in found] == [4, 2]
    words, contexts, negatives, documents = map(torch.cat, zip(*found, strict=True))
    names = model.vocabulary.words
    pairs = {
        (names[w], names[c], int(d)) for w, c, d in zip(words, contexts, documents, strict=True)
    }
    one_way = {("apple", "pear", 0), ("pear", "plum", 0), ("iron", "zinc", 1)}
    assert pairs == one_way | {(b, a, d) for a, b, d in one_way}
    assert negatives.shape == (6, 3)


def test_ids_that_are_cut_to_a_length_are_contiguous(model_of):
    layer = Embedding(model_of("sphere", {"a": [1, 0], "b": [0, 1]}))
    assert layer.ids(["a b a", "b b b"], max_length=2).is_contiguous()


def test_batches_are_a_dataset_that_a_loaders_workers_share(train, topics, monkeypatch):
    monkeypatch.setattr("riemb.nn._CHUNK_PAIRS", 500)
    dataset = riemb.nn.batches(train(epochs=1), topics[0], 64)

    def pairs(batches):
        return sorted(
            pair
            for b in batches
            for pair in zip(b.words.tolist(), b.contexts.tolist(), strict=True)
        )

    first = pairs(dataset)
    assert pairs(torch.utils.data.DataLoader(dataset, batch_size=None, num_workers=2)) == first
    dataset.set_epoch(1)
    assert pairs(dataset) != first


def test_a_models_loss_is_its_hinge_and_reaches_all_three_tables(train, topics):
    model = train(epochs=1, window=1)
    batch = next(iter(riemb.nn.batches(model, topics[0], 50)))
    documents = model.documents(batch.documents)

    def hinge(margin, contexts):
        positive = model.words(batch.words).mT @ contexts
        negatives = model.words(batch.negatives)[..., 0] @ contexts
        terms = (margin - positive + negatives).relu()[..., 0]
        return (terms * (batch.negatives != batch.words[:, None])).sum(1).mean()

    window = hinge(0.1, model.contexts(batch.contexts))
    assert_close(model.loss(batch), window)
    assert_close(total := model.loss(batch, documents), window + hinge(0.4, documents) / 2)
    total.backward()
    assert all(weight.grad.any() for weight in model.parameters())
    with pytest.raises(ValueError, match="not trained on pairs"):
        train(model="cbow", epochs=1).loss(batch)


def test_a_fine_tuned_table_turns_back_into_a_model(train, tmp_path):
    model = train(epochs=1)
    table = Embedding(model)
    table.points[model.row("cat")] = table.points[model.row("iron")]
    for name, tuned in {"words": table.to_model(), "whole": table.to_model(model)}.items():
        tuned.save(tmp_path / name)
        assert riemb.load(tmp_path / name).neighbors("cat", 1)[0][0] == "iron"
    assert torch.equal(tuned.documents.points, model.documents.points)
    assert model.similarity("cat", "iron") < 0.99
    table.points[0] *= 2
    with pytest.raises(ValueError, match="not on the sphere"):
        table.to_model()
