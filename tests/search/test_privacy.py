"""What is said to hold no text must not give the texts away."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import riemb

SECRETS = ["patient quill tested positive card 4111", "doctor marsh wrote against advice"]
SMALL = {"dim": 8, "epochs": 1, "threads": 1, "progress": False}


def backwards(text):
    return " ".join(reversed(text.split()))


def tables(folder):
    """All that an index keeps of its words, in the order in which it lies there."""
    with closing(sqlite3.connect(Path(folder, "riemb-index.sqlite"))) as database:
        statements = [
            "* FROM terms",
            "bag FROM passages",
            "* FROM postings",
            "word FROM words ORDER BY rowid",
        ]
        return [database.execute(f"SELECT {statement}").fetchall() for statement in statements]


@pytest.mark.parametrize("over_encoder", [False, True])
def test_an_index_without_text_is_the_same_whatever_the_order_of_the_words(
    tmp_path, over_encoder, request
):
    options = {"encoder": request.getfixturevalue("encoder")} if over_encoder else SMALL
    for name, (first, added) in {"a": SECRETS, "b": map(backwards, SECRETS)}.items():
        index = riemb.index(None, [first, "cat dog"], store_text=False, **options)
        index.save(tmp_path / name)
        index.add([added])
        index.save()
    assert tables(tmp_path / "a") == tables(tmp_path / "b")


def test_terms_whose_hashes_collide_stay_apart(words):
    index = riemb.index(words, ["cat plumless"])  # these two words have the same CRC-32
    index.add(["cat buckeroo"])
    found = index.search_many(["plumless", "buckeroo"])
    assert [[row for row, _ in hits] for hits in found] == [[0], [1]]


def test_a_classifier_keeps_no_word_in_the_order_of_a_text_and_no_pair_of_a_copied_one(
    words, tmp_path
):
    texts = [f"cat {SECRETS[0]}"] * 3 + ["dog", "iron", "tin"]
    riemb.Classifier(words).fit(texts, list("aaaabb")).save(tmp_path)
    kept = json.loads((tmp_path / "head.json").read_text())["words"]
    assert kept == sorted({*" ".join(texts).split()})
    assert len(riemb.load(tmp_path).head_.tensors["pairs"]) == 0


def test_keywords_over_an_encoder_do_not_spell_out_a_text(encoder):
    found = riemb.cluster(["zinc tin iron gold", "wolf fox dog cat"], 2, encoder, progress=False)
    assert sorted(found.keywords) == [
        ["cat", "dog", "fox", "wolf"],
        ["gold", "iron", "tin", "zinc"],
    ]


def test_the_name_of_a_field_goes_with_its_last_document(words, tmp_path):
    fields = [{"team": "a"}, {"team": "a", "hiv_status": "x"}]
    (index := riemb.index(words, ["cat", "dog"], ids=["a", "b"], fields=fields)).save(tmp_path)
    index.remove(["b"])
    index.save()
    assert b"hiv_status" not in (tmp_path / "riemb-index.sqlite").read_bytes()


@pytest.mark.parametrize("command", ["classify", "cluster k=3"])
def test_the_folder_to_share_predicts_alike_and_holds_no_row(cli, words, topics, command):
    words.save("words")
    rows = (
        f"{t},{c * (n % 2)},user{n}@example.com\n"
        for n, (t, c) in enumerate(zip(*topics, strict=True))
    )
    Path("a.csv").write_text("text,label,email\n" + "".join(rows))
    cli(*command.split(), "checkpoint=words", "data.path=a.csv", "output=run", "map=false")
    assert "all their other columns" in Path("run/README.md").read_text()
    assert cli("export", "checkpoint=run", "output=shared")[0] == 0
    shared = b"".join(path.read_bytes() for path in Path("shared").iterdir())
    assert b"example.com" not in shared
    assert topics[0][0].encode() not in shared
    for folder in "run", "shared":
        cli("predict", f"checkpoint={folder}", "data.path=a.csv", f"output={folder}.csv")
    assert Path("shared.csv").read_text() == Path("run.csv").read_text()
