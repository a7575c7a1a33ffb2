from itertools import pairwise

import pytest
import torch

from riemb.store.folder import RunFolder


@pytest.mark.parametrize(
    "shape",
    [{"model": "grassmann", "r1": 2}, {"model": "spectahedron", "with_documents": True}],
    ids=["grassmann", "spectahedron"],
)
def test_every_tables_first_column_is_the_spheres_vector(train, shape):
    shared = {"window": 2, "negatives": 2, "lr": 0.05, "negatives_from": "words", "engine": "torch"}
    shared |= {"relative_margin": 0.1, "relative_document_margin": 0.3, "evaluate": False}
    sphere = train(model="jose", epochs=3, **shared)
    model = train(
        sphere_epochs=3, epochs=4, column_length=1, lr_after_sphere=1e-9, **shape, **shared
    )
    for name in "words", "contexts", "documents":
        points = getattr(model, name).points
        size = points.shape[-1] if shape["model"] == "spectahedron" else 1
        assert torch.allclose(size * points.mT @ points, torch.eye(points.shape[-1]), atol=1e-4)
        assert torch.allclose(size**0.5 * points[..., :1], getattr(sphere, name).points, atol=1e-4)


def test_the_sphere_takes_some_of_the_epochs_and_the_second_stage_has_its_own_rate(train):
    log = train(model="grassmann", sphere_epochs=2, epochs=4, lr=0.09).log
    assert [record["epoch"] for record in log] == [1, 2, 3, 4]
    assert [record["lr"] for record in log] == pytest.approx([0.045, 0, 0.0075, 0], abs=1e-5)


@pytest.mark.parametrize("epoch", [1, 2, 3])
def test_it_resumes_in_either_stage_and_between_them(train, tmp_path, monkeypatch, epoch):
    settings = {"model": "grassmann", "sphere_epochs": 2, "epochs": 4}

    def checkpoint(folder, state, tensors, real=RunFolder.checkpoint):
        real(folder, state, tensors)
        if state.tokens == epoch * 90 * 30:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(RunFolder, "checkpoint", checkpoint)
        with pytest.raises(KeyboardInterrupt):
            train(output=tmp_path, checkpoint_seconds=1e-9, **settings)
    with pytest.raises(ValueError, match="sphere_epochs is 2 there and 0 here"):
        train(output=tmp_path, model="grassmann", epochs=4, sphere_epochs=0)
    resumed = train(output=tmp_path, **settings)
    assert all(map(torch.equal, resumed.parameters(), train(**settings).parameters()))


def test_points_that_have_a_sign_refuse_it(train):
    with pytest.raises(ValueError, match="for the grassmann and spectahedron"):
        train(sphere_epochs=1)


def stages(log):
    """The number of epochs in each stage, at whose end the learning rate has fallen to zero."""
    ends = [0, *(round(record["epoch"]) for record in log if record["lr"] < 1e-4)]
    return [last - first for first, last in pairwise(ends)]


@pytest.mark.parametrize(
    ("settings", "count"),
    [
        ({"model": "grassmann"}, 2),
        ({"model": "grassmann", "with_documents": False}, 2),
        ({"model": "grassmann", "r1": 3}, 2),
        ({"model": "spectahedron", "r1": 1, "with_documents": True}, 2),
        ({"model": "grassmann", "sphere_epochs": 0}, 1),
        ({"model": "spectahedron"}, 2),
        ({"model": "spectahedron", "with_documents": True}, 2),
        ({"experiment": "table_6_1", "dim": 8}, 1),
        ({"experiment": "chapter_4"}, 1),
    ],
    ids=str,
)
def test_by_default_it_shares_the_epochs(train, settings, count):
    found = stages(train(epochs=5, engine="torch", evaluate=False, **settings).log)
    assert (len(found), sum(found)) == (count, 5)


def test_the_documents_other_columns_add_no_noise_to_their_similarity(train):
    model = train(
        model="grassmann", dim=100, r2=3, lr_after_sphere=1e-9, evaluate=False, engine="torch"
    )
    others = model.documents.points[..., 1:]
    overlap = (others[:1].mT @ others).square().sum((1, 2))
    assert overlap.min() > 1.5  # of 2; independent planes would have 0.04


@pytest.mark.parametrize("r2", [1, 3, 4])
def test_subspaces_start_with_the_similarities_of_their_vectors(train, r2):
    model = train(
        model="grassmann",
        dim=200,
        r1=3,
        r2=r2,
        lr_after_sphere=1e-9,
        evaluate=False,
        engine="torch",
    )
    words, documents = model.words.points[:, None], model.documents.points
    cosines = (words[..., 0] * documents[..., 0]).sum(-1).abs()
    found = torch.linalg.matrix_norm(words.mT @ documents) / min(3, r2) ** 0.5
    close = cosines > 0.5
    assert close.any()
    # Random further columns would give 0.58 of the cosine at rank 3.
    assert (found / cosines)[close].mean() == pytest.approx(1, abs=0.1)


@pytest.mark.wide
def test_a_covariance_has_half_the_epochs_and_gets_a_higher_learning_rate(train):
    start = train(
        model="spectahedron", epochs=20, lr_after_sphere=1e-9, column_length=0.3, engine="torch"
    )
    weights = torch.linalg.svdvals(start.words.points).square()
    assert torch.allclose(weights, torch.tensor([1, 0.09, 0.09]) / 1.18, atol=1e-3)
    assert stages(start.log)[0] == start.settings.train.sphere_epochs == 10
    optimizer = train(
        model="spectahedron", epochs=2, evaluate=False, engine="torch"
    ).settings.optimizer
    assert optimizer.lr_after_sphere == pytest.approx(4 / 3 * optimizer.lr, rel=0.01)
