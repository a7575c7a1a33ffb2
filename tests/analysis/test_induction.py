import os
import random
import runpy
from pathlib import Path

import pytest
import torch

import riemb

MONEY, RIVER = ["cash", "loan", "debt", "rate"], ["fish", "boat", "reed", "mud"]


@pytest.fixture
def vectors(tmp_path):
    values = torch.eye(12)[[0] * 4 + [1] * 4 + [2]] + 0.2 * torch.randn(9, 12)
    model = riemb.Model.from_vectors([*MONEY, *RIVER, "the"], values)
    riemb.export(model, tmp_path / "vectors.txt")
    return model


@pytest.mark.parametrize("word", ["bank", "by", "bank of"])
def test_k_grassmeans_separates_contexts_of_any_word(cli, vectors, word):
    draw = random.Random(0)
    texts = [
        " ".join([*draw.sample(side, 2), "the", word, *draw.sample(side, 2)])
        for side in [MONEY] * 12 + [RIVER] * 8
    ]
    money, river = riemb.induce_senses(vectors, word, [*texts, "no use here", f"the {word}"])
    assert (money.share, money.texts, river.texts) == (0.6, list(range(12)), list(range(12, 20)))
    assert {name for name, _ in river.neighbors[:4]} == set(RIVER)
    assert f"the [{word}] " in river.examples[0]

    Path("texts.txt").write_text("\n".join(texts))
    out = cli(
        "induce", "checkpoint=vectors.txt", "data.path=texts.txt", f"word={word}", "examples=1"
    )[1]
    assert [line[:21] for line in out.splitlines()[::2]] == [
        "sense 1 (60% of uses)",
        "sense 2 (40% of uses)",
    ]
    assert (
        "has 0 uses"
        in cli("induce", "checkpoint=vectors.txt", "data.path=texts.txt", "word=absent")[2]
    )


def test_literalness_by_hand(cli):
    words = {
        "gold": [1, 0, 0, 0],
        "mine": [0, 0, 0, 1],
        "ore": [3, 0, 0, 0],
        "facts": [0, 2, 0, 0],
        "the": [0, 0, 9, 0],
    }
    model = riemb.Model.from_vectors(words, list(words.values()))
    # "ore" alone holds 9 of the 13 units of energy.
    assert riemb.literalness(model, "gold mine", "The gold mine: ore, facts.") == pytest.approx(
        0.5**0.5
    )
    assert riemb.literalness(model, "gold mine", "the gold mine of facts") == 0
    assert riemb.literalness(model, "gold mine", "the gold mine ore", stop_words=[]) == 0
    model.save("run")
    assert (
        cli("literalness", "checkpoint=run", "phrase=gold", "text=gold, ore = 1")[1] == "1.0000\n"
    )
    assert (
        "no known content word"
        in cli("literalness", "checkpoint=run", "phrase=gold", "text=the gold")[2]
    )
    assert (
        "near spellings: gold"
        in cli("literalness", "checkpoint=run", "phrase=golds", "text=ore")[2]
    )


@pytest.mark.real_data
def test_senses_and_idioms_on_glove():
    talk = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "talk.py"))
    model = riemb.all_but_the_top(
        riemb.load(Path(os.environ["RIEMB_DATA"], "glove.6B.50d.top50k.txt.xz"))
    )
    assert talk["sense_induction"](model) >= 0.30
    assert talk["idioms_in_order"](model) >= 0.88
