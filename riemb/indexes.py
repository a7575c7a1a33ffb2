"""`Index`: documents with their text, fields and passages, ready to be searched and changed."""

import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from riemb.config.inputs import document_source
from riemb.config.settings import StoredInput, from_stored
from riemb.devices import allowed_cpus, find_device, using_threads
from riemb.encoders.transformer import Encoder
from riemb.errors import InputError
from riemb.model import Model
from riemb.public import public
from riemb.search.changes import Change
from riemb.search.database import Database, can_open
from riemb.search.density_conversion import as_run
from riemb.search.encoder_ranking import rank_encoded
from riemb.search.encoder_store import EncoderStore
from riemb.search.fields import Where, matching_rows
from riemb.search.index_card import index_card
from riemb.search.nearest import checked_k
from riemb.search.passage_densities import encode_waiting
from riemb.search.ranking import EXACT, Ranked, rank
from riemb.search.scoring import (
    Hits,
    check_method,
    hits,
    rank_documents,
    report_unknown,
)
from riemb.search.stored_passages import Passage, StoredPassages
from riemb.search.word_densities import pool_words
from riemb.search.word_store import WordStore
from riemb.store.folder import INDEX, RunFolder, claim
from riemb.text.bags import Texts
from riemb.text.given import checked_texts, given_ids
from riemb.text.source import Source
from riemb.text.tokenizer import Splitter

Text = str | Sequence[str]


