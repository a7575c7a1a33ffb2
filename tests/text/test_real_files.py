"""Kinds of file that people have. Each has a file in `fixtures/inputs`, and a second case."""

import gzip
import json
import logging
import lzma
import tarfile
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from xopen import xopen

import riemb
from riemb.text import Tokenizer
from riemb.text.documents import FileOptions, file_source

INPUTS = Path(__file__).parents[1] / "fixtures" / "inputs"


@pytest.fixture
def read(tmp_path, caplog):
    """Reads a fixture by its name, or the given content under that name."""
    caplog.set_level(logging.INFO, "riemb")

    def run(name, content=None, **options):
        if content is not None:
            for file, text in content.items() if isinstance(content, dict) else [("", content)]:
                (path := tmp_path / name / file).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(text if isinstance(text, bytes) else text.encode())
        path = (INPUTS if content is None and not (tmp_path / name).exists() else tmp_path) / name
        return list(file_source(path, FileOptions(**options)).read())

    return run


def tokens(documents):
    return [token for document in documents for token in Tokenizer()(document.text)]


def labels(documents):
    return Counter(str(document.label) for document in documents)


def test_a_cell_that_equals_a_columns_name_is_no_header(read):
    with pytest.raises(ValueError, match=r"no column 'text'.*'id', 'kind', 'body'"):
        read("chat.csv")
    assert len(read("chat.csv", text_column="body")) == 40
    with pytest.raises(ValueError, match="'type', 'message'"):
        read("once.tsv", "type\tmessage\ntext\thello\nimage\tcat\n")
    assert [d.text for d in read("own.csv", "text,label\ntext,label\nb,c\n")] == ["text", "b"]


def test_separators_inside_quotes(read):
    assert [d.text for d in read("one_column.csv")][1] == "we need pictures, text, and video"
    assert [len(read(name)) for name in ("one_column.csv", "quoted_header.csv")] == [3, 2]
    content = '"Name; first";"two\nlines";text\na;b;"c;d"\n'
    assert [d.text for d in read("a.csv", content)] == ["c;d"]


def test_columns_go_by_number_with_a_header_or_without(read, caplog):
    documents = read("headerless.csv", text_column="3", label_column="1")
    assert (len(documents), documents[0][:2]) == (
        30,
        ("dough brake flour a bike crust loaf gear", "3"),
    )
    assert "commas, with no header, from line 1; columns: text 3, label 1" in caplog.text
    assert [d.text for d in read("a.csv", "Class,Body\n1,a b\n2,c d\n", text_column="2")] == [
        "a b",
        "c d",
    ]
    assert [d.text for d in read("frame.csv", ",0,1\n0,x,a b\n", text_column="1")] == ["a b"]
    doubtful = "fruit,red apple\nmetal,grey tin\n"
    with pytest.raises(ValueError, match=r"data\.header=true or data\.header=false"):
        read("b.csv", doubtful, text_column="2")
    assert [len(read("b.csv", text_column="2", header=h)) for h in ("true", "false")] == [1, 2]
    with pytest.raises(ValueError, match=r"choose with data\.separator"):
        read("c.csv", "1,a;b\n2,c;d\n", text_column="2")
    assert read("c.csv", text_column="2", separator=";", header="false")[0].text == "b"


def test_a_header_below_notes_of_the_tables_width_is_found_or_named(read):
    assert len(read("a.csv", "Exported by me, 2024\ntext,stars\na b,5\n")) == 1
    content = "Owner,Ann\ntext,stars\na b,5\n"
    with pytest.raises(ValueError, match=r"data\.header=N"):
        read("b.csv", content)
    assert len(read("b.csv", header="2")) == 1


def test_a_table_without_header_or_suffix_is_refused_with_the_keys_that_read_it(read):
    with pytest.raises(ValueError, match=r"data\.label_column=1 data\.text_column=2"):
        read("label_tab_text")
    documents = read("label_tab_text", label_column="1", text_column="2")
    assert (len(tokens(documents)), len(labels(documents))) == (320, 2)
    assert len(read("prose.txt", "Well, yes.\nNo.\nOne, two, three.\n" * 5)) == 15
    with pytest.raises(ValueError, match="may be a table of 2 columns"):
        read("scores", "".join(f"{n % 2}|some words here\n" for n in range(9)))


