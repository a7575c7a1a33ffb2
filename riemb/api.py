"""`riemb.train`, `riemb.index` and `riemb.load`."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch

from riemb.checkpoints import open_checkpoint
from riemb.config.custom import CustomCode
from riemb.config.inputs import document_source, given_source, input_settings, read_like
from riemb.config.keywords import settings_and_code
from riemb.config.settings import trains_on_edges
from riemb.encoders.choice import encoder_of
from riemb.encoders.transformer import Encoder
from riemb.engines.losses import Objective
from riemb.errors import InputError
from riemb.geometry import Similarity
from riemb.geometry.catalog import ManifoldChoice
from riemb.graphs.edges import EdgeSource, given_edges
from riemb.io.safe_files import blaming
from riemb.model import Model
from riemb.search.building import IndexSettings
from riemb.search.encoding import Work
from riemb.search.index import Index
from riemb.store.contents import HEAD
from riemb.store.heads import read_head
from riemb.store.hub import is_on_hub, locate
from riemb.text.bags import Texts
from riemb.text.fields import FileOptions
from riemb.text.source import Source
from riemb.text.tokenizer import Splitter


def train(
    texts: str | os.PathLike[str] | Iterable[str] | Iterable[Sequence[Any]] | None = None,
    *,
    labels: Iterable[Any] | None = None,
    splits: Iterable[str] | None = None,
    ids: Iterable[Any] | None = None,
    progress: bool = True,
    callbacks: Sequence[Callable[[Model, dict[str, Any]], object]] = (),
    **settings: Any,
) -> Model:
    """Train a model, as `riemb train` does. Nothing is written unless `output` is given.

    `texts` is the path of a file or folder, or any iterable of strings or of token lists; without
    it, the keyword `data` names a data set. `labels`, `splits` and `ids` go with an iterable. The
    other keywords are the last parts of the command line's keys:

        riemb.train("corpus.txt", model="grassmann", r2=3, epochs=20)

    A model of edges takes `(child, parent)` pairs of strings or integers, or a table's path. A
    third item is the edge's weight.

    `manifold` may also be any geoopt manifold, such as `geoopt.Lorentz()`. It, `similarity` and
    `family` may be classes of your own. `tokenizer` may be a function from a text to its tokens,
    and `objective` one from a pair's score and its negatives' to the loss.

    Each of the `callbacks` is called after each epoch with a copy of the model and the log's last
    record. If one returns True, the run ends there, and is saved as stopped early.
    """
    from riemb.sweeps.running import run_training  # the engines are slow to import

    if texts is not None and "data" in settings:
        raise InputError("give texts or the name of a data set, not both")
    chosen, custom = settings_and_code(settings)
    source: Source | EdgeSource | None
    if trains_on_edges(chosen.model) and not isinstance(texts, str | os.PathLike | None):
        if labels is not None or ids is not None:
            raise InputError("edges take splits, but no labels or ids")
        source = given_edges(texts, splits)
    else:
        source = given_source(texts, labels, splits, ids, chosen.data)
    model, _, _ = run_training(
        chosen, source, custom=custom, show_progress=progress, callbacks=callbacks
    )
    assert model is not None
    return model


def index(
    model: Model | Index | Encoder | None = None,
    texts: str | os.PathLike[str] | Texts | None = None,
    rank: int | None = None,
    add: bool = False,
    *,
    encoder: Encoder | str | os.PathLike[str] | None = None,
    labels: Iterable[Any] | None = None,
    splits: Iterable[str] | None = None,
    ids: Iterable[Any] | None = None,
    fields: Iterable[Mapping[str, Any]] | None = None,
    whitening: float | None = None,
    store_text: bool | None = None,
    progress: bool = True,
    **settings: Any,
) -> Index:
    """An `Index` of the texts, in which each passage is a density of this rank (8).

    It takes the model's word vectors. Without a model it trains its own, and `settings` are
    keywords of `riemb.train`; `stemmer` and `threads` apply in either case. `texts`, `labels`,
    `splits` and `ids` are as for `riemb.train`, and `fields` is a dict for each text.

    With an `encoder`, which is an `Encoder` or a name for one, it pools that transformer's token
    vectors instead. They are narrowed to `dim` (128), and the rank is 32.

    With `add`, the new index begins with the documents of the model, which must be an index or have
    densities. `whitening`, from 0 to 1, evens out the directions of word vectors that are no
    index's yet. With `store_text=False` the index keeps only the counts of each passage's words.
    """
    if texts is None:
        raise InputError("give the texts to index")
    reading_keys = {key: settings.pop(key) for key in vars(FileOptions()).keys() & settings}
    data = input_settings(texts, reading_keys)
    columns = {"labels": labels, "splits": splits, "ids": ids, "fields": fields}
    if add and isinstance(model, Index) and data.path:
        data = model.source_of(data)[0]
    elif isinstance(model, Model | Index):
        data = read_like(data, model.data)
    chosen = IndexSettings(rank, whitening, store_text, encoder, settings)
    work = Work(settings.get("threads"), progress)
    return Index.build(model, document_source(texts, data, **columns), data, chosen, work, add)


def load(
    path: str | os.PathLike[str],
    device: str | torch.device = "cpu",
    *,
    manifold: ManifoldChoice | None = None,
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
    from riemb.labelling.classifier import classifier_of
    from riemb.labelling.clusters import Clusters

    with blaming(local / HEAD):
        restore = {"classifier": classifier_of, "clusters": Clusters}[head.facts["kind"]]
        return restore(encoder_of(found), head)
