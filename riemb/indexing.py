"""`riemb.index`: makes an index, over given word vectors, words that it trains, or an encoder."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from riemb.config.inputs import document_source, input_settings, read_like
from riemb.config.settings import InputSettings, Settings, walk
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
from riemb.search.sources import Sources, source_record
from riemb.search.word_store import WordStore, respelt, write_words
from riemb.store.run import Run
from riemb.text.bags import Texts
from riemb.text.fields import FileOptions
from riemb.text.source import Document, Source, repeatable
from riemb.training.plan import default_epochs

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
    reading_keys = {key: settings.pop(key) for key in vars(FileOptions()).keys() & settings}
    data = input_settings(texts, reading_keys)
    columns = {"labels": labels, "splits": splits, "ids": ids, "fields": fields}
    if add and isinstance(model, Index) and data.path:
        data = model.source_of(data)[0]
    elif isinstance(model, Model | Index):
        data = read_like(data, model.data)
    source, choices = document_source(texts, data, **columns), (add, rank, whitening, store_text)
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
    data = replace(data, name=source.name)
    if add and isinstance(model, Index):
        check_unchanged(model, rank, whitening, store_text, settings)
        made = model.copy(encoder)
        _fill(made, data, source, settings.get("threads"), progress)
        return made
    with ExitStack() as stack:
        if add and not (isinstance(model, Model) and model.settings.model.densities):
            raise InputError(
                "add needs an index, from model=density or riemb index, and this model is not one; "
                "index all the documents without add"
            )
        facts = {"data": asdict(source_record(data)), "store_text": store_text is not False}
        facts |= {"own_words": model is None}
        facts["settings"] = _remembered(settings | {"whitening": whitening})
        if chosen_one := chosen_encoder(model, encoder, settings | {"whitening": whitening}):
            source = stack.enter_context(repeatable(source))
            made = _over_encoder(chosen_one, source, rank, facts, settings)
            made.resume_file = resume_file
            _fill(made, data, source, settings.get("threads"), progress)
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
        _fill(made, data, source, settings.get("threads"), progress)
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


def _fill(
    made: Index, data: InputSettings, source: Source, threads: int | None, progress: bool
) -> None:
    made.threads, made.progress = threads, progress
    if not made.add_source(data, source):
        raise InputError(f"{source.origin} is empty")


def _remembered(settings: dict[str, Any]) -> dict[str, Any]:
    """Those that shape the words. None is an import path, since a file never chooses code."""
    shaping = {
        key.split(".")[-1] for key, _, field in walk(Settings()) if field.metadata["in_identity"]
    }
    allowed = shaping - {"family", "name"} | {"model", "optimizer", "manifold"}
    plain = {
        key: value.item() if hasattr(value, "item") else value for key, value in settings.items()
    }
    return {
        key: value
        for key, value in plain.items()
        if key in allowed and (isinstance(value, int | float) or str(value).isidentifier())
        if value is not None
    }


def renewed(
    index: Index,
    data: InputSettings | None,
    remove_missing: bool,
    rank: int | None,
    whitening: float | None,
    store_text: bool | None,
    encoder: Any,
    resume_file: Path | None,
    **settings: Any,
) -> Index:
    """A new index of the same documents, with all that this one was made with unless it is given.

    With `data`, it has the documents that a sync with that data would leave.
    """
    with index.changing(), index.reading() as stored:
        database, words = stored.database, stored.words
        earlier = _remembered(database.fact("settings") or _settings_of_format_4(database))
        earlier |= {
            key: getattr(words.tokenizer, key) for key in ("stemmer", "casing", "lowercase")
        }
        earlier["tokenizer"] = words.tokenizer.split or words.tokenizer.kind
        if encoder is not None:  # another encoder, or one in place of words, brings its defaults
            earlier = {key: earlier[key] for key in ("stemmer", "casing", "lowercase", "tokenizer")}
        else:
            earlier |= {"dim": words.dim} if database.fact("own_words") else {}
            encoder, rank = index.encoder and index.encoder.renewed(), rank or words.rank
        remembered = earlier.pop("whitening", None)
        sources, fresh, gone = Sources(database), [], set()
        if data is not None:
            data, source = index.source_of(data)
            difference = sources.compare(source, sources.number_of(data))
            number, removed = sources.settle(data, source, difference, remove_missing)
            fresh, gone = [(number, source.read)], {*removed, *difference.found}
        rows = database.execute("SELECT key, source, text IS NULL FROM documents").fetchall()
        if any(lacks_text for key, _, lacks_text in rows if key not in gone):
            raise InputError(
                "this index keeps no text of some documents; name them all with data.path, and "
                "drop any others with remove_missing=true"
            )
        owners: list[int] = []

        def read() -> Iterator[Document]:
            owners.clear()
            for number, documents in fresh:
                for document in documents():
                    owners.append(number)
                    yield document
            for (key, number, _), document in zip(rows, stored.documents(), strict=True):
                if key not in gone:
                    owners.append(number)
                    yield document

        made = build_index(
            None,
            Source(index.data.name, "the index", read),
            InputSettings(),
            rank=rank,
            whitening=remembered if whitening is None else whitening,
            store_text=database.fact("store_text") if store_text is None else store_text,
            encoder=encoder,
            resume_file=resume_file,
            **earlier | settings,
        )
        with made.changing(), made.reading() as new:
            new.database.set_facts(
                data=database.fact("data"), other_data=database.fact("other_data")
            )
            pairs = zip(owners, new.keys.tolist(), strict=True)
            new.database.execute_many("UPDATE documents SET source = ? WHERE key = ?", pairs)
    index.close()
    return made


def _settings_of_format_4(database: Database) -> dict[str, Any]:
    """Such an index has only its words' settings, in which a default looks like a choice."""
    if database.fact("settings") is not None or not database.fact("own_words"):
        return {}
    if (words := database.fact("words")) is None:
        return {}
    stored = words["settings"]
    (tokens,) = database.execute("SELECT total(count) FROM words").fetchone()
    settings = {"seed": stored["seed"], "whitening": stored["model"]["whitening"]}
    if stored["train"]["epochs"] != default_epochs(max(1, tokens)):
        settings["epochs"] = stored["train"]["epochs"]
    return settings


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
