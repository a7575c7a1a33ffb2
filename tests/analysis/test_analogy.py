import numpy as np
import pytest
import torch
from gensim.models import KeyedVectors
from scipy.linalg import expm, logm

from riemb.geometry import Rotation


@pytest.mark.parametrize("manifold", ["sphere", "euclidean", "spd", "long_matrix"])
def test_vector_offset_agrees_with_gensim(model_of, manifold):
    points = torch.randn(40, 10, 3 if manifold == "long_matrix" else 1)
    model = model_of(manifold, {f"w{row}": point for row, point in enumerate(points)})
    peer = KeyedVectors(10)
    peer.add_vectors(model.vocabulary.words, points.mean(-1).numpy())
    words, scores = zip(*peer.most_similar(["w2", "w3"], ["w1"], topn=5), strict=True)
    assert model.analogy("w1", "w2", "w3", k=5) == [
        (word, pytest.approx(score, abs=1e-5)) for word, score in zip(words, scores, strict=True)
    ]


def test_rotations_are_multiplied_in_order(model_of):
    group, logs = Rotation(3), torch.eye(3).double()[..., None]
    a, b, c = (expm(matrix) for matrix in group.algebra(logs).numpy())
    answers = {"right": b @ a.T @ c, "reversed": c @ a.T @ b}
    words = dict(zip("abc", logs, strict=True)) | {"offset": logs[1] - logs[0] + logs[2]}
    for name, element in answers.items():
        words[name] = 2**0.5 * logm(element).real[np.triu_indices(3, 1)][:, None]
    model = model_of("rotation", words)
    assert model.analogy("a", "b", "c") == [("right", pytest.approx(1, abs=1e-5))]
    assert len(model.analogy("a", "b", "c", k=99)) == 3
    assert model.element("a").numpy() == pytest.approx(a, abs=1e-6)


@pytest.mark.parametrize("manifold", ["grassmann", "spectahedron"])
def test_unsigned_points_are_refused_with_a_model_that_works(model_of, manifold):
    model = model_of(manifold, dict(zip("abcd", torch.eye(4), strict=True)))
    for ask in lambda: model.analogy("a", "b", "c"), lambda: model.with_vectors("sum"):
        with pytest.raises(ValueError, match=r"no signed vector.*model=jose"):
            ask()


def test_the_centred_sum_by_hand(model_of):
    model = model_of("sphere", {"a": [1, 0], "b": [0, 1]}, {"a": [1, 0], "b": [0, -1]})
    assert model.with_vectors("sum").words.weight.tolist() == [[1, 0], [-1, 0]]
    assert model.with_vectors("contexts").words.weight.tolist() == [[1, 0], [0, -1]]
    assert model.words.weight.tolist() == [[1, 0], [0, 1]]
