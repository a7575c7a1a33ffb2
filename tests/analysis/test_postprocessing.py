import os
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.decomposition import PCA
from sklearn.utils.estimator_checks import check_estimator

import riemb
from riemb.estimators import AllButTheTop


def test_all_but_the_top_removes_scikit_learns_components_of_the_centred_vectors():
    vectors = np.random.default_rng(0).normal(3, np.linspace(1, 4, 160), (400, 160))
    pca = PCA(2, svd_solver="full").fit(vectors)
    expected = vectors - pca.inverse_transform(pca.transform(vectors))
    assert np.allclose(riemb.all_but_the_top(vectors), expected)
    assert np.allclose(AllButTheTop().fit(vectors).transform(vectors[:5]), expected[:5])
    assert np.allclose(riemb.all_but_the_top(torch.tensor(vectors), 0), vectors - vectors.mean(0))
    with pytest.raises(ValueError, match="between 0 and 159"):
        riemb.all_but_the_top(vectors, 160)


def test_the_transformer_obeys_scikit_learns_rules():
    assert check_estimator(AllButTheTop(), on_skip=None)


def test_isotropy_by_hand_even_where_the_exponentials_overflow():
    vectors = np.array([[2.0, 0], [0, 1], [0, -1]])
    scores = riemb.isotropy(vectors)
    assert scores["isotropy"] == pytest.approx((np.exp(-2) + 2) / (np.exp(2) + 2))
    assert (scores["mean_norm"], scores["norm_of_mean"]) == pytest.approx((4 / 3, 2 / 3))
    assert riemb.isotropy(np.array([[900.0, 0], [-900, 0], [0, 899], [0, -899]]))[
        "isotropy"
    ] == pytest.approx(1 / np.e)


def test_postprocess_writes_a_model_that_the_other_commands_open(cli, train):
    train(output="run")
    status, out, _ = cli("postprocess", "checkpoint=run", "components=2", "output=flat")
    before, after = (float(line.split()[3]) for line in out.splitlines()[1:3])
    assert (status, before > 0.01, after) == (0, True, 0)
    assert len(cli("neighbors", "checkpoint=flat", "word=Iron", "k=3")[1].splitlines()) == 3
    assert cli("analogy", "checkpoint=flat", "a=cat", "b=dog", "c=fig")[0] == 0
    assert cli("evaluate", "checkpoint=flat", "task=isotropy")[0] == 0
    assert Path("flat-isotropy.png").read_bytes().startswith(b"\x89PNG")
    assert "already holds a run" in cli("postprocess", "checkpoint=run", "output=flat")[2]
    train(model="grassmann", output="unsigned")
    assert "use model=jose" in cli("postprocess", "checkpoint=unsigned", "output=x")[2]


@pytest.mark.real_data
def test_the_reference_values_on_glove():
    glove = riemb.load(Path(os.environ["RIEMB_DATA"], "glove.6B.50d.top50k.txt.xz"))
    expected = {
        None: [0.248, 0.525, 0.659, 0.265, 0.497],
        0: [0.483, 0.545, 0.677, 0.279, 0.501],
        1: [0.580, 0.595, 0.694, 0.271, 0.493],
        2: [0.580, 0.614, 0.697, 0.254, 0.482],
    }
    for components, values in expected.items():
        model = glove if components is None else riemb.all_but_the_top(glove, components)
        pairs = riemb.evaluate(model, "word_similarity")
        found = [
            riemb.isotropy(model)["isotropy"],
            *(pairs[n]["spearman"] for n in ("wordsim353", "men", "simlex999")),
        ]
        found.append(riemb.evaluate(model, "analogy")["google"]["accuracy"])
        assert found == pytest.approx(values, abs=0.005)
    for encoder, value in {"average": 0.386, "subspace": 0.590}.items():
        scores = riemb.evaluate(glove, "sts", encoder=encoder)
        assert scores["sts_benchmark/test"]["pearson"] == pytest.approx(value, abs=0.005)
        assert len(scores) == 2 + 24 + 1
