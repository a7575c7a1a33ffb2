"""`model=senses`, tagging and sense induction, on texts where "bank" is a metal or a beast."""

import csv
import random
from pathlib import Path

import pytest
import torch
from sklearn.metrics import adjusted_rand_score
from torch.testing import assert_close

import riemb
from riemb.recipes import senses
from riemb.sampling import sense_draws
from riemb.sampling.batches import Batch

# With so few words, margins near 0.5 leave it to the seed and to rounding which senses merge.
SETTINGS = {"model": "senses", "epochs": 30, "dim": 24, "relative_margin": 0.8}


@pytest.fixture(scope="module")
def corpus(topic_words):
    draw, labels = random.Random(0), ["metal", "beast", "fruit"] * 60
    words = {name: own + ["bank"] * (name != "fruit") for name, own in topic_words.items()}
    return [" ".join(draw.choices(words[name], k=30)) for name in labels], labels


@pytest.fixture(scope="module")
def model(train, corpus):
    return train(corpus[0], **SETTINGS)


def test_a_word_has_as_many_senses_as_it_has_meanings(model, topic_words, tmp_path):
    found = model.senses("bank", k=2)
    nearest = {name for s in found for name, own in topic_words.items() if s.neighbors[0][0] in own}
    assert (len(found), nearest) == (2, {"metal", "beast"})
    assert sum(sense.weight for sense in found) == pytest.approx(1)
    plain = [word for word in model.vocabulary if len(model.senses(word, k=0)) == 1]
    assert len(plain) > 0.75 * len(model.vocabulary)
    assert model.sense_in("bank", "iron <b>banks</b> tin") != model.sense_in("bank", "cat bank dog")
    riemb.export(model, tmp_path / "senses.txt", "senses")
    names = riemb.load(tmp_path / "senses.txt").vocabulary
    assert ["bank#2" in names, f"{plain[0]}#1" in names, f"{plain[0]}#2" in names] == [
        True,
        True,
        False,
    ]


def test_alike_columns_merge_and_light_ones_are_dropped():
    columns = torch.tensor([[[1, 0, 0], [0, 1, 0], [0.8, 0, 0.6]], torch.eye(3).tolist()])
    points = senses.merged(columns, torch.tensor([[0.2, 0.6, 0.2], [0.01, 0.33, 0.66]]))
    assert_close(points.square().sum(1), torch.tensor([[0.6, 0.4, 0], [2 / 3, 1 / 3, 0]]))
    assert_close(points[0, :, 1], torch.tensor([1.8, 0, 0.6]) * (0.4 / 3.6) ** 0.5)


def test_the_compiled_choice_is_the_torch_one():
    tokens, texts = torch.randint(9, (80,)), torch.arange(80) // 30
    given = Batch(tokens, texts, *[None] * 3), torch.arange(0, 80, 3), torch.randn(9, 3, 5)
    given += torch.randn(9, 5), torch.randn(5)
    assert_close(sense_draws._compiled_fits(*given), sense_draws._fits(*given), atol=1e-4, rtol=0)


@pytest.mark.parametrize("refit", [False, True])
def test_tags_name_the_position_and_agree_with_the_topics(model, corpus, refit, monkeypatch):
    monkeypatch.setattr("riemb.analysis.sense_tagging._BLOCK_TOKENS", 500)
    before = model.words.weight.clone()
    texts = [f"Unheard of, {text}" for text in corpus[0]]
    tags = model.tag(iter([*texts, ""]), refit=refit)
    assert (len(tags), tags[-1]) == (len(texts) + 1, [])
    found = []
    for text, label, own in zip(texts, corpus[1], tags, strict=False):
        uses = [tag for tag in own if tag.word == "bank"]
        places = [at for at, token in enumerate(model.tokenizer(text)) if token == "bank"]
        assert [tag.position for tag in uses] == places
        found += [(label, tag.sense) for tag in uses]
    assert adjusted_rand_score(*zip(*found, strict=True)) > (0.7 if refit else 0.95)
    assert torch.equal(model.words.weight, before)


@pytest.mark.parametrize("refit", ["false", "true"])
def test_the_command_writes_each_use_and_prints_the_shares_by_label(cli, model, corpus, refit):
    model.save("run")
    rows = (f"={at},{label},{text}\n" for at, (text, label) in enumerate(zip(*corpus, strict=True)))
    Path("letters.csv").write_text("id,label,text\n" + "".join(rows), "utf-8")
    command = [
        "tag",
        "checkpoint=run",
        "data.path=letters.csv",
        f"refit={refit}",
        "output=tags.csv",
    ]
    status, out, _ = cli(*command, "word=bank", "around=1")
    with Path("tags.csv").open(encoding="utf-8-sig", newline="") as file:
        first, *others = csv.DictReader(file)
    assert (status, 1 + len(others)) == (0, sum(text.split().count("bank") for text in corpus[0]))
    words = corpus[0][0].split()
    at = words.index("bank")
    assert [first[key] for key in ("id", "label", "position", "after")] == [
        "'=0",
        "metal",
        str(at),
        words[at + 1],
    ]
    assert [line.split()[0] for line in out.splitlines() if "%" in line] == [
        "beast",
        "metal",
        "(all)",
    ]
    assert "overwrite=true" in cli(*command)[2]
    assert cli(*command, "overwrite=true")[0] == 0
    Path("none.txt").write_text("cat dog\n")
    assert "no use of 'bank'" in cli("tag", "checkpoint=run", "data.path=none.txt", "word=bank")[2]


@pytest.mark.wide
def test_the_spectahedron_tags_too_but_does_not_refit(train, corpus):
    model = train(corpus[0], model="spectahedron")
    text = "iron zinc bank tin"
    (tag,) = [tag for tag in model.tag([text])[0] if tag.word == "bank"]
    assert (tag.position, tag.sense) == (2, model.sense_in("bank", text))
    with pytest.raises(ValueError, match="model=senses"):
        model.tag([text], refit=True)
    with pytest.raises(ValueError, match="no senses"):
        train(epochs=1).tag([text])


def test_sense_induction_keeps_the_fitted_methods_apart(train, corpus, tmp_path):
    (tmp_path / "corpus.txt").write_text("\n".join(corpus[0]), "utf-8")
    model = train(tmp_path / "corpus.txt", **SETTINGS)
    rows = [
        f"bank\t{label}\t{text.replace('bank', '<b> bank </b>', 1)}\n"
        for text, label in zip(*corpus, strict=True)
        if "bank" in text
    ]
    (path := tmp_path / "uses.tsv").write_text("word\tsense\tcontext\nqq\ta\tqq\n" + "".join(rows))
    scores = riemb.evaluate(model, "sense_induction", path=path, baselines=True)
    assert [name.removeprefix("uses/") for name in scores] == [
        *(
            "unseen/model",
            "unseen/k_means",
            "fitted/refit",
            "fitted/k_means",
            "fitted/induce_senses",
        )
    ]
    assert scores["uses/unseen/model"] == {"v_measure": 1, "ari": 1, "covered": 1, "total": 2}
    assert min(own["v_measure"] for own in scores.values()) > 0.5
    whole = path.read_text()
    path.write_text(whole.replace("\nbank\t", "\nBANK\t", 3))
    assert riemb.evaluate(model, "sense_induction", path=path, baselines=True) == scores
