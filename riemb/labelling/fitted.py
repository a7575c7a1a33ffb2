"""What a classifier and clusters share: the model that they are given, and their folder."""

import os
from pathlib import Path

from riemb.checkpoints import open_checkpoint
from riemb.encoders.base import TextEncoder
from riemb.encoders.choice import WordSource
from riemb.store.folder import claim
from riemb.store.heads import Head

Checkpoint = WordSource | str | os.PathLike[str]


def opened(model: Checkpoint) -> WordSource:
    return open_checkpoint(model) if isinstance(model, str | os.PathLike) else model


def save_fitted(
    encoder: TextEncoder, head: Head, path: str | os.PathLike[str], overwrite: bool
) -> None:
    with claim(Path(path).expanduser()) as folder:
        folder.check_empty(overwrite)
        folder.commit(encoder.contents(), head.writers())
