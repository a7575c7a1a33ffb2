"""Chooses the encoder of an index, a classifier or clusters, and trains words if need be."""

import logging
import math
import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, Protocol, runtime_checkable

from riemb.config.inputs import find_tokenizer
from riemb.config.keywords import settings_and_code
from riemb.config.settings import DataSettings
from riemb.encoders.base import Opening, TextEncoder, from_contents
from riemb.encoders.token_densities import TransformerEncoder
from riemb.encoders.transformer import Encoder, as_encoder
from riemb.encoders.word_tables import can_embed, check_stemmer, index_words, without_texts
from riemb.encoders.words import WordEncoder
from riemb.errors import InputError
from riemb.model import Model
from riemb.runtime.devices import allowed_cpus, find_device
from riemb.store.contents import Contents
from riemb.store.run import Run
from riemb.text.languages import stemmer_for
from riemb.text.passes import Passes, sample_rows
from riemb.text.rows import whole_text
from riemb.text.source import Document, Source
from riemb.text.tokenizer import Tokenizer, own_name

logger = logging.getLogger(__name__)

# The words of a larger corpus are trained on an even sample, which bounds the time and the memory.
_MOST_TRAINED_DOCUMENTS, _MOST_TRAINED_CHARACTERS = 250_000, 300_000_000
# Each worker holds a copy of the words, and needs so much text to be worth its merges.
_MOST_WORKERS, _WORKER_CHARACTERS, _WORKER_DOCUMENTS = 8, 500_000, 100
SPELLING_KEYS = ("stemmer", "casing", "lowercase")
_ENCODER_KEYS = {*SPELLING_KEYS, "tokenizer", "dim", "seed", "threads", "device"}
_TEXTS_TO_CHOOSE = 300
# An encoder is fitted to the starts of so many texts.
_SAMPLED_TEXTS, _SAMPLED_CHARACTERS = 256, 2000

Keywords = dict[str, Any]  # those of `riemb.train`


@runtime_checkable
class HasEncoder(Protocol):
    """An index, a classifier or clusters."""

    @property
    def text_encoder(self) -> TextEncoder: ...


WordSource = Model | HasEncoder | TextEncoder | Encoder | None
EncoderSource = TextEncoder | Encoder | str | os.PathLike[str] | None


def encoder_of(model: Model | TextEncoder | Contents) -> TextEncoder:
    """From what a folder or a pickle holds."""
    if isinstance(model, dict):
        return from_contents(model, Opening(split=model["split"]))
    return model if isinstance(model, TextEncoder) else WordEncoder(model)


def words_of(model: object) -> Model:
    if isinstance(model, Model):
        return model
    if isinstance(model, TextEncoder):
        return model.word_model()
    if isinstance(model, HasEncoder):
        return model.text_encoder.word_model()
    raise InputError(f"expected a Model or None as the model, got {model!r:.60}")


def index_encoder(
    model: WordSource,
    encoder: EncoderSource,
    source: Source,
    rank: int | None,
    keywords: Keywords,
    progress: bool,
) -> TextEncoder:
    """Not yet fitted, since the index does that when it has split its texts into passages."""
    if (model is None or isinstance(model, Encoder)) and not isinstance(encoder, TextEncoder):
        keywords = _with_stemmer(source, keywords)
    if (chosen := _other_than_words(model, encoder, source, rank, keywords)) is not None:
        return chosen
    if model is None:
        words = trained_words(source, progress, keywords)
        return WordEncoder(index_words(words, source, rank, words.settings.model.whitening, None))
    if unused := keywords.keys() - {"stemmer", "threads", "whitening"}:
        raise InputError(
            f"{min(unused)} is for training words, and you gave this index trained ones"
        )
    words, stemmer = words_of(model), keywords.get("stemmer")
    if stemmer and words.tokenizer.stemmer is not None:
        check_stemmer(words.tokenizer, stemmer)
    stemmer = None if stemmer == "none" else stemmer
    return WordEncoder(index_words(words, source, rank, keywords.get("whitening"), stemmer))


