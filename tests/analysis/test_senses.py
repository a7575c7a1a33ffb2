import pytest
import torch
from torch.testing import assert_close

import riemb


def mixture(**weights):
    """A factor whose senses are the axes x, y and z, hidden by a rotation of its columns."""
    roots = torch.tensor([weights.get(axis, 0.0) for axis in "xyz"]).sqrt()
    return torch.eye(5, 3) * roots @ torch.linalg.qr(torch.randn(3, 3)).Q


@pytest.fixture
def model(model_of):
    words = {
        "bank": mixture(x=0.7, y=0.25, z=0.05),
        "money": mixture(x=0.98, y=0.02),
        "river": mixture(y=0.6, z=0.4),
    }
    return model_of("spectahedron", words)


def test_senses_are_the_eigenvectors_with_their_nearest_senses(model):
    senses = model.senses("bank", k=1)
    assert [sense.weight for sense in senses] == pytest.approx([0.7, 0.25, 0.05], abs=1e-6)
    assert_close(torch.stack([sense.vector for sense in senses]).abs(), torch.eye(3, 5))
    assert [sense.neighbors for sense in senses] == [
        [(word, pytest.approx(1))] for word in ("money", "river", "river")
    ]


def test_a_sentence_picks_its_sense(model):
    assert model.sense_in("bank", "The bank has money") == 0
    # "river" has more of y than of z, but z is the rarer in the corpus, and so tells more.
    assert model.sense_in("bank", "On the river bank") == 2
    assert model.sense_in("bank", "no known word") == 0
    assert model.sense_in("bank", "bank " + "money " * 5 + "river " * 30 + "<b>bank</b>") == 2


def test_covariance_and_wasserstein_distance_by_hand(model):
    assert_close(model.covariance("river"), torch.tensor([0, 0.6, 0.4, 0, 0]).diag())
    expected = (0.98 + (0.02**0.5 - 0.6**0.5) ** 2 + 0.4) ** 0.5
    assert model.bures_wasserstein("money", "river").item() == pytest.approx(expected, abs=1e-5)


def test_the_command_prints_a_column_for_each_sense(cli, model):
    model.save("run")
    status, out, _ = cli("senses", "checkpoint=run", "word=bank", "k=1", "text=a river bank")
    assert status == 0
    assert out.splitlines() == [
        "sense 1 (0.70)  sense 2 (0.25)  sense 3 (0.05)",
        "money 1.00      river 1.00      river 1.00",
        "",
        "In this text, 'bank' has sense 3.",
    ]
    assert "near spellings: bank" in cli("senses", "checkpoint=run", "word=bnak")[2]


def test_context_changes_the_scws_score(model, tmp_path):
    rows = [
        ("money", "money", 9),
        ("river", "money", 1),
        ("river", "river", 8),
        ("money", "river", 2),
    ]
    path = tmp_path / "mine.txt"
    path.write_text(
        "".join(
            f'0\tbank\tn\t{word}\tn\t" {near} <b> bank </b>\t<b> {word} </b>\t{score}\t0\n'
            for word, near, score in rows
        )
    )
    scores = riemb.evaluate(model, "contextual_similarity", path=path)["mine"]
    assert scores["with_context"] > 0.7 > scores["without_context"]


def test_other_models_have_no_senses(model_of):
    with pytest.raises(ValueError, match="use model=spectahedron"):
        model_of("sphere", {"a": [1, 0]}).senses("a")
