"""Folders, JSON, Parquet, and tokenizers of the user's own."""

import json
import unicodedata
from pathlib import Path

import pyarrow
import pytest
from pyarrow import parquet

import riemb
from riemb.text import Tokenizer
from riemb.text.cache import load_corpus
from riemb.text.documents import FileOptions, file_source
from riemb.text.given import memory_source

ROWS = [
    {"id": "007", "label": "a", "text": 'café, "null" NA\u2028nan'},
    {"id": "1e3", "label": "b", "text": ""},
    {"id": "x y", "label": None, "text": "café nan"},
]


def corpus_of(path, **options):
    return load_corpus(file_source(path, FileOptions(**options)), Tokenizer(), 1)


def lines(rows, **options):
    return "".join(json.dumps(row, **options) + "\n" for row in rows)


JSON = {
    "a.jsonl": lines(ROWS).encode(),
    "raw.jsonl": lines(ROWS, ensure_ascii=False).replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "decomposed.ndjson": unicodedata.normalize("NFD", lines(ROWS, ensure_ascii=False)).encode(
        "utf-16"
    ),
    "array.json": json.dumps(ROWS, indent=2).encode(),
    "unnamed.txt": lines(ROWS)
    .replace('"text"', '" Text"')
    .replace('"1e3"', "1e3")
    .replace('""', "null")
    .encode(),
}


@pytest.mark.parametrize("name", [*JSON, "a.parquet"])
def test_records_give_the_same_corpus_as_a_list(tmp_path, name):
    if name in JSON:
        (tmp_path / name).write_bytes(JSON[name])
    else:
        parquet.write_table(
            pyarrow.Table.from_pylist([row | {"other": 1.5} for row in ROWS]), tmp_path / name
        )
    texts, labels, ids = ([row[key] for row in ROWS] for key in ("text", "label", "id"))
    expected = load_corpus(memory_source(iter(texts), labels, ids=ids), Tokenizer(), 1)
    assert corpus_of(tmp_path / name).fingerprint == expected.fingerprint
    assert expected.annotations.ids == ["007", "1e3", "x y"]


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.jsonl", '{"text": "a"}\n{"text": "b\n', {}, "line 2: not valid JSON"),
        (
            "a.jsonl",
            '{"body": "a", "n": 1}\n',
            {},
            r"line 1: there is no field 'text', only 'body', 'n'",
        ),
        ("a.jsonl", '{"text": {"a": 1}}\n', {}, "line 1: the text must be a string"),
        ("a.jsonl", '{"text": "a"}\n', {"label_column": "topic"}, "no field 'topic'"),
        ("a.parquet", "PAR1 but no more", {}, "damaged or not Parquet"),
    ],
)
def test_bad_records_get_their_cause(tmp_path, name, content, options, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(ValueError, match=message):
        corpus_of(tmp_path / name, **options)


@pytest.mark.parametrize("top", ["", "train/"])
def test_in_a_folder_each_file_is_a_document_and_its_subfolder_the_label(tmp_path, top):
    files = {
        "pos/b.txt": "good\nfilm",
        "neg/deep/a": "bad",
        "pos/empty.txt": "",
        "pos/.DS_Store": "\0",
    }
    for name, text in files.items():
        (path := tmp_path / f"{top}{name}").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    corpus = corpus_of(tmp_path)
    assert corpus.annotations.ids == [
        top + name for name in ("neg/deep/a", "pos/b.txt", "pos/empty.txt")
    ]
    assert corpus.annotations.labels == ["neg", "pos", "pos"]
    assert corpus.annotations.splits == (["train"] * 3 if top else None)
    assert corpus.lengths.tolist() == [1, 2, 0]
    (tmp_path / f"{top}pos/b.txt").write_bytes(b"ok\ncaf\xe9")
    with pytest.raises(ValueError, match=r"b\.txt, line 2: the byte 0xe9"):
        corpus_of(tmp_path)


@pytest.mark.parametrize("processes", [1, 2])
def test_pieces_blocks_and_processes_do_not_change_the_corpus(monkeypatch, processes):
    texts = ["", "Some longer words, e\u0301 and ΟΔΟΣ of a line " * 9, "", "", "of a", "x"] * 2
    whole = load_corpus(memory_source(texts), Tokenizer(), 1)
    monkeypatch.setattr("riemb.text.tokenizer._PIECE_CHARACTERS", 7)
    monkeypatch.setattr("riemb.text.numbering._BLOCK_CHARACTERS", 40)
    assert len(list(Tokenizer().pieces(texts[1]))) > 10
    assert (
        load_corpus(memory_source(texts), Tokenizer(), 1, (), processes).fingerprint
        == whole.fingerprint
    )
    assert whole.lengths.tolist() == [0, 81, 0, 0, 2, 1] * 2


@pytest.mark.parametrize(
    ("text", "is_cut"),
    [
        ("今天天气很好我们去公园散步。", True),
        ("ภาษาไทยไม่มีช่องว่างระหว่างคำ", True),
        ("今天 天气 很 好", False),
        ("Donaudampfschifffahrtsgesellschaft", False),
    ],
)
def test_text_without_spaces_is_cut_into_characters_and_their_pairs(text, is_cut):
    corpus = load_corpus(memory_source([text]), Tokenizer(), 1, may_choose=True)
    pairs = {text[at : at + 2] for at in range(len(text.rstrip("。")) - 1)}
    grams = pairs | set(text.rstrip("。"))
    assert set(corpus.vocabulary.words) == (grams if is_cut else set(text.lower().split()))


def test_an_endless_word_is_refused():
    with pytest.raises(ValueError, match="a word of 200,000 characters"):
        load_corpus(memory_source(["x" * 200_000]), Tokenizer(), 1)


def test_a_users_tokenizer_is_named_in_the_run_but_never_imported_from_it(cli, train):
    texts = ["今天天气很好", "我们去公园"] * 10
    assert len(train(texts, tokenizer=list, output="run").vocabulary) == 10
    assert riemb.load("run").neighbors("天", 1)
    with pytest.raises(ValueError, match=r"split by builtins\.list; give that function again"):
        riemb.load("run").embed(["今天"])
    assert riemb.load("run", tokenizer=list).embed(["今天"]).any()

    Path("texts.txt").write_text("\n".join(texts), "utf-8")
    assert (
        cli(
            "train",
            "data.path=texts.txt",
            "data.tokenizer=builtins.list",
            "model.dim=16",
            "train.epochs=1",
            "output=cli",
        )[0]
        == 0
    )
    assert cli("neighbors", "checkpoint=cli", "text=公园", "tokenizer=builtins.list")[0] == 0
    assert "cannot import data.tokenizer" in cli("train", "data.tokenizer=no.such")[2]
    with pytest.raises(ValueError, match="must give strings"):
        train(texts, tokenizer=len)