def fitted_encoder(
    model: WordSource,
    encoder: EncoderSource,
    texts: Passes,
    keywords: Keywords,
    keeps_manifold: bool = False,
) -> TextEncoder:
    """With `keeps_manifold`, a given model that has trained documents embeds texts as those."""
    keywords = {key: value for key, value in keywords.items() if value is not None}
    chosen = _other_than_words(model, encoder, texts.source, None, keywords)
    if chosen is None:
        words = given_or_trained(model, texts.source, texts.progress, keywords)
        has_manifold = can_embed(words) and not words.geometry.document_similarity
        if keeps_manifold and model is not None and has_manifold:
            return WordEncoder(without_texts(words))
        chosen = WordEncoder(words)
    (block,) = texts.blocks(
        "sampling", sample_rows(texts.size, _SAMPLED_TEXTS, keywords.get("seed", 0))
    )
    sample = [whole_text(text)[:_SAMPLED_CHARACTERS] for text in block]
    fitted = chosen.fit(texts.blocks("counting tokens"), sample, keywords.get("threads"))
    fitted.remember_results(texts.progress)
    return fitted


def trained_words(source: Source, progress: bool, settings: Keywords) -> Run:
    """The words of `model=density`, without the documents' densities and scores."""
    from riemb.training.pipeline import trained_run  # the engines are slow to import

    chosen = {"model": "density", "evaluate": False, **settings, "densities": False, "r2": 1}
    chosen["tokenizer"] = _tokenizer_for(source, settings)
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
    return trained_run(*settings_and_code(chosen), texts, progress).to(find_device(device))


def given_or_trained(model: WordSource, source: Source, progress: bool, keywords: Keywords) -> Run:
    if model is None:
        return trained_words(source, progress, keywords)
    if unused := keywords.keys() - {"seed", "threads", "device"}:
        raise InputError(f"{min(unused)} is for training words, and you gave trained ones")
    words, device = words_of(model), keywords.get("device", "auto")
    if device == "auto":
        return words
    # The given model stays where it is.
    return words.replace(tables={n: t.to(find_device(device)) for n, t in words.tables.items()})


def _other_than_words(
    model: WordSource, encoder: EncoderSource, source: Source, rank: int | None, keywords: Keywords
) -> TextEncoder | None:
    """An `Encoder` may be given as the model too."""
    if model is not None and encoder is not None:
        raise InputError("give either a model's word vectors or an encoder")
    given = model if isinstance(model, Encoder) else encoder
    if given is None:
        return None
    if unused := {key for key, value in keywords.items() if value is not None} - _ENCODER_KEYS:
        raise InputError(f"{min(unused)} applies to word vectors, and you gave an encoder")
    if isinstance(given, TextEncoder):
        return given
    pretrained = as_encoder(given, keywords.get("device") or "auto")
    return TransformerEncoder(pretrained, _tokenizer(source, keywords), keywords.get("dim"), rank)


def _tokenizer_for(source: Source, keywords: Keywords) -> Any:
    if (given := keywords.get("tokenizer")) not in (None, "auto"):
        return given
    texts = (document.text for document in islice(source.read(), _TEXTS_TO_CHOOSE))
    return "terms" if all(isinstance(text, str) for text in texts) else "whitespace"


def _with_stemmer(source: Source, keywords: Keywords) -> Keywords:
    """That of the texts' language, unless the user has said how to spell words."""
    if keywords.get("stemmer") or _tokenizer_for(source, keywords) != "terms":
        return keywords
    step = 1 + sum(1 for _ in islice(source.read(), _MOST_TRAINED_DOCUMENTS)) // _TEXTS_TO_CHOOSE
    sample = islice(source.read(), 0, _MOST_TRAINED_DOCUMENTS, step)
    if (stemmer := stemmer_for(whole_text(document.text) for document in sample)) is None:
        return keywords
    logger.info("The words are stemmed as %s; data.stemmer names another, or none", stemmer)
    return keywords | {"stemmer": stemmer}


def _tokenizer(source: Source, keywords: Keywords) -> Tokenizer:
    """For the exact words beside an encoder."""
    given = _tokenizer_for(source, keywords)
    split, kind = (given, own_name(given)) if callable(given) else (None, given)
    spelling = {key: keywords.get(key) for key in SPELLING_KEYS}
    return find_tokenizer(DataSettings(tokenizer=kind, **spelling), split)  # type: ignore[arg-type]
