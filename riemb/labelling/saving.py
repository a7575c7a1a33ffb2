"""Writes the folder of a classifier or of clusters."""

import os
from pathlib import Path

from riemb.labelling.encoded_texts import EncoderModel
from riemb.store.contents import contents_of
from riemb.store.folder import RunFolder, claim
from riemb.store.heads import Head, Writers
from riemb.store.run import Run


def save_fitted(
    model: Run | EncoderModel, head: Head, path: str | os.PathLike[str], overwrite: bool
) -> None:
    with claim(Path(path).expanduser()) as folder:
        folder.check_empty(overwrite)
        commit_fitted(folder, model, head, {})


def commit_fitted(
    folder: RunFolder, model: Run | EncoderModel, head: Head, results: Writers
) -> None:
    contents = contents_of(model) if isinstance(model, Run) else model.contents()
    folder.commit(contents, head.writers() | results)
