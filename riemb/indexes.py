"""`Index`: documents with their text, fields and passages, ready to be searched and changed."""

import os
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from riemb.config.inputs import document_source, find_source, input_settings
from riemb.config.settings import InputSettings, StoredInput, from_stored
from riemb.devices import allowed_cpus, find_device, using_threads
from riemb.encoders.transformer import Encoder
from riemb.errors import InputError
from riemb.model import Model
from riemb.public import public
from riemb.search.changes import Change
from riemb.search.database import Database, WriterLock, can_open
from riemb.search.density_conversion import as_run
from riemb.search.encoder_ranking import encoded_rankers
from riemb.search.encoder_store import EncoderStore
from riemb.search.filters import Where
from riemb.search.index_card import index_card
from riemb.search.migration import upgrade
from riemb.search.nearest import checked_k
from riemb.search.passage_densities import encode_waiting
from riemb.search.queries import check_length, parse_query, rank_with_operators
from riemb.search.ranking import EXACT, Ranked, rank
from riemb.search.scoring import (
    Hits,
    check_method,
    hits,
    rank_documents,
    report_unknown,
)
from riemb.search.sources import Sources
from riemb.search.stored_passages import Passage, StoredPassages
from riemb.search.word_densities import pool_words
from riemb.search.word_store import WordStore
from riemb.store.folder import INDEX, RunFolder, claim
from riemb.store.migration import FORMAT
from riemb.text.bags import Texts
from riemb.text.fields import IndexOptions
from riemb.text.given import checked_texts, given_ids
from riemb.text.source import Source
from riemb.text.tokenizer import Splitter

Text = str | Sequence[str]

# Other jobs can save only between two blocks of a list's queries.
_QUERIES_AT_ONCE = 32


