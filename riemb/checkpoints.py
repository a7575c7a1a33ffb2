"""Opens a run folder, an index, or a file of word vectors."""

import os
from contextlib import closing

import torch

from riemb.analysis.selection import most_frequent_words
from riemb.config.custom import CustomCode
from riemb.config.settings import ReadingSettings
from riemb.encoders.base import Opening, TextEncoder, from_contents
from riemb.encoders.transformer import Encoder
from riemb.errors import InputError
from riemb.io.safe_files import blaming, read_file
from riemb.io.vector_files import read_vectors
from riemb.model import Model
from riemb.runtime.devices import find_device, moved_if_it_fits
from riemb.search.index import Index
from riemb.search.storage import Storage
from riemb.store.contents import FILES, MANIFEST, TENSORS
from riemb.store.folder import INDEX, holds_index, open_run
from riemb.store.hub import is_on_hub, locate
from riemb.store.run_files import read_manifest
from riemb.store.stored_texts import find_texts
from riemb.store.tensor_files import read_tensors


def open_checkpoint(
    path: str | os.PathLike[str],
    device: str | torch.device = "cpu",
    custom: CustomCode = CustomCode(),  # noqa: B008
    limit: int | None = None,
    encoding: str | None = None,
    data_path: str | os.PathLike[str] | None = None,
    encoder: Encoder | str | os.PathLike[str] | None = None,
    is_shared: bool = False,
) -> Model | Index | TextEncoder:
    """See `riemb.load`. Of a classifier or clusters, this gives the model that they stand on."""
    manifold, tokenizer, similarity, objective, family = custom
    target, is_shared = find_device(device), is_shared or is_on_hub(path)
    path, opening = locate(path), Opening(target, tokenizer, encoder)
    if path.is_file() and path.name in FILES and (path.parent / MANIFEST).exists():
        path = path.parent
    if holds_index(folder := path.parent if path.name == INDEX else path):
        if any(part is not None for part in (manifold, similarity, encoding)):
            raise InputError(f"{folder} is an index, and takes no manifold, similarity or encoding")
        storage = Storage(folder / INDEX)
        if is_shared:  # a change must not reach the Hub's cache
            with closing(storage):
                storage = storage.copy()
        opened = Index(storage, opening)
        with opened.reading():
            return opened if limit is None else most_frequent_words(opened.to_model(), limit)
    if (path / MANIFEST).is_file() and "encoder" in read_manifest(path):
        contents = {MANIFEST: read_manifest(path), TENSORS: read_file(path / TENSORS, read_tensors)}
        with blaming(path):
            return from_contents(contents, opening)
    if encoder is not None and path.exists():
        raise InputError(f"{path} uses word vectors, so it takes no encoder")
    if path.is_file():
        if any(part is not None for part in (manifold, similarity, objective, family, data_path)):
            raise InputError(
                f"{path} holds word vectors alone, and no manifold, similarity, objective or texts"
            )
        return Model.from_vectors(*read_vectors(path, limit, encoding), tokenizer).to(target)
    run = open_run(path, custom)
    if encoding is not None:
        raise InputError(
            f"encoding is for a file of word vectors, and {path} is a run folder; the encoding of "
            "texts or queries is data.encoding"
        )
    if objective is not None:
        from riemb.config.code_hashes import check_objective

        check_objective(run.settings, run.provenance.identity or {}, objective)
    if data_path is not None:
        find_texts(run, ReadingSettings(path=os.fspath(data_path)))
    model = Model.of(most_frequent_words(run, limit))
    return moved_if_it_fits(model, target) if device == "auto" else model.to(target)
