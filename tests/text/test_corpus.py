import gzip
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from riemb.datasets.corpora import named_source
from riemb.text import Tokenizer
from riemb.text import corpus as corpus_module
from riemb.text.cache import load_corpus
from riemb.text.documents import FileOptions, file_source
from riemb.text.given import memory_source


def documents_of(corpus):
    words = corpus.vocabulary.words
    return [[words[row] for row in corpus.tokens[a:b]] for a, b in pairwise(corpus.offsets)]


@pytest.fixture
def counted(tmp_path, monkeypatch):
    """A file, a loader for it, and the list that grows each time the file is really read."""
    monkeypatch.setenv("RIEMB_CACHE", str(tmp_path / "cache"))
    path, reads = tmp_path / "a.txt", []
    path.write_text("a b a\nb c\n")

    def load(min_count=1):
        source = file_source(path, FileOptions())
        spied = replace(source, read=lambda: reads.append(1) or source.read())
        return load_corpus(spied, Tokenizer(), min_count)

    return path, load, reads


def test_row_i_is_document_i_across_blocks(monkeypatch):
    monkeypatch.setattr(corpus_module, "_BLOCK_TOKENS", 7)
    draw = random.Random(0)
    texts = [
        [f"w{draw.randrange(60)}" for _ in range(draw.choice([0, 0, 1, 7, 30]))] for _ in range(50)
    ]
    counts = Counter(word for text in texts for word in text)
    corpus = load_corpus(memory_source(iter(texts)), Tokenizer(), 6)
    assert documents_of(corpus) == [[word for word in text if counts[word] >= 6] for text in texts]
    assert corpus.vocabulary.counts.tolist() == sorted(n for n in counts.values() if n >= 6)[::-1]


def test_the_cache_is_keyed_by_content_and_settings(counted):
    path, load, reads = counted
    assert isinstance(load().tokens, np.memmap)
    path.touch()
    assert (documents_of(load()), len(reads)) == ([["a", "b", "a"], ["b", "c"]], 1)
    assert (documents_of(load(min_count=2)), len(reads)) == ([["a", "b", "a"], ["b"]], 2)
    path.write_text("a b a\nb d\n")
    assert (documents_of(load())[1], len(reads)) == (["b", "d"], 3)


def test_parallel_jobs_tokenize_once(counted):
    _, load, reads = counted
    with ThreadPoolExecutor(4) as pool:
        prints = set(pool.map(lambda _: load().fingerprint, range(4)))
    assert (len(prints), len(reads)) == (1, 1)


def test_a_damaged_cache_is_rebuilt(counted, tmp_path):
    _, load, reads = counted
    expected = documents_of(load())
    next(tmp_path.rglob("tokens.bin")).write_bytes(b"\0" * 8)
    assert (documents_of(load()), len(reads)) == (expected, 2)


def test_training_goes_on_without_a_writable_cache(counted, monkeypatch, caplog):
    path, load, _ = counted
    monkeypatch.setenv("RIEMB_CACHE", str(path / "under-a-file"))
    assert len(load().tokens) == 5
    assert "RIEMB_CACHE" in caplog.text


def test_the_fingerprint_ignores_how_the_text_was_stored(counted):
    path, load, _ = counted
    plain = load().fingerprint
    path.write_bytes(gzip.compress(b"A b a\r\nb c"))
    assert load().fingerprint == plain
    path.write_text("a b\na b c\n")
    assert load().fingerprint != plain


@pytest.mark.parametrize(
    ("texts", "columns", "message"),
    [
        (["a", None], {}, "text 1 must be a string"),
        (["a", ["b"]], {}, "all strings or all token lists"),
        ([["a\nb"]], {}, "line break"),
        (["a", "b"], {"labels": [1]}, "1 labels for 2 texts"),
    ],
)
def test_bad_texts_are_refused(texts, columns, message):
    with pytest.raises(ValueError, match=message):
        load_corpus(memory_source(texts, **columns), Tokenizer(), 1)


def test_the_built_in_corpus_is_real_labelled_text():
    documents = list(named_source("docstrings").read())
    labels = Counter(document.label for document in documents)
    assert set(labels) == {"numpy", "scipy", "sklearn", "torch"}
    assert min(labels.values()) > 500
    assert any("K-Means clustering" in document.text for document in documents)


def test_a_missing_data_set_says_what_to_put_where(monkeypatch, tmp_path):
    monkeypatch.setenv("RIEMB_DATA", str(tmp_path))
    with pytest.raises(FileNotFoundError, match=r"or put 20news\.tsv in "):
        named_source("20news")


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "splits"),
    [
        ("20news", {"train": 11_314, "test": 7_532}),
        ("movie_reviews", {None: 2_000}),
        ("imdb", {"train": 25_000, "test": 25_000}),
        ("sts_benchmark", {"train": 2 * 5_749, "dev": 2 * 1_500, "test": 2 * 1_379}),
    ],
)
def test_named_data_sets_have_their_published_sizes(name, splits):
    assert Counter(document.split for document in named_source(name).read()) == splits
