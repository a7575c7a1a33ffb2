"""`riemb.load`."""

import os
from typing import Any

import torch

from riemb.checkpoints import open_checkpoint
from riemb.config.custom import CustomCode
from riemb.encoders.transformer import Encoder
from riemb.engines.losses import Objective
from riemb.errors import InputError
from riemb.geometry import MatrixManifold, Similarity
from riemb.indexes import Index
from riemb.io.safe_files import blaming
from riemb.store.contents import HEAD
from riemb.store.heads import read_head
from riemb.store.hub import is_on_hub, locate
from riemb.text.tokenizer import Splitter


def load(
    path: str | os.PathLike[str],
    device: str | torch.device = "cpu",
    *,
    manifold: type[MatrixManifold] | None = None,
    tokenizer: Splitter | None = None,
    limit: int | None = None,
    encoding: str | None = None,
    similarity: type[Similarity] | None = None,
    objective: Objective | None = None,
    family: type | None = None,
    data_path: str | os.PathLike[str] | None = None,
    encoder: Encoder | str | os.PathLike[str] | None = None,
) -> Any:
    """The `Model`, `Index`, `Classifier` or `Clusters` in a folder, or a file's word vectors.

    Such a file is word2vec's, GloVe's, or fastText's `.vec`, and gives a `Model`. A folder on the
    Hugging Face Hub is `"hf://OWNER/NAME"`, with any `@REVISION` and `/FOLDER` after it.

    A run folder names your own classes and functions, but never imports them. So give its
    `manifold` and `similarity` again to open it, its `tokenizer` to read new text, and its
    `objective` and `family` to embed. `limit` takes the most frequent words only. `encoding` is a
    vector file's, if it is not UTF-8. `data_path` says where the model's own texts are now, and
    `encoder` where its pretrained encoder is.
    """
    custom = CustomCode(manifold, tokenizer, similarity, objective, family)
    local = locate(path)
    found = open_checkpoint(
        local, device, custom, limit, encoding, data_path, encoder, is_on_hub(path)
    )
    if isinstance(found, Index) or (head := read_head(local)) is None:
        return found
    if limit is not None:
        raise InputError(f"{path} holds a classifier or clusters, which need all their words")
    # scikit-learn is slow to import.
    from riemb.classifier import classifier_of
    from riemb.clusters import clusters_of

    with blaming(local / HEAD):
        return {"classifier": classifier_of, "clusters": clusters_of}[head.facts["kind"]](
            found, head
        )
