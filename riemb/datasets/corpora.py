"""The named corpora."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from riemb.datasets.docstrings import docstring_source
from riemb.datasets.downloads import find_data_file
from riemb.datasets.sentence_pairs import read_benchmark
from riemb.errors import InputError, MissingFileError
from riemb.text.documents import FileOptions, read_documents
from riemb.text.source import Document, Source, content_key

STS_FILES = {split: f"sts-benchmark/sts-{split}.csv" for split in ("train", "dev", "test")}


def _read_file(path: Path) -> Iterator[Document]:
    return read_documents(path, FileOptions())


def _read_imdb(path: Path) -> Iterator[Document]:
    for document in _read_file(path):
        yield document._replace(text=str(document.text).replace("<br />", " "))


def _read_sts(*paths: Path) -> Iterator[Document]:
    """Pair i gives documents 2i and 2i + 1."""
    for split, path in zip(STS_FILES, paths, strict=True):
        for _, *sentences in read_benchmark(path):
            yield from (Document(sentence, split=split) for sentence in sentences)


_FILES: dict[str, tuple[Callable[..., Iterator[Document]], list[str]]] = {
    "20news": (_read_file, ["20news.tsv"]),
    "movie_reviews": (_read_file, ["movie-reviews.tsv"]),
    "imdb": (_read_imdb, ["imdb.tsv"]),
    "sts_benchmark": (_read_sts, list(STS_FILES.values())),
    "ohsumed": (_read_file, ["ohsumed.jsonl"]),
    "scifact": (_read_file, ["retrieval/scifact/corpus.jsonl"]),
    "cranfield": (_read_file, ["retrieval/cranfield/corpus.jsonl"]),
    "wikipedia": (_read_file, ["wikipedia.txt"]),
    "text8": (_read_file, ["text8"]),
}


def named_source(name: str) -> Source:
    if name == "docstrings":
        return docstring_source()
    if name not in _FILES:
        raise InputError(f"unknown data set {name!r}; choose from docstrings, {', '.join(_FILES)}")
    read, names = _FILES[name]
    try:
        paths = [find_data_file(file) for file in names]
    except FileNotFoundError as missing:
        if name != "wikipedia":
            raise
        raise MissingFileError(
            f"{missing}. data=text8 is other Wikipedia text, which can be downloaded"
        ) from None
    return Source(name, str(paths[0]), partial(read, *paths), lambda: content_key(paths, name))
