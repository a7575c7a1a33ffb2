import gzip
import lzma
import os
import struct
from pathlib import Path

import numpy as np
import pytest
import torch
from gensim.models import KeyedVectors

import riemb

TEXT = "the 0.5 -1 2e-3\ncafé 1 2 3\nnan 4 5 6\n"
WORDS, VALUES = ["the", "café", "nan"], [[0.5, -1, 0.002], [1, 2, 3], [4, 5, 6]]


def binary(end=b"\n", count=3, words=WORDS, values=VALUES):
    entries = (
        w.encode(errors="surrogateescape") + b" " + struct.pack("<3f", *v) + end
        for w, v in zip(words, values, strict=True)
    )
    return b"%d 3\n" % count + b"".join(entries)


@pytest.fixture
def load(tmp_path):
    def run(content, **options):
        (tmp_path / "file").write_bytes(content if isinstance(content, bytes) else content.encode())
        return riemb.load(tmp_path / "file", **options)

    return run


SAVED = {
    "glove": TEXT,
    "header": "3 3\n" + TEXT,
    "count too low": "2 3\n" + TEXT,
    "count too high": "4 3\n" + TEXT,
    "trailing spaces and CRLF": ("3 3\n" + TEXT).replace("\n", " \r\n"),
    "tabs": TEXT.replace(" ", "\t"),
    "double spaces": TEXT.replace(" ", "  "),
    "blank lines": "\n" + TEXT.replace("\n", "\n\n"),
    "unended": "3 3\n" + TEXT.rstrip(),
    "bom": ("3 3\n" + TEXT).encode("utf-8-sig"),
    "utf-16": ("3 3\n" + TEXT).encode("utf-16"),
    "repeated": TEXT + "the 9 9 9\n",
    "xz": lzma.compress(TEXT.encode()),
    "binary": binary(),
    "binary without line feeds": binary(b""),
    "binary with a wrong count": binary(count=2),
    "binary gzip": gzip.compress(binary()),
}


@pytest.mark.parametrize("name", SAVED)
def test_the_format_is_told_from_the_content(load, name):
    model = load(SAVED[name])
    assert model.vocabulary.words == WORDS
    assert torch.equal(model.vectors, torch.tensor(VALUES))
    assert load(SAVED[name], limit=2).vocabulary.words == WORDS[:2]


@pytest.mark.parametrize(
    "word", [". . .", "route 66", "new york", "a\u00a0b", "\u00a0", "\u2028", "1.5", "#", '"']
)
@pytest.mark.parametrize("first", [True, False])
def test_odd_words_are_read_and_survive_a_run_folder(load, tmp_path, word, first):
    line = f"{word} 0.25 0.5 0.75\n"
    load(line + TEXT if first else TEXT + line).save(tmp_path / "run")
    model = riemb.load(tmp_path / "run")
    assert model.vectors[model.vocabulary[word]].tolist() == [0.25, 0.5, 0.75]
    assert model.contexts is None


def test_a_word_cut_inside_a_character_and_a_wrong_count_are_warned_of(load, caplog):
    for content in (
        binary(words=["the", "caf\udcc3", "x"], count=4),
        b"4 1\nthe 1\ncaf\xc3 2\nx 3\n",
    ):
        caplog.clear()
        assert load(content).vocabulary.words == ["the", "caf\ufffd", "x"]
        assert "has 3 vectors, though its header says 4" in caplog.text
        assert "1 words with bytes that are not UTF-8" in caplog.text
    assert load(TEXT.encode("cp1252"), encoding="cp1252").vocabulary.words == WORDS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TEXT + "short 1 2\n", "line 4: 'short' has 2 numbers, not 3"),
        (TEXT + "long 0.1 0.2 0.3 0.4\n", "line 4: 'long' has 4 numbers, not 3"),
        (TEXT + "odd 1 x 3\n", "line 4: expected 3 numbers, and 'x' is not one"),
        (TEXT + "bad 1 nan 3\n", "line 4: 'bad' has a NaN"),
        (TEXT + "big 1 1e99 3\n", "line 4: 'big' has a NaN or an infinity"),
        ("5 3\n" + TEXT + "cut 1 2 3.1", "line 5: the file is cut short"),
        ("3 4\n" + TEXT, "line 2: 'the' has 3 numbers, not 4"),
        ("99999999999 3\n" + TEXT, "claims 99,999,999,999 vectors.*limit=3"),
        ("3 99999999999\n" + TEXT, "line 1: the header's dimension"),
        (binary()[:-5], "entry 3: the file is cut short"),
        (binary(count=10**12), "more than the file can hold"),
        (binary(values=[*VALUES[:2], [0, np.nan, 0]]), "entry 3: 'nan' has a NaN"),
        (gzip.compress(binary())[:-9], "damaged or cut short"),
        ("Dear reader,\nthis is prose.\n", "neither a run folder nor a file of word vectors"),
        ("", "holds no vectors"),
        (b"\xba\x16\x4f\x2f\x0c\0\0\0", "whole fastText model"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_file_gets_a_message_that_names_the_place(load, content, message):
    with pytest.raises(ValueError, match=message):
        load(content)


@pytest.mark.parametrize("name", ["v.txt", "v.bin", "v.txt.gz", "v.bin.bz2"])
def test_gensim_and_riemb_read_each_others_files(tmp_path, monkeypatch, name):
    monkeypatch.setattr("riemb.io.vector_files._BLOCK_FLOATS", 100)
    words, values = (
        [f"é{at}" for at in range(300)],
        torch.randn(300, 7) * 10.0 ** torch.randint(-9, 9, (300, 1)),
    )
    riemb.export(riemb.Model.from_vectors(words, values), tmp_path / name)
    theirs = KeyedVectors.load_word2vec_format(tmp_path / name, binary="bin" in name)
    assert theirs.index_to_key == words
    assert np.array_equal(theirs.vectors, values)
    theirs.save_word2vec_format(str(tmp_path / f"gensim-{name}"), binary="bin" in name)
    ours = riemb.load(tmp_path / f"gensim-{name}")
    assert ours.vocabulary.words == words
    assert torch.equal(ours.vectors, values)


@pytest.mark.real_data
@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_gensims_own_test_files_give_equal_values():
    paths = sorted(Path(os.environ["RIEMB_DATA"], "vector-formats").iterdir())
    assert len(paths) == 4
    for path in paths:
        options = {"binary": path.suffix == ".bin", "no_header": "glove" in path.name}
        theirs, ours = KeyedVectors.load_word2vec_format(path, **options), riemb.load(path)
        assert ours.vocabulary.words == theirs.index_to_key
        assert np.array_equal(ours.vectors, theirs.vectors)
