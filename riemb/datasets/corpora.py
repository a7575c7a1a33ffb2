"""The named corpora."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

from riemb.datasets.docstrings import docstring_source
from riemb.datasets.downloads import find_data_file
from riemb.datasets.sentence_pairs import read_benchmark
from riemb.errors import InputError, MissingFileError
from riemb.text.documents import FileOptions, open_documents
from riemb.text.source import Document, Source, content_key

STS_FILES = {split: f"sts-benchmark/sts-{split}.csv" for split in ("train", "dev", "test")}


_Reader = Callable[[], Iterator[Document]]


def _open_file(path: Path) -> _Reader:
    return open_documents(path, FileOptions()).read


def _open_imdb(path: Path) -> _Reader:
    read = _open_file(path)
    return lambda: (one._replace(text=str(one.text).replace("<br />", " ")) for one in read())


def _read_sts(*paths: Path) -> Iterator[Document]:
    """Pair i gives documents 2i and 2i + 1."""
    for split, path in zip(STS_FILES, paths, strict=True):
        for _, *sentences in read_benchmark(path):
            yield from (Document(sentence, split=split) for sentence in sentences)


_FILES: dict[str, tuple[Callable[..., _Reader], list[str]]] = {
    "20news": (_open_file, ["20news.tsv"]),
    "movie_reviews": (_open_file, ["movie-reviews.tsv"]),
    "imdb": (_open_imdb, ["imdb.tsv"]),
    "sts_benchmark": (lambda *paths: partial(_read_sts, *paths), list(STS_FILES.values())),
    "ohsumed": (_open_file, ["ohsumed.jsonl"]),
    "scifact": (_open_file, ["retrieval/scifact/corpus.jsonl"]),
    "cranfield": (_open_file, ["retrieval/cranfield/corpus.jsonl"]),
    "wikipedia": (_open_file, ["wikipedia.txt"]),
    "text8": (_open_file, ["text8"]),
}


def named_source(name: str) -> Source:
    if name == "docstrings":
        return docstring_source()
    if name not in _FILES:
        raise InputError(f"unknown data set {name!r}; choose from docstrings, {', '.join(_FILES)}")
    open_files, names = _FILES[name]
    try:
        paths = [find_data_file(file) for file in names]
    except FileNotFoundError as missing:
        if name != "wikipedia":
            raise
        raise MissingFileError(
            f"{missing}. data=text8 is other Wikipedia text, which can be downloaded"
        ) from None
    # A file's format is found once, and not at all if its tokens are cached.
    reader = cache(partial(open_files, *paths))
    return Source(name, str(paths[0]), lambda: reader()(), lambda: content_key(paths, name))