def test_fasttexts_labels_may_stand_anywhere_in_the_line(read):
    documents = read("fasttext_labels.txt")
    assert (len(tokens(documents)), len(labels(documents))) == (320, 2)
    documents = read("train.tsv", "a b\t__label__x\nc __label__x d __label__y\n")
    assert (tokens(documents), [d.label for d in documents]) == (list("abcd"), ["x", ["x", "y"]])


def test_a_table_or_json_under_another_name(read):
    assert set(labels(read("csv_saved_as.txt"))) == {"c0", "c1", "c2", "c3"}
    assert [d.label for d in read("json_array.txt")] == ["space", "pc"]
    rows = [{"text": "a, b", "label": "x"}]
    for name, content in {
        "export.dat": 'Text;Label\n"a, b";x\n',
        "array": json.dumps(rows, indent=2),
        "lines.csv": json.dumps(rows[0]),
        "table.json": "label\ttext\nx\ta, b\n",
    }.items():
        assert [d[:2] for d in read(name, content)] == [("a, b", "x")], name
    assert len(read("prose", "[Chorus]\n{sic} text, more\n")) == 2


def test_a_folder_of_shards_in_any_format_and_compression(read, tmp_path):
    documents = read("shards")
    assert (len(documents), tokens(documents)[0], documents[-1].id) == (20, "café", "19")
    shards = {
        "README.md": "Not a document",
        "test-00000-of-00001.csv.gz": gzip.compress(b"text,label\nb,y\n"),
        "train/0.jsonl.xz": lzma.compress(b'{"text": "c", "label": "x"}'),
        "train/1.txt": "d\ne\n",
    }
    read("set", shards)
    pd.DataFrame({"text": ["f"]}).to_parquet(tmp_path / "set/train/2.parquet")
    with xopen(tmp_path / "set/train/3.zst", "wb", threads=0) as file:
        file.write(b"__label__z g\n")
    documents = read("set")
    assert tokens(documents) == list("bcdefg")
    assert [d.split for d in documents] == ["test"] + ["train"] * 5
    assert [len(read("plain", {"a": "x\ny", "b": "z"}, format=f)) for f in ("auto", "lines")] == [
        2,
        3,
    ]
    with pytest.raises(ValueError, match=r"data\.format=files.*data\.format=shards"):
        read("mixed", {"a": "x", "b": "y", "c.csv": "text\nz\n"})
    assert len(read("indexed", {"a": "x", "index.csv": "file,size\na,1\n"})) == 2


def test_wikiextractors_tags_are_no_words(read):
    documents = read("wiki_doc_tags")
    assert [d.id for d in documents] == list("0123456789")
    assert not {"doc", "url", "https"} & set(tokens(documents))
    assert tokens(read("AA", {"wiki_00": '<doc id="7" title="R">\nR &amp; B\n</doc>\n'})) == [
        "r",
        "b",
    ]
    with pytest.raises(ValueError, match="line 1: this <doc> is never closed"):
        read("cut", '<doc id="7">\nR\n')


def test_folders_of_splits_and_classes(read):
    documents = read("extra_top")
    assert set(labels(documents)) == {"pos", "neg", "None"}
    assert {d.label for d in documents if d.id.startswith("unsup")} == {None}
    files = dict.fromkeys(["news-test/a/1", "news-train/a/1", "news-train/unsup/1"], "x")
    assert [d[1:3] for d in read("news", files)] == [("a", "test"), ("a", "train"), (None, "train")]
    files = dict.fromkeys(["car/1", "train/1"], "x")
    assert [d[1:3] for d in read("vehicles", files)] == [("car", None), ("train", None)]


def test_nested_fields_and_labels_that_are_objects(read, tmp_path):
    assert set(labels(read("nested.jsonl", label_column="meta.topic"))) == {"cycling", "baking"}
    with pytest.raises(
        ValueError, match=r"the field 'label' holds.*data\.label_column=label\.topic"
    ):
        read("label_objects.jsonl")
    record = {"post": {"body": "a b"}, "tags": [{"name": "x"}, {"name": "y"}], "a.b": "1"}
    pd.DataFrame([record]).to_parquet(tmp_path / "a.parquet")
    for name, content in ("a.jsonl", json.dumps(record)), ("a.parquet", None):
        keys = {"text_column": "post.body", "label_column": "tags.name", "id_column": "a.b"}
        assert read(name, content, **keys) == [("a b", ["x", "y"], None, "1", None)]
        with pytest.raises(ValueError, match=r"data\.label_column=tags\.name"):
            read(name, **keys | {"label_column": "tags"})
        with pytest.raises(ValueError, match=r"no field 'post\.topic'"):
            read(name, **keys | {"label_column": "post.topic"})


