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

from riemb.config.inputs import document_source, find_source, input_settings
from riemb.config.settings import InputSettings, StoredInput
from riemb.encoders.base import Opening, TextEncoder, restored
from riemb.encoders.choice import EncoderSource, WordSource
from riemb.encoders.transformer import Encoder
from riemb.errors import InputError
from riemb.model import Model
from riemb.ranking.nearest import checked_k
from riemb.ranking.queries import Text, parse_query, rank_with_operators
from riemb.ranking.runs import Hits, hits, rank_documents, report_unknown
from riemb.ranking.scores import Ranked, rank, score_parts
from riemb.runtime.public import public
from riemb.search.building import IndexSettings, new_storage, renewed_storage
from riemb.search.changes import Change
from riemb.search.database import WriterLock
from riemb.search.density_conversion import density_run
from riemb.search.encoding import Work
from riemb.search.filters import Where
from riemb.search.postings import upgrade
from riemb.search.sources import Sources
from riemb.search.storage import Storage
from riemb.search.stored_passages import Passage, StoredPassages
from riemb.store.folder import INDEX, RunFolder, claim
from riemb.store.migration import FORMAT
from riemb.store.model_cards import Card
from riemb.text.bags import Texts
from riemb.text.fields import IndexOptions
from riemb.text.given import checked_texts, given_ids
from riemb.text.source import Source
from riemb.text.tokenizer import Tokenizer