@public
class Index:
    """Searchable documents. Get one from `riemb.index` or `riemb.load`.

    A change takes effect at once, and reaches the folder when it is saved. A document's row is its
    place in `document_ids`, so a removal moves the later rows up.

    It also has the tables and methods of a `Model`, with one density for each whole document.
    Those are computed when one is first used. An index over a pretrained `encoder` has none.
    """

    _stored: StoredPassages | None
    _model: Model | None
    _state: tuple[int, int]

    def __init__(
        self,
        database: Database,
        split: Splitter | None = None,
        device: str | torch.device = "cpu",
        encoder: Any = None,
    ) -> None:
        self._split, self.device = split, find_device(device)
        self.threads: int | None = None
        self.progress = False
        self.resume_file: Path | None = None  # keeps the passages that a change has encoded
        self._encoder: Encoder | None = None
        self._open(database)
        if encoder is not None:
            with database.reading():
                if (facts := database.fact("encoder")) is None:
                    raise InputError("this index uses word vectors, so it takes no encoder")
                self._encoder = Encoder.of_record(facts["record"], self.device, encoder)

    def __len__(self) -> int:
        with self.reading() as stored:
            return len(stored)

    @property
    def document_ids(self) -> list[str | None] | None:
        """None if no document has an id."""
        with self.reading() as stored:
            return stored.ids

    @property
    def document_labels(self) -> list[Any] | None:
        with self.reading() as stored:
            return stored.annotations.labels

    @property
    def tokenizer(self) -> Any:
        with self.reading() as stored:
            return stored.words.tokenizer

    @property
    def encoder(self) -> Encoder | None:
        """None if the index uses word vectors."""
        with self.reading() as stored:
            return stored.words.encoder if isinstance(stored.words, EncoderStore) else None

    @property
    def data(self) -> StoredInput:
        with self.reading():
            return from_stored(self._database.fact("data"), StoredInput)

    def search(
        self, text: Text, k: int = 10, method: str | None = None, where: Where | None = None
    ) -> Hits:
        """The rows of the k documents that best answer a text, with their scores.

        `where` maps fields to a value or a list of values, and only documents that have one of
        them in each field are ranked. The default `method` is `"hybrid"`; see `Model.search`.
        """
        return hits(self._ranked(text, k, method, where).documents(), k)

    def search_many(
        self, texts: Texts, k: int = 10, method: str | None = None, where: Where | None = None
    ) -> list[Hits]:
        """What `search` gives for each text, and an empty list for one with no known word."""
        return [
            hits(one.documents(), k) for one in self.rank(checked_texts(texts), k, method, where)
        ]

    def passages(self, text: Text, k: int = 10, where: Where | None = None) -> list[Passage]:
        """The k best passages. Several may be of one document."""
        with self.reading() as stored:
            return stored.shown(self._ranked(text, k, None, where), k)

    def add(
        self,
        texts: Texts | os.PathLike[str],
        ids: Iterable[Any] | None = None,
        fields: Iterable[Mapping[str, Any]] | None = None,
    ) -> None:
        """Add texts after the others. An id that is there already is refused."""
        with self.changing() as change:
            change.add(self._source(texts, ids, fields).read())

    def update(
        self,
        texts: Texts | os.PathLike[str],
        ids: Iterable[Any] | None = None,
        fields: Iterable[Mapping[str, Any]] | None = None,
    ) -> None:
        """Replace the documents with these ids. They keep their rows, and by default fields."""
        with self.changing() as change:
            change.update(self._source(texts, ids, fields).read())

    def remove(self, ids: Iterable[Any]) -> None:
        """Remove the documents with these ids. An id that is not there is refused."""
        with self.changing() as change:
            change.remove(change.keys_of(given_ids(ids)))

    def save(self, path: str | os.PathLike[str] | None = None, *, overwrite: bool = False) -> None:
        """Write the changes to the index's own folder, or write it whole to another.

        That folder is then its own. What it held is replaced only with `overwrite`.
        """
        own = self._database.path
        if path is None and own is None:
            raise InputError("this index has no folder yet; name one")
        target = own.parent if path is None and own else Path(path or "").expanduser()
        with claim(target) as folder:
            self.save_in(folder, overwrite)

    def save_in(self, folder: RunFolder, overwrite: bool) -> None:
        own, target = self._database.path, folder.path / INDEX
        if own and own.exists() and target.exists() and own.samefile(target):
            self._database.commit()
        else:
            folder.check_empty(overwrite)
            folder.commit_index(self._database.write_to, can_open(target))
            self._database.close()
            self._open(Database(target))
        with self._database.reading():
            folder.finish(index_card(self._database))

    def to_model(self) -> Model:
        """A `Model` with one density for each whole document."""
        with self.reading() as stored:
            if self._model is None:
                self._model = Model.of(as_run(stored, self.device))
            return self._model

    def copy(self, encoder: Any = None) -> Self:
        """An index in a temporary file, which has no folder yet."""
        return type(self)(self._database.copy(), self._split, self.device, encoder or self.encoder)

    def rank(
        self, texts: Iterable[Text], k: int, method: str | None, where: Where | None = None
    ) -> list[Ranked]:
        checked_k(k)
        with self.reading() as stored:
            allowed = None if where is None else matching_rows(self._database, stored.keys, where)
            if isinstance(store := stored.words, EncoderStore):
                return list(
                    rank_encoded(stored, store, list(texts), k, method or "hybrid", allowed)
                )
            check_method(None if method == EXACT else method)
            if method == "fit":
                return self._by_fit(stored, texts, k, allowed)
            method = method or ("hybrid" if stored.is_counted else "words")
            queries = [stored.words.tokenizer.tokens_of(text, stored.words) for text in texts]
            report_unknown(queries, stored.knows)
            return [rank(stored, query, k, method, allowed) for query in queries]

    @contextmanager
    def reading(self) -> Iterator[StoredPassages]:
        """One state of the index, which no other process can change meanwhile."""
        with self._database.reading() as state:
            if self._stored is None or state != self._state:
                self._stored = self._model = None
                self._stored = StoredPassages(self._database, self._store())
                self._state = state
            yield self._stored

    @contextmanager
    def changing(self) -> Iterator[Change]:
        with self._database.changing():
            database, store = self._database, self._store()
            yield (change := Change(database, store, self.progress))
            slots, threads = change.finish(), self.threads or allowed_cpus()
            if isinstance(store, WordStore):
                pool_words(database, store, slots, self.device, threads, self.progress)
            else:
                with using_threads(self.threads):
                    encode_waiting(database, store, self.progress, self.resume_file)

    def _store(self) -> WordStore | EncoderStore:
        if (facts := self._database.fact("encoder")) is None:
            self._encoder = None
            return WordStore(self._database, self._split)
        if self._encoder is None or self._encoder.record() != facts["record"]:
            self._encoder = Encoder.of_record(facts["record"], self.device)
        return EncoderStore(self._database, self._split, self._encoder)

    def _ranked(self, text: Text, k: int, method: str | None, where: Where | None) -> Ranked:
        with self.reading() as stored:
            (ranked,) = self.rank(checked_texts([text]), k, method, where)
            words = stored.words
            if not len(ranked.rows) and not any(
                map(stored.knows, words.tokenizer.tokens_of(text, words))
            ):
                raise InputError(f"the text has no known word: {text!r:.80}")
            return ranked

    def _by_fit(
        self, stored: StoredPassages, texts: Iterable[Text], k: int, allowed: Any
    ) -> list[Ranked]:
        """This method compares whole documents, so each is shown by its first slot."""
        slots = np.unique(stored.owners, return_index=True)[1][-len(stored) :]
        found = rank_documents(self.to_model(), texts, k if allowed is None else len(stored), "fit")
        kept = ((one, slice(None) if allowed is None else allowed[one.rows]) for one in found)
        return [Ranked(slots[one.rows[at]], one.rows[at], one.scores[at]) for one, at in kept]

    def _source(self, texts: Any, ids: Any, fields: Any) -> Source:
        if isinstance(texts, str):
            raise InputError("expected a list of texts or a Path, got one string; put it in a list")
        return document_source(texts, self.data, ids=ids, fields=fields)

    def _open(self, database: Database) -> None:
        self._database, self._stored, self._model = database, None, None
        weakref.finalize(self, database.close)  # which drops unsaved changes, and their lock

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not (hasattr(Model, name) or name in _MODEL_FIELDS):
            raise AttributeError(f"an Index has no attribute {name!r}")
        return getattr(self.to_model(), name)

    def __getstate__(self) -> dict[str, Any]:
        with tempfile.TemporaryDirectory() as folder:
            self._database.write_to(path := Path(folder, INDEX))
            return {"file": path.read_bytes(), "tokenizer": self._split}

    def __setstate__(self, state: dict[str, Any]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, INDEX)).write_bytes(state["file"])
            with closing(Database(path)) as stored:
                Index.__init__(self, stored.copy(), state["tokenizer"])


_MODEL_FIELDS = {
    "words",
    "contexts",
    "documents",
    "document_vectors",
    "subwords",
    "document_lengths",
}
_MODEL_FIELDS |= {"geometry", "vocabulary", "settings", "annotations", "statistics"}
