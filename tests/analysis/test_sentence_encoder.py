import numpy as np
import pytest
import torch
from scipy.linalg import subspace_angles
from torch.testing import assert_close

import riemb
from riemb.geometry import PrincipalAngles
from riemb.geometry.k_means import k_means
from riemb.text import Vocabulary


@pytest.fixture
def model():
    return riemb.Model.from_vectors(
        Vocabulary("abcdefghijkl", range(12, 0, -1)), torch.randn(12, 6)
    )


def stacked(model, text):
    return model.vectors[[model.vocabulary[word] for word in text.split()]].double().numpy()


@pytest.mark.parametrize("text", ["a b c d e", "a a a b c d e f g h i j k l", "a b c"])
def test_a_subspace_is_that_of_the_uncentred_svd(model, text):
    basis = riemb.SentenceEncoder(model, rank=3)(["b", text, "c d"])[1]
    expected = np.linalg.svd(stacked(model, text))[2][:3].T
    assert subspace_angles(basis.numpy(), expected).max() < 1e-3
    assert_close(basis.T @ basis, torch.eye(3))


def test_short_repetitive_and_unknown_sentences_have_defined_results(model):
    encoder = riemb.SentenceEncoder(model)
    points = encoder(["a b", "a a a a a a", "zzz", "", "a b c d"])
    assert (points.norm(dim=1) > 0).sum(1).tolist() == [2, 1, 0, 0, 4]
    assert encoder.similarity(points, points).tolist() == pytest.approx([1, 1, 0, 0, 1])
    # A line in a plane, and a plane in a space of four dimensions.
    assert encoder.similarity("a", "a b") == pytest.approx(1 / 2**0.25)
    assert encoder.similarity(points[0], points[4]) == pytest.approx(2**0.5 / 8**0.25)
    projections = (points @ points.mT).flatten(1)
    assert_close(
        PrincipalAngles().pairwise_distance(points, points),
        torch.cdist(projections, projections) / 2**0.5,
        atol=2e-3,
        rtol=0,
    )


def test_subspaces_cluster_as_points_of_the_grassmannian(model):
    encoder = riemb.SentenceEncoder(model, rank=2)
    groups, _ = k_means(
        encoder.manifold,
        PrincipalAngles(),
        encoder(["a b", "b a b", "a", "k l", "l k k", "l k"]),
        2,
        0,
    )
    assert groups.tolist() in ([0] * 3 + [1] * 3, [1] * 3 + [0] * 3)


def test_averages_and_sif_by_hand(model):
    texts = ["a b zzz", "c c l", "d e f"]
    assert_close(riemb.SentenceEncoder(model, "average")(texts)[0, :, 0], model.vectors[:2].mean(0))
    weights = {word: 1e-3 / (1e-3 + (12 - at) / 78) for at, word in enumerate("abcdefghijkl")}
    known = [text.removesuffix(" zzz") for text in texts]
    means = np.stack(
        [[weights[w] for w in t.split()] @ stacked(model, t) / len(t.split()) for t in known]
    )
    common = np.linalg.svd(means)[2][0]
    encoder = riemb.SentenceEncoder(model, "sif")
    assert encoder(texts[:1]).any()
    assert np.allclose(
        encoder.fit(texts)(texts)[..., 0], means - np.outer(means @ common, common), atol=1e-7
    )


def test_cased_vectors_keep_their_case_and_fall_back_to_lower_case():
    model = riemb.Model.from_vectors(["Bush", "bush", "tree"], torch.eye(3))
    assert riemb.SentenceEncoder(model, "average")(["Bush, Tree"])[0, :, 0].tolist() == [
        0.5,
        0,
        0.5,
    ]
    with pytest.raises(ValueError, match="put it in a list"):
        riemb.SentenceEncoder(model, rank=2)("Bush")