@public
class SyncCounts(NamedTuple):
    """What `Index.sync` gives: how many documents it `added`, `updated` and `removed`."""

    added: int
    updated: int
    removed: int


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
        self._lock = threading.RLock()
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
        self,
        text: Text,
        k: int = 10,
        method: str | None = None,
        where: Where | None = None,
        *,
        operators: bool = True,
    ) -> Hits:
        """The rows of the k documents that best answer a text, with their scores.

        `where` maps fields to a value, a range such as `"100..500"`, a pattern, or a list of
        those. Only documents that fit in each field are ranked. With `operators`, `-word` and
        `NOT word` exclude documents, and a phrase in quotes must occur in them. The default
        `method` is `"hybrid"`; see `Model.search`.
        """
        return hits(self.ranked(text, k, method, where, operators).documents(), k)

    def search_many(
        self,
        texts: Texts,
        k: int = 10,
        method: str | None = None,
        where: Where | None = None,
        *,
        operators: bool = False,
    ) -> list[Hits]:
        """What `search` gives for each text, and an empty list for one with no known word.

        The texts are plain text, unless `operators` is true.
        """
        found = self.rank(checked_texts(texts), k, method, where, operators)
        return [hits(ranked.documents(), k) for ranked in found]

    def passages(
        self, text: Text, k: int = 10, where: Where | None = None, *, operators: bool = True
    ) -> list[Passage]:
        """The k best passages. Several may be of one document."""
        with self.reading() as stored:
            return stored.shown(self.ranked(text, k, None, where, operators), k)

    def add(
        self,
        texts: Texts | os.PathLike[str],
        ids: Iterable[Any] | None = None,
        fields: Iterable[Mapping[str, Any]] | None = None,
    ) -> None:
        """Add texts after the others. An id that is there already is refused."""
        self.add_source(*self._given(texts, ids, fields))

    def add_source(self, data: InputSettings, source: Source) -> int:
        with self.changing() as change:
            return change.add(source.read(), Sources(self._database).remember(data))

    def update(
        self,
        texts: Texts | os.PathLike[str],
        ids: Iterable[Any] | None = None,
        fields: Iterable[Mapping[str, Any]] | None = None,
    ) -> None:
        """Replace the documents with these ids. They keep their rows, and by default fields."""
        with self.changing() as change:
            change.update(self._given(texts, ids, fields)[1].read())

    def remove(self, ids: Iterable[Any]) -> None:
        """Remove the documents with these ids. An id that is not there is refused."""
        with self.changing() as change:
            change.remove(change.keys_of(given_ids(ids)))

    def sync(
        self,
        data: str | os.PathLike[str] | Texts | None = None,
        ids: Iterable[Any] | None = None,
        fields: Iterable[Mapping[str, Any]] | None = None,
        *,
        remove_missing: bool = False,
        **reading: Any,
    ) -> SyncCounts:
        """Add, update and remove documents to match a path, some texts, or the index's own data.

        It removes only what that data has lost, and refuses to remove most of the index. With
        `remove_missing`, it removes every document that the data lacks. `reading` holds the
        `data.` keys, such as `exclude`. It gives the numbers added, updated and removed.
        """
        with self.changing() as change:
            settings, source = self.source_of(data, ids, fields, **reading)
            sources = Sources(self._database)
            difference = sources.compare(source, sources.number_of(settings))
            number, removed = sources.settle(settings, source, difference, remove_missing)
            updated = [key for key, _ in difference.changed if key is not None]
            change.remove(removed + updated)
            # The updated documents go first, so that no new one takes one of their keys.
            changed = sorted(difference.changed, key=lambda pair: pair[0] is None)
            change.insert((key, number, document) for key, document in changed)
        return SyncCounts(len(changed) - len(updated), len(updated), len(removed))

    def save(self, path: str | os.PathLike[str] | None = None, *, overwrite: bool = False) -> None:
        """Write the changes to the index's own folder, or write it whole to another.

        That folder is then its own. What it held is replaced only with `overwrite`. If saving
        fails, the changes stay in the index, and can be saved again.
        """
        with self._lock:
            own = self._database.path
            if path is None and own is None:
                raise InputError("this index has no folder yet; name one")
            target = own.parent if path is None and own else Path(path or "").expanduser()
            with claim(target) as folder:
                self.save_in(folder, overwrite)

    def save_in(self, folder: RunFolder, overwrite: bool) -> None:
        with self._lock:
            target = folder.path / INDEX
            if not (is_own := self._database.is_file(target)):
                folder.check_empty(overwrite)
            if self._database.format < FORMAT:
                self._open(self._database if is_own else self._database.copy())
                with self._database.changing():
                    upgrade(self._database)
            if is_own:
                self._database.commit()
            else:
                if self._database.path == target.resolve():  # its file was replaced or deleted
                    self._open(self._database.copy())
                (writer := WriterLock(target)).acquire()
                try:
                    folder.commit_index(self._database.write_to, can_open(target))
                finally:
                    writer.release()
                self._open(Database(target))
            with self._database.reading():
                folder.finish(index_card(self._database))

    def close(self) -> None:
        """Drop any unsaved changes, and let other writers in. The index cannot be used again."""
        with self._lock:
            self._database.close()

    def to_model(self) -> Model:
        """A `Model` with one density for each whole document."""
        with self.reading() as stored:
            if self._model is None:
                self._model = Model.of(as_run(stored, self.device))
            return self._model

    def copy(self, encoder: Any = None) -> Self:
        """An index in a temporary file, which has no folder yet."""
        with self._lock:
            return type(self)(
                self._database.copy(), self._split, self.device, encoder or self.encoder
            )

    def rank(
        self,
        texts: Iterable[Text],
        k: int,
        method: str | None,
        where: Where | None = None,
        operators: bool = False,
    ) -> list[Ranked]:
        return [ranked for _, ranked in self.rank_each(texts, k, method, where, operators)]

    def rank_each(
        self,
        texts: Iterable[Text],
        k: int,
        method: str | None,
        where: Where | None,
        operators: bool,
    ) -> Iterator[tuple[StoredPassages, Ranked]]:
        """Each text's hits, with the state that they are of. Others may save between two blocks."""
        checked_k(k)
        queries = [parse_query(text, operators) for text in texts]
        unknown: list[tuple[Sequence[str], list[str]]] = []
        filtered = allowed = None
        for start in range(0, len(queries), _QUERIES_AT_ONCE):
            block = queries[start : start + _QUERIES_AT_ONCE]
            with self.reading() as stored:
                if stored is not filtered:
                    filtered, allowed = stored, stored.allowed_slots(where)
                tokenizer = stored.words.tokenizer
                rankers = self._rankers(stored, [query.text for query in block], method, unknown)
                for query, ranker in zip(block, rankers, strict=True):
                    ranked = rank_with_operators(
                        stored, query, k, allowed, ranker, tokenizer, stored.text_of
                    )
                    yield stored, ranked
        report_unknown(unknown)

    def _rankers(
        self, stored: StoredPassages, texts: list[Text], method: str | None, unknown: list
    ) -> Iterable[Callable[[int, np.ndarray | None], Ranked]]:
        if isinstance(store := stored.words, EncoderStore):
            return encoded_rankers(stored, store, texts, method or "hybrid")
        check_method(None if method == EXACT else method)
        if method == "fit":
            return [partial(self._by_fit, stored, text) for text in texts]
        method = method or ("hybrid" if stored.is_counted else "words")
        queries = [store.tokenizer.tokens_of(text, store) for text in texts]
        for words in queries:
            check_length(len(set(words)))
            unknown.append((words, [word for word in words if not stored.knows(word)]))
        return [partial(rank, stored, words, method) for words in queries]

    @contextmanager
    def reading(self) -> Iterator[StoredPassages]:
        """One state of the index, which no other process can change meanwhile."""
        with self._lock, self._database.reading() as state:
            if self._stored is None or state != self._state:
                self._stored = self._model = None
                self._stored = StoredPassages(self._database, self._store())
                self._state = state
            yield self._stored

    @contextmanager
    def changing(self) -> Iterator[Change]:
        with self._lock, self._database.changing():
            upgrade(self._database)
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

    def ranked(
        self, text: Text, k: int, method: str | None, where: Where | None, operators: bool
    ) -> Ranked:
        with self.reading() as stored:
            (ranked,) = self.rank(checked_texts([text]), k, method, where, operators)
            words = stored.words.tokenizer.tokens_of(
                parse_query(text, operators).text, stored.words
            )
            if not len(ranked.rows) and not any(map(stored.knows, words)):
                raise InputError(f"the text has no known word: {text!r:.80}")
            return ranked

    def _by_fit(
        self, stored: StoredPassages, text: Text, k: int, allowed: np.ndarray | None
    ) -> Ranked:
        """This method compares whole documents, so each is shown by its first slot."""
        slots = np.unique(stored.owners, return_index=True)[1][-len(stored) :]
        depth = k if allowed is None else len(stored)
        (found,) = rank_documents(self.to_model(), [text], depth, "fit")
        kept = slice(None) if allowed is None else np.isin(found.rows, stored.owners[allowed])
        return Ranked(slots[found.rows[kept]], found.rows[kept], found.scores[kept])

    def _given(self, texts: Any, ids: Any, fields: Any) -> tuple[InputSettings, Source]:
        if isinstance(texts, str):
            raise InputError("expected a list of texts or a Path, got one string; put it in a list")
        return self.source_of(texts, ids, fields)

    def source_of(
        self, given: Any, ids: Any = None, fields: Any = None, **reading: Any
    ) -> tuple[InputSettings, Source]:
        """Texts, a path or the `data` settings, read as the index read them before.

        None stands for the index's own data.
        """
        data = given if isinstance(given, InputSettings) else input_settings(given, reading)
        if not (given is None or isinstance(given, str | os.PathLike | InputSettings)):
            return data, document_source(given, data, ids=ids, fields=fields)
        if ids is not None or fields is not None:
            raise InputError("ids and fields go with a list of texts; a file has columns")
        with self.reading():
            sources = Sources(self._database)
        data = sources.with_keys(data if data.path or data.name else sources.first(data))
        source = find_source(data, IndexOptions)
        return replace(data, name=source.name), source

    def _open(self, database: Database) -> None:
        """Closing a database drops its unsaved changes, and their lock."""
        if (earlier := vars(self).get("_database")) is not database:
            if earlier is not None:
                earlier.close()
            weakref.finalize(self, database.close)
        self._database, self._stored, self._model = database, None, None

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not (hasattr(Model, name) or name in _MODEL_FIELDS):
            raise AttributeError(f"an Index has no attribute {name!r}")
        return getattr(self.to_model(), name)

    def __getstate__(self) -> dict[str, Any]:
        with self._lock, tempfile.TemporaryDirectory() as folder:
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