Data = str | os.PathLike[str] | Texts | InputSettings
Ids = Iterable[object] | None
Fields = Iterable[Mapping[str, Any]] | None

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
    """

    _stored: StoredPassages | None
    _model: Model | None
    _state: tuple[int, int]

    def __init__(self, storage: Storage, opening: Opening = Opening()) -> None:  # noqa: B008
        self.device, self.work = opening.device, Work()
        self._lock = threading.RLock()
        self._renewed: Storage | None = None  # it stays open, to keep other writers out
        self._open(storage)
        self._opening = opening
        with self._storage.reading():
            self._open_encoder()

    @classmethod
    def build(
        cls,
        model: WordSource,
        source: Source,
        data: InputSettings,
        settings: IndexSettings,
        work: Work,
        add: bool = False,
    ) -> "Index":
        """See `riemb.index`."""
        data = replace(data, name=source.name)
        if add and isinstance(model, Index):
            model.check_unchanged(settings)
            index = model.copy(settings.encoder)
            index.work = work
            index._add(data, source, may_be_empty=False)
            return index
        storage, encoder = new_storage(model, source, data, settings, work, add)
        index = cls(storage, Opening(encoder.device, encoder.tokenizer.split, None, encoder))
        index.work = work
        return index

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
    def text_encoder(self) -> TextEncoder:
        with self.reading() as stored:
            return stored.encoder

    @property
    def tokenizer(self) -> Tokenizer:
        return self.text_encoder.tokenizer

    @property
    def encoder(self) -> Encoder | None:
        """None if the index uses word vectors."""
        return self.text_encoder.pretrained

    @property
    def data(self) -> StoredInput:
        with self.reading() as stored:
            return stored.header.sources[0]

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

    def explain(
        self, text: Text, k: int = 10, where: Where | None = None, *, operators: bool = True
    ) -> list[dict[str, float]]:
        """For each hit of `search`, the parts of its score: exact, density, vector and feedback."""
        with self.reading() as stored:
            found = self.ranked(text, k, None, where, operators).documents()
            words, encoder = parse_query(text, operators).text, stored.encoder
            weights = encoder.methods["words" if stored.header.uncounted else "hybrid"]
            (query,) = encoder.encode_queries([words])
            best = Ranked(*(part[:k] for part in found))
            return score_parts(stored, encoder.tokens(words), query, weights, best)

    def add(
        self,
        texts: Texts | os.PathLike[str] | InputSettings,
        ids: Ids = None,
        fields: Fields = None,
    ) -> None:
        """Add texts after the others. An id that is there already is refused."""
        data, source = self._given(texts, ids, fields)
        self._add(data, source, may_be_empty=not isinstance(texts, InputSettings))

    def _add(self, data: InputSettings, source: Source, may_be_empty: bool) -> None:
        with self._changing() as change:
            count = change.add(source.read(), Sources(self._storage).remember(data))
            if not (count or may_be_empty):
                raise InputError(f"{source.origin} is empty")

    def update(
        self,
        texts: Texts | os.PathLike[str] | InputSettings,
        ids: Ids = None,
        fields: Fields = None,
    ) -> None:
        """Replace the documents with these ids. They keep their rows, and by default fields."""
        source = self._given(texts, ids, fields)[1]
        with self._changing() as change:
            if not change.update(source.read()) and isinstance(texts, InputSettings):
                raise InputError(f"{source.origin} is empty")

    def remove(self, ids: Iterable[Any]) -> None:
        """Remove the documents with these ids. An id that is not there is refused."""
        with self._changing() as change:
            change.remove(change.keys_of(given_ids(ids)))

    def sync(
        self,
        data: Data | None = None,
        ids: Ids = None,
        fields: Fields = None,
        *,
        remove_missing: bool = False,
        **reading: Any,
    ) -> SyncCounts:
        """Add, update and remove documents to match a path, some texts, or the index's own data.

        It removes only what that data has lost, and refuses to remove most of the index. With
        `remove_missing`, it removes every document that the data lacks. `reading` holds the
        `data.` keys, such as `exclude`. It gives the numbers added, updated and removed.
        """
        with self._changing() as change:
            settings, source = self.source_of(data, ids, fields, **reading)
            sources = Sources(self._storage)
            difference = sources.compare(source, sources.number_of(settings))
            number, removed = sources.settle(settings, source, difference, remove_missing)
            updated = [key for key, _ in difference.changed if key is not None]
            change.remove(removed + updated)
            # The updated documents go first, so that no new one takes one of their keys.
            changed = sorted(difference.changed, key=lambda pair: pair[0] is None)
            change.insert((key, number, document) for key, document in changed)
        return SyncCounts(len(changed) - len(updated), len(updated), len(removed))

    def renew(
        self,
        data: str | os.PathLike[str] | InputSettings | None = None,
        *,
        remove_missing: bool = False,
        rank: int | None = None,
        whitening: float | None = None,
        store_text: bool | None = None,
        encoder: EncoderSource = None,
        **settings: Any,
    ) -> None:
        """Train the words, or fit the encoder, again, and encode every document anew.

        It keeps what the index was made with, unless that is given as for `riemb.index`. With
        `data`, it has the documents that a sync with that data would leave.
        """
        chosen = IndexSettings(rank, whitening, store_text, encoder, settings)
        with self._lock:
            with self._changing(), self.reading() as stored:
                synced = None if data is None else self.source_of(data)
                storage, fitted = renewed_storage(stored, synced, remove_missing, chosen, self.work)
            if self._storage.path is not None:
                self._renewed = vars(self).pop("_storage")
            self.device = fitted.device
            self._opening = Opening(fitted.device, fitted.tokenizer.split, None, fitted)
            self._open(storage)

    def check_unchanged(self, settings: IndexSettings) -> None:
        """Refuse a setting that a change to this index would ignore."""
        with self.reading() as stored:
            fixed = stored.encoder.made_with() | {"store_text": stored.header.store_text}
        settings.check_unchanged(fixed)

    def save(self, path: str | os.PathLike[str] | None = None, *, overwrite: bool = False) -> None:
        """Write the changes to the index's own folder, or write it whole to another.

        That folder is then its own. What it held is replaced only with `overwrite`. If saving
        fails, the changes stay in the index, and can be saved again.
        """
        with self._lock:
            if path is None:
                if (file := (self._renewed or self._storage).path) is None:
                    raise InputError("this index has no folder yet; name one")
                path = file.parent
            with claim(Path(path).expanduser()) as folder:
                self.save_in(folder, overwrite)

    def save_in(self, folder: RunFolder, overwrite: bool) -> None:
        with self._lock:
            target = folder.path / INDEX
            is_own = self._storage.is_file(target)
            if not is_own:
                folder.check_empty(
                    overwrite or bool(self._renewed and self._renewed.is_file(target))
                )
            if self._storage.format < FORMAT:
                self._open(self._storage if is_own else self._storage.copy())
                with self._storage.changing():
                    upgrade(self._storage)
            if is_own:
                self._storage.commit()
            else:
                self._write_whole(folder)
            folder.finish(self._card())

    def _write_whole(self, folder: RunFolder) -> None:
        target = folder.path / INDEX
        if self._storage.path == target.resolve():  # its file was replaced or deleted
            self._open(self._storage.copy())
        if self._renewed is not None:
            self._renewed.close()
        writer = WriterLock(target)
        writer.acquire()
        try:
            folder.commit_index(self._storage.write_to, Storage.can_open(target))
        finally:
            writer.release()
        self._renewed = None
        self._open(Storage(target))

    def _card(self) -> Card:
        with self._storage.reading():
            encoder, keeps_text = self._open_encoder(), self._storage.header().store_text
        settings = {key: encoder.made_with()[key] for key in ("dim", "rank", "whitening")}
        settings |= {"tokenizer": encoder.tokenizer.describe(), "store_text": keeps_text}
        held = "each passage's word counts, and the documents' ids and fields"
        if keeps_text:
            held = f"**the documents' full text**, {held}"
        record = encoder.pretrained.record() if encoder.pretrained else None
        return Card("index", settings, {}, held, record)

    def close(self) -> None:
        """Drop any unsaved changes, and let other writers in. The index cannot be used again."""
        with self._lock:
            for storage in filter(None, (self._renewed, self._storage)):
                storage.close()

    def to_model(self) -> Model:
        """A new `Model`, with one density for each whole document."""
        with self.reading() as stored:
            return Model.of(density_run(stored))

    def copy(self, encoder: EncoderSource = None) -> Self:
        """An index in a temporary file, which has no folder yet."""
        with self._lock:
            return type(self)(self._storage.copy(), self._opening._replace(location=encoder))  # type: ignore[arg-type]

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
                texts_of_block = [query.text for query in block]
                rankers = self._rankers(stored, texts_of_block, method, unknown)
                for query, ranker in zip(block, rankers, strict=True):
                    tokenizer, text_of = stored.encoder.tokenizer.in_sequence, stored.text_of
                    yield (
                        stored,
                        rank_with_operators(stored, query, k, allowed, ranker, tokenizer, text_of),
                    )
        report_unknown(unknown)

    def _rankers(
        self,
        stored: StoredPassages,
        texts: list[Text],
        method: str | None,
        unknown: list[tuple[Sequence[str], list[str]]],
    ) -> Iterator[Callable[[int, np.ndarray | None], Ranked]]:
        """For each text, a function from k and the allowed slots to its hits."""
        encoder = stored.encoder
        method = method or ("words" if stored.header.uncounted else "hybrid")
        # A point can be fitted only where whole documents can be pooled from their word counts.
        methods = ["hybrid", "words", "fit"] if encoder.pools_counts else ["hybrid", "words"]
        if method not in (*methods, *encoder.methods):
            raise InputError(f"for this index, method is {' or '.join(methods)}; got {method!r}")
        if method == "fit":
            yield from (partial(self._by_fit, stored, text) for text in texts)
            return
        for text, query in zip(texts, encoder.encode_queries(texts), strict=True):
            words = encoder.tokens(text)
            unknown.append((words, stored.unknown(words)))
            yield partial(rank, stored, words, query, encoder.methods[method])

    @contextmanager
    def reading(self) -> Iterator[StoredPassages]:
        """One state of the index, which no other process can change meanwhile."""
        with self._lock, self._storage.reading() as state:
            if self._stored is None or state != self._state:
                self._stored = self._model = None
                self._stored = StoredPassages(self._storage, self._open_encoder())
                self._state = state
            yield self._stored

    @contextmanager
    def _changing(self) -> Iterator[Change]:
        with self._lock, self._storage.changing():
            upgrade(self._storage)
            change = Change(self._storage, self._open_encoder(), self.work)
            yield change
            change.finish()

    def _open_encoder(self) -> TextEncoder:
        """The stored one, which another job may have replaced. Loaded weights are used again."""
        opening = self._opening._replace(words=self._storage)
        encoder = restored(self._storage.encoder_state(), opening)
        self._opening = self._opening._replace(location=None, earlier=encoder)
        return encoder

    def ranked(
        self, text: Text, k: int, method: str | None, where: Where | None, operators: bool
    ) -> Ranked:
        with self.reading() as stored:
            (ranked,) = self.rank(checked_texts([text]), k, method, where, operators)
            if not len(ranked.rows):
                words = stored.encoder.tokens(parse_query(text, operators).text)
                if len(stored.unknown(words)) == len(words):
                    raise InputError(f"the text has no known word: {text!r:.80}")
            return ranked

    def _by_fit(
        self, stored: StoredPassages, text: Text, k: int, allowed: np.ndarray | None
    ) -> Ranked:
        """This method compares whole documents, so each is shown by its first slot."""
        slots = np.unique(stored.owners, return_index=True)[1][-len(stored) :]
        depth = k if allowed is None else len(stored)
        self._model = self._model or self.to_model()
        (found,) = rank_documents(self._model, [text], depth, "fit")
        kept = slice(None) if allowed is None else np.isin(found.rows, stored.owners[allowed])
        return Ranked(slots[found.rows[kept]], found.rows[kept], found.scores[kept])

    def _given(self, texts: Data, ids: Ids, fields: Fields) -> tuple[InputSettings, Source]:
        if isinstance(texts, str):
            raise InputError("expected a list of texts or a Path, got one string; put it in a list")
        return self.source_of(texts, ids, fields)

    def source_of(
        self, given: Data | None, ids: Ids = None, fields: Fields = None, **reading: Any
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
            sources = Sources(self._storage)
        data = sources.with_keys(data if data.path or data.name else sources.first(data))
        source = find_source(data, IndexOptions)
        return replace(data, name=source.name), source

    def _open(self, storage: Storage) -> None:
        """Closing a storage drops its unsaved changes, and their lock."""
        if (earlier := vars(self).get("_storage")) is not storage:
            if earlier is not None:
                earlier.close()
            weakref.finalize(self, storage.close)
        self._storage, self._stored, self._model = storage, None, None

    def __getstate__(self) -> dict[str, Any]:
        with self._lock, tempfile.TemporaryDirectory() as folder:
            path = Path(folder, INDEX)
            self._storage.write_to(path)
            return {"file": path.read_bytes(), "tokenizer": self._opening.split}

    def __setstate__(self, state: dict[str, Any]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, INDEX)
            path.write_bytes(state["file"])
            with closing(Storage(path)) as stored:
                Index.__init__(self, stored.copy(), Opening(split=state["tokenizer"]))