def test_a_list_of_sentences_is_not_taken_for_tokens(read, caplog):
    with pytest.raises(ValueError, match="join each list into one string"):
        read("paragraphs.jsonl")
    assert read("tokens.jsonl", '["New York", "is", "big"]\n["so", "so"]')[1].text == ["so", "so"]
    assert "hold blanks" not in caplog.text
    read("phrases.jsonl", '{"text": ["New York", "Los Angeles"]}')
    assert "hold blanks" in caplog.text


def test_a_mark_for_a_missing_label_is_known_or_can_be_named(train, tmp_path):
    quick = {"epochs": 1, "evaluate": False, "engine": "torch"}
    found = Counter(train(INPUTS / "na_labels.tsv", missing_label="NA", **quick).document_labels)
    assert (found.pop(None), len(found)) == (134, 2)
    (path := tmp_path / "a.jsonl").write_text(
        '{"text": "a b", "label": -1}\n{"text": "a", "label": 0}'
    )
    assert train(path, missing_label=-1, min_count=1, **quick).document_labels == [None, "0"]


def test_labels_that_differ_only_in_how_they_were_typed_are_one_class(train):
    labels = ["x", "y", "X.", "y", "x"]
    model = train(["a b"] * 5, labels=labels, epochs=1, engine="torch", evaluate=False)
    assert model.document_labels == list("xyxyx")


def test_an_archive_is_named_as_one(read, tmp_path):
    with tarfile.open(tmp_path / "data", "w", format=tarfile.GNU_FORMAT) as archive:
        archive.add(INPUTS / "chat.csv", "chat.csv")
    for name in "corpus.tar.gz", "data":
        with pytest.raises(ValueError, match="is a tar archive"):
            read(name)


def test_words_are_found_however_the_tokenizer_and_the_vectors_spell_them(train):
    quick = {"epochs": 1, "min_count": 1, "engine": "torch"}
    model = train(INPUTS / "persian.txt", **quick)
    (scores,) = riemb.evaluate(model, "word_similarity", path=INPUTS / "persian_pairs.csv").values()
    assert (scores["covered"], scores["total"]) == (4, 4)
    line = (INPUTS / "persian.txt").read_text("utf-8").splitlines()[0]
    assert sorted(riemb.load(INPUTS / "persian.vec").bags([line]).tokens) == [0, 1, 2]

    model = train(INPUTS / "turkish.txt", **quick)
    assert model.row("İyi") == model.row("iyi")
    model = train(INPUTS / "turkish.txt", casing="turkish", **quick)
    assert model.tokenizer("İyi iyi Işık") == ["iyi", "iyi", "ışık"]
    assert model.row("İyi") == model.row("iyi")

    words = ["Paris", "PARIS", "istanbul", "ırmak", "Zucker\xadrübe", "us", "US"]
    vectors = riemb.Model.from_vectors(words, [[1.0]] * 7)
    asked = ["paris", "PARIS", "İstanbul", "Irmak", "zuckerrübe", "US", "Us", "rome"]
    assert list(map(vectors.find, asked)) == [0, 1, 2, 3, 4, 6, 5, None]


def test_turkish_casing_is_stored(train, tmp_path):
    train(INPUTS / "turkish.txt", casing="turkish", epochs=1, engine="torch", output=tmp_path)
    assert riemb.load(tmp_path).tokenizer("IŞIK") == ["ışık"]


def test_vectors_without_words_are_refused_but_numbered_nodes_are_not(tmp_path):
    (path := tmp_path / "a.txt").write_text("-1e-3 2 3\n4.5 5 6\n")
    for file in INPUTS / "projector.tsv", path:
        with pytest.raises(ValueError, match="has numbers and no words"):
            riemb.load(file)
    path.write_text("1 0.2 0.3\n2 0.5 0.6\n")
    assert riemb.load(path).vocabulary.words == ["1", "2"]
