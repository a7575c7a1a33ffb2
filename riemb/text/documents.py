"""The source of documents at a path: a file, a folder, or a list of shards."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from riemb.io.lines import find_plain, plain_name
from riemb.text.fields import FileOptions
from riemb.text.folders import folder_source
from riemb.text.formats import open_documents
from riemb.text.source import Document, Source, content_key


def file_source(path: Path, options: FileOptions) -> Source:
    return replace(_source(path, options), exact_labels=options.exact_labels)


def _source(path: Path, options: FileOptions) -> Source:
    if path.is_dir():
        corpus = find_plain(path / "corpus.jsonl")
        if corpus is not None and (find_plain(path / "queries.jsonl") or (path / "qrels").is_dir()):
            return replace(_source(corpus, replace(options, beir=True)), name=path.resolve().name)
        return folder_source(path, options)
    reader, name = open_documents(path, options), plain_name(path)
    return Source(
        name.stem, str(path), reader.read, lambda: content_key([path], name.suffix.lower(), options)
    )


def read_documents(path: Path, options: FileOptions) -> Iterator[Document]:
    return open_documents(path, options).read()
