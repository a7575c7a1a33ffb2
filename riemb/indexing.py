"""`riemb.index`: makes an index, over given word vectors, words that it trains, or an encoder."""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from riemb.config.inputs import document_source
from riemb.config.settings import InputSettings
from riemb.corpus_words import chosen_encoder, trained_words, word_tokenizer, words_of
from riemb.encoders.token_densities import checked_shape
from riemb.encoders.transformer import Encoder
from riemb.errors import InputError
from riemb.indexes import Index
from riemb.model import Model
from riemb.recipes.density import density_geometry, without_documents
from riemb.search.database import Database
from riemb.search.density_conversion import add_documents_of
from riemb.search.encoder_store import write_encoder
from riemb.search.word_store import WordStore, respelt, write_words
from riemb.store.data_paths import stored_input
from riemb.store.run import Run
from riemb.text.bags import Texts
from riemb.text.source import Source, repeatable

DEFAULT_RANK = 8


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
    data = InputSettings(path=os.fspath(texts) if isinstance(texts, str | os.PathLike) else None)
    columns = {"labels": labels, "splits": splits, "ids": ids, "fields": fields}
    reading = model.data if isinstance(model, Model | Index) else InputSettings()
    source, choices = document_source(texts, reading, **columns), (add, rank, whitening, store_text)
    return build_index(model, source, data, *choices, progress, encoder, **settings)


def build_index(
    model: Any,
    source: Source,
    data: InputSettings,
    add: bool = False,
    rank: int | None = None,
    whitening: float | None = None,
    store_text: bool | None = None,
    progress: bool = True,
    encoder: Any = None,
    resume_file: Path | None = None,
    **settings: Any,
) -> Index:
    if whitening is not None and not 0 <= whitening <= 1:
        raise InputError(f"whitening must be between 0 and 1, got {whitening!r}")
    if add and isinstance(model, Index):
        check_unchanged(model, rank, whitening, store_text, settings)
        made = model.copy(encoder)
        _fill(made, source, settings.get("threads"), progress)
        return made
    with ExitStack() as stack:
        if add and not (isinstance(model, Model) and model.settings.model.densities):
            raise InputError(
                "add needs an index, from model=density or riemb index, and this model is not one; "
                "index all the documents without add"
            )
        read = asdict(stored_input(replace(data, name=source.name), ""))
        facts = {"data": read, "store_text": store_text is not False, "own_words": model is None}
        if chosen_one := chosen_encoder(model, encoder, settings | {"whitening": whitening}):
            source = stack.enter_context(repeatable(source))
            made = _over_encoder(chosen_one, source, rank, facts, settings)
            made.resume_file = resume_file
            _fill(made, source, settings.get("threads"), progress)
            return made
        given = None if model is None else words_of(model)
        if given is None or not given.vocabulary.counts.any():
            source = stack.enter_context(repeatable(source))
        chosen = settings if whitening is None else settings | {"whitening": whitening}
        words = trained_words(source, progress, chosen) if given is None else given
        whitening = words.settings.model.whitening if model is None else whitening
        run = _prepared(words, source, add, rank, whitening, {} if model is None else settings)
        with (database := Database()).changing():
            write_words(database, run)
            database.set_facts(**facts)
            if add:
                add_documents_of(words, database, WordStore(database, run.tokenizer.split))
                tokens = int(words.document_lengths.sum())
                database.set_facts(tokens={"all": tokens, "usual": 0, "new": 0})
        made = Index(database, run.tokenizer.split, run.device)
        del given, words, run
        _fill(made, source, settings.get("threads"), progress)
    return made


def _over_encoder(
    encoder: Encoder, source: Source, rank: int | None, facts: dict, settings: dict
) -> Index:
    """An index with no documents yet."""
    tokenizer = word_tokenizer(source, settings)
    with (database := Database()).changing():
        write_encoder(
            database, encoder, tokenizer, *checked_shape(encoder.width, settings.get("dim"), rank)
        )
        database.set_facts(**facts | {"own_words": True})
    return Index(database, tokenizer.split, encoder.device, encoder)


def check_unchanged(
    made: Index, rank: int | None, whitening: float | None, store_text: bool | None, settings: dict
) -> None:
    """Refuse an argument that a change to this index would ignore."""
    with made.reading() as stored:
        words, keeps_text = stored.words, stored.database.fact("store_text")
    _check_shape(words.rank, words.whitening, rank, whitening)
    own = words.tokenizer.describe() | {"store_text": keeps_text, "tokenizer": words.tokenizer.kind}
    own |= words.training
    for key, value in (settings | {"store_text": store_text}).items():
        if key != "threads" and value not in (None, own.get(key)):
            raise InputError(f"this index was made with another {key}; index all its texts again")


def _check_shape(own_rank: int, own: float, rank: int | None, whitening: float | None) -> None:
    if rank not in (None, own_rank):
        raise InputError(
            f"this index has rank {own_rank}, so documents of rank {rank} cannot join it"
        )
    if whitening not in (None, own):
        raise InputError(
            f"this model is an index, whose word vectors got a whitening of {own} when it was "
            f"made, so they cannot get {whitening}"
        )


def _fill(made: Index, source: Source, threads: int | None, progress: bool) -> None:
    made.threads, made.progress = threads, progress
    with made.changing() as change:
        if not change.add(source.read()):
            raise InputError(f"{source.origin} is empty")


def _prepared(
    words: Run, source: Source, add: bool, rank: int | None, whitening: float | None, settings: dict
) -> Run:
    """The words as the index spells and holds them."""
    model, tokenizer = words.settings.model, words.tokenizer
    if unused := settings.keys() - {"stemmer", "threads"}:
        raise InputError(
            f"{min(unused)} is for training words, and you gave this index trained ones"
        )
    if model.densities:
        _check_shape(model.r2, model.whitening, rank if add else None, whitening)
    whitening = model.whitening if model.densities else whitening or 0.0
    rank = model.r2 if add else DEFAULT_RANK if rank is None else rank
    density_geometry(words.geometry, rank)
    stemmer = settings.get("stemmer") or tokenizer.stemmer
    if stemmer != tokenizer.stemmer and (tokenizer.stemmer or add):
        raise InputError(
            f"these words were not trained with the stemmer {stemmer}; train them with it"
        )
    is_imported = words.contexts is None and not model.densities and tokenizer.kind == "words"
    if is_imported or stemmer != tokenizer.stemmer:
        # Exact words must match in any letter case, even if the vectors tell cases apart.
        lowercase = tokenizer.lowercase or is_imported
        words = respelt(words, replace(tokenizer, lowercase=lowercase, stemmer=stemmer))
    counts = words.vocabulary.counts
    if not counts.any() and not model.densities:  # imported words take the texts' counts
        counts = _counts(words, source)
    run = without_documents(words, rank, whitening, counts)
    model = replace(model, name="density", densities=True, r2=rank, whitening=whitening)
    return run.replace(settings=replace(run.settings, model=model), annotations=None)


def _counts(words: Run, source: Source) -> np.ndarray:
    counts, texts = np.zeros(len(words.vocabulary), np.int64), (one.text for one in source.read())
    is_empty = True
    while block := list(islice(texts, 4096)):
        counts += np.bincount(words.bags(block).tokens, minlength=len(counts))
        is_empty = False
    if not counts.any():
        reason = "is empty" if is_empty else "and the vectors have none of the words in common"
        raise InputError(f"{source.origin} {reason}")
    return counts
