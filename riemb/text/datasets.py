"""The named data sets, which are looked for in the folder $RIEMB_DATA."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from riemb.text.docstrings import docstring_source
from riemb.text.files import FileOptions, read_documents
from riemb.text.lines import plain_name, read_lines
from riemb.text.source import Document, Source, content_key

STS_SPLITS = ("train", "dev", "test")


def find_data_file(name: str) -> Path:
    """The file of this name under $RIEMB_DATA, with any compression or none."""
    folder = os.environ.get("RIEMB_DATA")
    if not folder:
        raise FileNotFoundError(f"set RIEMB_DATA to the folder that holds {name}")
    plain = Path(folder).expanduser() / Path(name).with_name(str(plain_name(Path(name))))
    for suffix in (".xz", "", ".gz", ".bz2"):
        if (path := plain.with_name(plain.name + suffix)).is_file():
            return path
    raise FileNotFoundError(f"{name} is not in RIEMB_DATA ({folder}); put it there")


def read_sts_pairs(path: Path) -> Iterator[tuple[float, str, str]]:
    """The score and the two sentences of each row of an STS Benchmark file."""
    for number, line in enumerate(read_lines(path), 1):
        if not line.strip():
            continue
        try:
            score, first, second = line.rstrip("\n").split("\t")[4:7]
            yield float(score), first, second
        except ValueError:
            raise ValueError(
                f"{path}, line {number}: expected a score in column 5 and sentences in columns 6 "
                "and 7, separated by tabs"
            ) from None


def _read_file(path: Path) -> Iterator[Document]:
    return read_documents(path, FileOptions())


def _read_imdb(path: Path) -> Iterator[Document]:
    for document in _read_file(path):
        yield document._replace(text=str(document.text).replace("<br />", " "))


def _read_sts(*paths: Path) -> Iterator[Document]:
    """Pair i gives documents 2i and 2i + 1."""
    for split, path in zip(STS_SPLITS, paths, strict=True):
        for _, *sentences in read_sts_pairs(path):
            yield from (Document(sentence, split=split) for sentence in sentences)


_FILES: dict[str, tuple[Callable[..., Iterator[Document]], list[str]]] = {
    "20news": (_read_file, ["20news.tsv.xz"]),
    "movie_reviews": (_read_file, ["movie-reviews.tsv.xz"]),
    "imdb": (_read_imdb, ["imdb.tsv.xz"]),
    "sts_benchmark": (_read_sts, [f"sts-benchmark/sts-{split}.csv" for split in STS_SPLITS]),
    "wikipedia": (_read_file, ["wikipedia.txt.xz"]),
}


def named_source(name: str) -> Source:
    if name == "docstrings":
        return docstring_source()
    if name not in _FILES:
        raise ValueError(f"unknown data set {name!r}; choose from docstrings, {', '.join(_FILES)}")
    read, names = _FILES[name]
    paths = [find_data_file(file) for file in names]
    return Source(name, str(paths[0]), partial(read, *paths), lambda: content_key(paths, name))
