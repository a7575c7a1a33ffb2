import geoopt
import pytest
import torch

import riemb
from riemb.geometry import DistanceSimilarity, Geometry, GeooptManifold


@pytest.mark.parametrize(("name", "rank"), [("sphere", 1), ("grassmann", 2), ("spectahedron", 3)])
def test_a_turned_model_is_turned_back(name, rank):
    manifold = Geometry.named(name, 6, rank).words
    flat = manifold.projx(torch.randn(40, 6 * rank))
    points, words = flat.view(40, rank, 6).mT, [f"w{n}" for n in range(40)]
    turn, basis = (torch.linalg.qr(torch.randn(size, size))[0] for size in (6, rank))
    turned = turn @ points @ (basis if rank > 1 else torch.eye(1))
    reference = riemb.Model.from_points(words[5:], points[5:], name)
    model = riemb.Model.from_points(words[::-1], turned.flip(0), name)
    aligned = riemb.align(model, reference)
    assert aligned.similarity(aligned.words.points.flip(0), points).min() > 0.999
    assert torch.equal(model.words.points, turned.flip(0))


def test_models_that_cannot_be_aligned_are_refused():
    a, b, wide = (
        riemb.Model.from_vectors([word], torch.ones(1, d))
        for word, d in [("a", 2), ("b", 2), ("a", 3)]
    )
    with pytest.raises(ValueError, match="no word in common"):
        riemb.align(a, b)
    with pytest.raises(ValueError, match="d = 3"):
        riemb.align(a, wide)


def test_points_off_their_manifold_are_refused():
    with pytest.raises(ValueError, match=r"1 points are not on the sphere.*'b'"):
        riemb.Model.from_points(["a", "b"], [[[1.0], [0.0]], [[1.0], [1.0]]], "sphere")


@pytest.mark.parametrize("base", [geoopt.Lorentz, geoopt.PoincareBall])
def test_a_users_manifold_is_turned_only_if_that_is_an_isometry(base):
    class Distance(DistanceSimilarity):
        name = "distance"

        def distance(self, a, b):
            return base().dist(a[..., 0], b[..., 0])

    class Own(GeooptManifold):
        name, similarities = "own", (Distance,)

        def base(self):
            return base()

    words = [f"w{number}" for number in range(20)]
    first, second = (
        riemb.Model.from_points(words, base().projx(torch.randn(20, 4) / 5)[..., None], Own)
        for _ in range(2)
    )
    if base is geoopt.Lorentz:
        with pytest.raises(ValueError, match="would move them off it"):
            riemb.align(first, second)
    else:
        wanted = float(first.distance("w0", "w1"))
        assert riemb.align(first, second).distance("w0", "w1") == pytest.approx(wanted, abs=1e-4)
