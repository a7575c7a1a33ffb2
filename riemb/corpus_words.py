"""What an index, a classifier or clusters stand on: given words, trained ones, or an encoder."""

import math
import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from riemb.checkpoints import open_checkpoint
from riemb.config.inputs import find_tokenizer
from riemb.config.settings import DataSettings
from riemb.devices import allowed_cpus, find_device
from riemb.encoders.transformer import Encoder, as_encoder
from riemb.errors import InputError
from riemb.indexes import Index
from riemb.labelling.encoded_texts import EncoderModel
from riemb.labelling.passes import Passes
from riemb.model import Model
from riemb.store.run import Run
from riemb.text.source import Document, Source
from riemb.text.tokenizer import Tokenizer, lacks_spaces, own_name

# The words of a larger corpus are trained on an even sample, which bounds the time and the memory.
_MOST_TRAINED_DOCUMENTS, _MOST_TRAINED_CHARACTERS = 250_000, 300_000_000
# Each worker holds a copy of the words, and needs so much text to be worth its merges.
_MOST_WORKERS, _WORKER_CHARACTERS, _WORKER_DOCUMENTS = 8, 500_000, 100
_SPELLING_KEYS = ("stemmer", "casing", "lowercase")
_ENCODER_KEYS = {*_SPELLING_KEYS, "tokenizer", "dim", "seed", "threads", "device"}
_TEXTS_TO_CHOOSE = 1000


def words_of(model: Any) -> Run:
    """Those of anything that `riemb.load` gives, or of its path."""
    model = open_checkpoint(model) if isinstance(model, str | os.PathLike) else model
    if isinstance(model, Index):
        with model.reading() as stored:
            return stored.words.read().to(model.device)
    if isinstance(words := getattr(model, "model_", model), EncoderModel):
        raise InputError(
            f"this model uses the encoder {words.encoder.name}, so it has no word vectors"
        )
    if not isinstance(words, Model):
        raise InputError(f"expected a Model or None as the model, got {model!r:.60}")
    return words


def trained_words(source: Source, progress: bool, settings: dict[str, Any]) -> Run:
    """The words of `model=density`, without the documents' densities and scores."""
    from riemb.api import train  # Hydra is slow to import

    chosen = {"model": "density", "evaluate": False, **settings, "densities": False, "r2": 1}
    count = size = 0
    for count, document in enumerate(source.read(), 1):  # noqa: B007
        size += len(document.text) * (1 if isinstance(document.text, str) else 6)
    share = max(count / _MOST_TRAINED_DOCUMENTS, size / _MOST_TRAINED_CHARACTERS)
    step = max(1, math.ceil(share))

    def read() -> Iterator[Document]:
        return (Document(one.text) for one in islice(source.read(), 0, None, step))

    # Without its key, the source stays out of the token cache, which would keep its words in order.
    texts = replace(source, read=read, key=None)
    # Threads that share their tables give other words each time, and so does a GPU.
    threads = min(chosen.get("threads") or allowed_cpus(), _MOST_WORKERS)
    threads = min(threads, 1 + size // _WORKER_CHARACTERS, 1 + count // _WORKER_DOCUMENTS)
    device = chosen.get("device") or "auto"
    if device in ("auto", "cpu") and "workers" not in chosen:
        chosen |= {"device": "cpu", "threads": threads, "workers": threads if threads > 1 else None}
    words = train(texts, progress=progress, **chosen)  # type: ignore[arg-type]
    return words.to(find_device(device))


def given_or_trained(model: Any, source: Source, progress: bool, settings: dict[str, Any]) -> Run:
    """`settings` are keywords of `riemb.train`, and those that are None are not set."""
    settings = {key: value for key, value in settings.items() if value is not None}
    if model is None:
        return trained_words(source, progress, settings)
    if unused := settings.keys() - {"seed", "threads", "device"}:
        raise InputError(f"{min(unused)} is for training words, and you gave trained ones")
    words, device = words_of(model), settings.get("device", "auto")
    if device == "auto":
        return words
    # The given model stays where it is.
    return words.replace(tables={n: t.to(find_device(device)) for n, t in words.tables.items()})


def chosen_encoder(model: Any, encoder: Any, settings: dict[str, Any]) -> Encoder | None:
    """An `Encoder` may be given as the model too."""
    if model is not None and encoder is not None:
        raise InputError("give either a model's word vectors or an encoder")
    if encoder is None and not isinstance(model, Encoder):
        return None
    if unused := {key for key, value in settings.items() if value is not None} - _ENCODER_KEYS:
        raise InputError(f"{min(unused)} applies to word vectors, and you gave an encoder")
    return as_encoder(model if encoder is None else encoder, settings.get("device") or "auto")


def word_tokenizer(source: Source, settings: dict[str, Any]) -> Tokenizer:
    """For the exact words beside an encoder. It is chosen as training would choose it."""
    given = settings.get("tokenizer") or "auto"
    split, kind = (given, own_name(given)) if callable(given) else (None, given)
    if kind == "auto":
        texts = [one.text for one in islice(source.read(), _TEXTS_TO_CHOOSE)]
        if not all(isinstance(text, str) for text in texts):
            kind = "whitespace"
        elif lacks_spaces(" ".join(str(text[:1000]) for text in texts)):
            kind = "bigrams"
    spelling = {key: settings.get(key) for key in _SPELLING_KEYS}
    return find_tokenizer(DataSettings(tokenizer=kind, **spelling), split)  # type: ignore[arg-type]


def fitted_encoder(
    model: Any, encoder: Any, texts: Passes, settings: dict[str, Any]
) -> EncoderModel | None:
    if (chosen := chosen_encoder(model, encoder, settings)) is None:
        return None
    return EncoderModel.fit(chosen, word_tokenizer(texts.source, settings), texts, settings)
