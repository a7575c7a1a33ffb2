import pickle
import shutil
from pathlib import Path

import pytest
from tiny_transformer import save_tiny_transformer

import riemb
from riemb.encoders.base import TextEncoder
from riemb.ranking import scores as ranking
from riemb.search import encoding

TEXTS = ["the cat of the fox", "gold iron zinc", "", "apple pear " * 300 + "\n\nhorse goat " * 40]


@pytest.fixture
def index(encoder):
    fields = [{"odd": at % 2} for at in range(4)]
    return riemb.index(encoder, TEXTS, ids="abcd".replace("", " ").split(), fields=fields)


@pytest.fixture
def encoded(monkeypatch):
    """The passages that go through the transformer."""
    seen = []

    def encode(self, texts, query=False, real=riemb.Encoder.encode):
        seen.extend(() if query else texts)
        return real(self, texts, query=query)

    monkeypatch.setattr(riemb.Encoder, "encode", encode)
    return seen


@pytest.mark.parametrize("method", ["hybrid", "words"])
def test_it_finds_and_filters_and_passes_over_an_empty_text(index, method):
    assert [index.search(text, 1, method)[0][0] for text in ("fox", "iron", "goat")] == [0, 1, 3]
    assert [row for row, _ in index.search("iron", 9, method, {"odd": 0})] == [0]
    assert index.search_many([""], 3, method) == [[]]
    assert "goat" in index.passages("goat", 1)[0].text


def test_changes_saving_and_pickling(index, tmp_path, encoded):
    index.save(tmp_path)
    index.update(["copper brass"], ["a"])
    index.remove(["b"])
    index.add([["wolf", "bear"]], ["e"])
    index.save()
    assert encoded == ["copper brass", "wolf bear"]
    for other in riemb.load(tmp_path), pickle.loads(pickle.dumps(index)), index.copy():
        assert other.search("wolf") == index.search("wolf")
        assert [other.passages(word, 1)[0].id for word in ("wolf", "brass")] == ["e", "a"]


def test_a_small_index_that_has_doubled_is_as_one_made_afresh(encoder, topics):
    grown = riemb.index(riemb.index(encoder, topics[0][:2]), topics[0][2:], add=True)
    assert grown.search("cat fig", 90) == riemb.index(encoder, topics[0]).search("cat fig", 90)


def test_candidates_give_the_best_of_all_passages(encoder, topics, monkeypatch):
    index = riemb.index(encoder, topics[0])
    wanted = dict(index.search("cat dog", 3))
    monkeypatch.setattr(ranking, "_FEW", 0)
    hybrid = ranking.TOKEN_METHODS["hybrid"]
    fewer = hybrid._replace(candidates=hybrid.candidates._replace(number=30))
    monkeypatch.setitem(ranking.TOKEN_METHODS, "hybrid", fewer)
    assert dict(index.search("cat dog", 3)) == pytest.approx(wanted)


def test_what_needs_word_vectors_is_refused(index, encoder, train):
    for call, words in [
        (index.to_model, "no word vectors"),
        (lambda: riemb.index(index, ["cat"]), "no word vectors"),
        (lambda: index.search("cat", method="fit"), "hybrid or words"),
        (lambda: riemb.index(encoder, ["cat"], epochs=3), "epochs applies to word vectors"),
        (lambda: riemb.index(encoder, ["cat"], dim=999), "encoder's width"),
        (lambda: riemb.index(train(), ["cat"], encoder=encoder), "either"),
    ]:
        with pytest.raises(ValueError, match=words):
            call()


def test_an_interrupted_command_goes_on_where_it_stopped(
    cli, transformer, topics_file, encoded, monkeypatch
):
    monkeypatch.setattr(encoding, "_SAMPLED_PASSAGES", 10)
    monkeypatch.setattr(TextEncoder, "block_texts", 20)
    command = "index", f"data.path={topics_file}", f"encoder={transformer}"

    def stop_late(database, slots, *codes, real=encoding.postings.write_codes):
        if slots[0] >= 40:
            raise KeyboardInterrupt
        real(database, slots, *codes)

    with monkeypatch.context() as patch:
        patch.setattr(encoding.postings, "write_codes", stop_late)
        assert cli(*command, "output=stopped")[0] != 0
    assert 60 <= len(encoded) < 70
    assert b"apple" not in b"".join(path.read_bytes() for path in Path("stopped").iterdir())
    assert cli(*command, "output=stopped")[0] == 0
    assert len(encoded) == 90
    assert sorted(path.name for path in Path("stopped").iterdir()) == [
        "README.md",
        "riemb-index.sqlite",
    ]
    cli(*command, "output=whole")
    assert riemb.load("stopped").search("cat", 90) == riemb.load("whole").search("cat", 90)


def test_a_moved_encoder_is_named_again_and_other_weights_are_refused(cli, topics_file):
    make = "index", f"data.path={topics_file}", "output=index"
    search = "search", "checkpoint=index", "text=cat"
    save_tiny_transformer("first"), save_tiny_transformer("other", seed=1)
    assert cli(*make, "encoder=first", "query_prompt=query: ")[0] == 0
    assert "0 added" in cli(*make, "encoder=first", "query_prompt=query: ", "sync=true")[1]
    assert "another query_prompt" in cli(*make, "query_prompt=cat", "sync=true")[2]
    wanted = cli(*search)[1]
    shutil.move("first", "moved")
    assert "encoder=FOLDER" in cli(*search)[2]
    assert "other weights" in cli(*search, "encoder=other")[2]
    assert "other weights" in cli(*make, "encoder=other", "sync=true")[2]
    assert cli(*search, "encoder=moved")[1] == cli(*search)[1] == wanted
    assert cli("index", "output=index", "renew=true")[0] == 0
    assert cli(*search)[1] == wanted
    assert cli("index", "output=index", "renew=true", "encoder=other")[0] == 0
    assert riemb.load("index").encoder.name == "other"


def test_its_baselines_have_the_encoder_s_own_vector(index, tmp_path):
    (queries := tmp_path / "queries").write_text("iron\n")
    (judgments := tmp_path / "qrels").write_text("1 0 b 1\n")
    found = riemb.evaluate(index, "retrieval", queries=queries, judgments=judgments, baselines=True)
    assert found["qrels/vector"]["mrr"] == found["qrels/bm25_and_vector"]["mrr"] == 1
