"""Makes the storage of a new index, from some texts or from the documents of an earlier one."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field, replace

import numpy as np

from riemb.config.settings import InputSettings, Settings, walk
from riemb.encoders.base import Opening, TextEncoder, restored
from riemb.encoders.choice import SPELLING_KEYS, EncoderSource, Keywords, WordSource, index_encoder
from riemb.encoders.word_tables import check_stemmer, check_whitening
from riemb.errors import InputError
from riemb.model import Model
from riemb.search.changes import Change
from riemb.search.density_conversion import add_documents_of
from riemb.search.encoding import Work
from riemb.search.sources import Sources, source_record
from riemb.search.storage import Header, Storage
from riemb.search.stored_passages import StoredPassages
from riemb.text.source import Document, Source, repeatable
from riemb.training.plan import default_epochs


@dataclass(frozen=True)
class IndexSettings:
    """What an index is made with. None is the default, or what an earlier index has."""

    rank: int | None = None
    whitening: float | None = None
    store_text: bool | None = None
    encoder: EncoderSource = None
    training: Keywords = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.whitening is not None and not 0 <= self.whitening <= 1:
            raise InputError(f"whitening must be between 0 and 1, got {self.whitening!r}")

    @property
    def keywords(self) -> Keywords:
        return self.training | ({} if self.whitening is None else {"whitening": self.whitening})

    def check_unchanged(self, fixed: Keywords) -> None:
        """Refuse a value that a change to an index with these `fixed` keywords would ignore."""
        if self.rank not in (None, fixed["rank"]):
            raise InputError(
                f"this index has rank {fixed['rank']}, so documents of rank {self.rank} cannot "
                "join it"
            )
        check_whitening(fixed["whitening"], self.whitening)
        for key, value in (self.training | {"store_text": self.store_text}).items():
            if key != "threads" and value not in (None, fixed.get(key)):
                raise InputError(
                    f"this index was made with another {key}; index all its texts again"
                )


def new_storage(
    model: WordSource,
    source: Source,
    data: InputSettings,
    settings: IndexSettings,
    work: Work,
    add: bool = False,
) -> tuple[Storage, TextEncoder]:
    """With `add`, it begins with the documents of the model, which must have densities."""
    if add:
        settings = _for_adding(model, settings)
    header = Header(
        sources=[source_record(data)],
        store_text=settings.store_text is not False,
        own_words=model is None,
        settings=_remembered(settings.keywords),
    )
    # Only a model with word counts of its own needs no second pass over the texts.
    is_read_once = isinstance(model, Model) and model.vocabulary.counts.any()
    with nullcontext(source) if is_read_once else repeatable(source) as texts:
        encoder = index_encoder(
            model, settings.encoder, texts, settings.rank, settings.keywords, work.progress
        )
        storage = Storage()
        with storage.changing():
            storage.write_header(header)
            storage.write_encoder(encoder.state())
            opening = Opening(encoder.device, encoder.tokenizer.split, None, encoder, storage)
            encoder = restored(storage.encoder_state(), opening)
            del opening  # the table of words is in the storage now
            if add and isinstance(model, Model):
                add_documents_of(model, storage, encoder)
            change = Change(storage, encoder, work)
            if not change.add(texts.read(), 0):
                raise InputError(f"{source.origin} is empty")
            change.finish()
    return storage, encoder


def _for_adding(model: WordSource, settings: IndexSettings) -> IndexSettings:
    if not (isinstance(model, Model) and model.settings.model.densities):
        raise InputError(
            "add needs an index, from model=density or riemb index, and this model is not one; "
            "index all the documents without add"
        )
    fixed = {"rank": model.settings.model.r2, "whitening": model.settings.model.whitening}
    IndexSettings(settings.rank, settings.whitening).check_unchanged(fixed)
    check_stemmer(model.tokenizer, settings.training.get("stemmer"))
    return replace(settings, rank=model.settings.model.r2)


def renewed_storage(
    stored: StoredPassages,
    synced: tuple[InputSettings, Source] | None,
    remove_missing: bool,
    settings: IndexSettings,
    work: Work,
) -> tuple[Storage, TextEncoder]:
    """Of the same documents or, with `synced` data, of those that a sync with it would leave."""
    earlier, replaced, number = stored.storage, set(), 0
    if synced is not None:
        sources = Sources(earlier)
        difference = sources.compare(synced[1], sources.number_of(synced[0]))
        number, removed = sources.settle(*synced, difference, remove_missing)
        replaced = {*removed, *difference.found}
    if earlier.keys_without_text() - replaced:
        raise InputError(
            "this index keeps no text of some documents; name them all with data.path, and "
            "drop any others with remove_missing=true"
        )
    origins: list[int] = []  # the source of each new document

    def read() -> Iterator[Document]:
        origins.clear()
        for document in synced[1].read() if synced else ():
            origins.append(number)
            yield document
        for (key, *_, origin), document in zip(earlier.digests(), stored.documents(), strict=True):
            if key not in replaced:
                origins.append(origin)
                yield document

    texts = Source(stored.header.sources[0].name, "the index", read)
    storage, encoder = new_storage(None, texts, InputSettings(), _inherited(stored, settings), work)
    with storage.changing():
        storage.write_header(replace(storage.header(), sources=earlier.header().sources))
        keys = np.array(list(storage.ids()))
        for origin in set(origins):
            storage.assign_source(keys[np.equal(origins, origin)].tolist(), origin)
    return storage, encoder


def _inherited(stored: StoredPassages, given: IndexSettings) -> IndexSettings:
    """All that the index was made with, unless it is given."""
    header, encoder, tokenizer = stored.header, stored.encoder, stored.encoder.tokenizer
    store_text = header.store_text if given.store_text is None else given.store_text
    training = {key: getattr(tokenizer, key) for key in SPELLING_KEYS}
    training["stemmer"] = tokenizer.stemmer or "none"
    training["tokenizer"] = tokenizer.split or tokenizer.kind
    if given.encoder is not None:  # another encoder, or one in place of words, brings its defaults
        return replace(given, store_text=store_text, training=training | given.training)
    training = _remembered(_chosen_keywords(stored)) | training
    if header.own_words:
        training["dim"] = encoder.dim
    whitening = training.pop("whitening", None)
    return IndexSettings(
        rank=given.rank or encoder.rank,
        whitening=whitening if given.whitening is None else given.whitening,
        store_text=store_text,
        encoder=encoder.successor(),
        training=training | given.training,
    )


def _chosen_keywords(stored: StoredPassages) -> Keywords:
    """An index of format 4 has only its words' settings, in which a default looks like a choice."""
    header, fixed = stored.header, stored.encoder.made_with()
    if header.settings is not None or not header.own_words or "epochs" not in fixed:
        return header.settings or {}
    chosen = {key: fixed[key] for key in ("seed", "whitening", "epochs")}
    tokens = int(stored.encoder.word_model().vocabulary.counts.sum())
    if fixed["epochs"] == default_epochs(max(1, tokens)):
        del chosen["epochs"]
    return chosen


def _remembered(keywords: Keywords) -> Keywords:
    """Those that shape the words. None is an import path, since a file never chooses code."""
    shaping = {
        key.split(".")[-1] for key, _, entry in walk(Settings()) if entry.metadata["in_identity"]
    }
    allowed = shaping - {"family", "name"} | {"model", "optimizer", "manifold"}
    plain = {
        key: value.item() if hasattr(value, "item") else value for key, value in keywords.items()
    }
    return {
        key: value
        for key, value in plain.items()
        if key in allowed and value is not None
        if isinstance(value, int | float) or str(value).isidentifier()
    }
