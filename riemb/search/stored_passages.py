"""One state of an index, as a query reads it."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import groupby
from typing import Any

import numpy as np

from riemb.public import public
from riemb.search.collection import ENTRY, Passages, Term
from riemb.search.database import BLOCK_SLOTS, Database
from riemb.search.encoder_store import EncoderStore
from riemb.search.filters import Where, matching_keys
from riemb.search.quantizing import decode_bases
from riemb.search.ranking import Ranked
from riemb.search.word_store import WordStore
from riemb.text.annotations import Annotations, Annotator
from riemb.text.labels import DECIMAL_COMMA, SingleClass
from riemb.text.source import Document

# A term's count in a passage's bag of words.
BAG = np.dtype([("term", "<u4"), ("count", "<u2")])
_MOST_TOKENS = 1 << 16


@public
@dataclass(frozen=True)
class Passage:
    """A hit. `text` is the document's `[start:end]`, or None if the index keeps no text of it."""

    id: str | None
    score: float
    text: str | None
    start: int
    end: int
    fields: dict[str, Any]
    row: int


class StoredPassages(Passages):
    def __init__(self, database: Database, words: WordStore | EncoderStore) -> None:
        self.database, self.words = database, words
        (size,) = database.execute("SELECT total(length(owners)) / 4 FROM blocks").fetchone()
        keys, lengths = np.empty(int(size), np.int32), np.empty(int(size), np.int32)
        vectors = np.empty((int(size), words.vector_dim), np.int8)
        self._blocks: list[int] = []
        self._tokens: dict[str, tuple[Term, np.ndarray]] = {}  # those that queries have had
        self.is_counted = not database.fact("uncounted")
        for block, *blobs in database.execute("SELECT * FROM blocks"):
            self._blocks.append(block)
            for array, blob in zip((keys, lengths, vectors), blobs, strict=True):
                target = array[block * BLOCK_SLOTS :][:BLOCK_SLOTS]
                target[:] = np.frombuffer(blob, array.dtype).reshape(target.shape)
        # A document's row is its place among the keys that are in use. Key 0 marks a free slot.
        in_use = np.bincount(keys, minlength=1) > 0
        in_use[0] = False
        self.keys = np.flatnonzero(in_use)
        super().__init__((in_use.cumsum(dtype=np.int32) - 1)[keys], lengths, vectors)

    def terms(self, tokens: Sequence[str]) -> list[Term]:
        return [self._token(token)[0] for token in tokens]

    def word_vectors(self, tokens: Sequence[str]) -> np.ndarray:
        vectors = [self._token(token)[1] for token in tokens]
        return np.array(vectors, np.float32).reshape(-1, self.words.dim)

    def knows(self, token: str) -> bool:
        term, vector = self._token(token)
        return bool(term.passages or vector.any())

    def entries(self, term: Term) -> np.ndarray:
        keys = [block << 32 | term.number for block in self._blocks]
        blobs = self.database.where_in("SELECT entries FROM postings WHERE key", keys).fetchall()
        return np.frombuffer(b"".join([blob for (blob,) in blobs]), ENTRY)

    def bases(self, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        codes = dict(self.database.where_in("SELECT * FROM bases WHERE slot", slots.tolist()))
        return decode_bases([codes[slot] for slot in slots.tolist()], self.words.dim)

    def _token(self, token: str) -> tuple[Term, np.ndarray]:
        if token not in self._tokens:
            if len(self._tokens) >= _MOST_TOKENS:
                self._tokens.clear()
            statement = "SELECT number, passages FROM terms WHERE term = ?"
            term = Term(*self.database.execute(statement, [token]).fetchone() or (0, 0))
            self._tokens[token] = term, self.words.vectors([token], spell=True)[0]
        return self._tokens[token]

    def shown(self, ranked: Ranked, k: int) -> list[Passage]:
        statement = (
            "SELECT id, notes, start, end FROM passages "
            "JOIN documents ON key = document WHERE slot = ?"
        )
        found, text_of = [], cache(self.text_of)  # many hits may lie in one long document
        for slot, row, score in zip(*(part[:k].tolist() for part in ranked), strict=True):
            name, notes, start, end = self.database.execute(statement, [slot]).fetchone()
            whole = text_of(row)
            text = None if whole is None else whole[start:end]
            found.append(Passage(name, score, text, start, end, json.loads(notes)[0], row))
        return found

    def text_of(self, row: int) -> str | None:
        statement = "SELECT text FROM documents WHERE key = ?"
        (text,) = self.database.execute(statement, [int(self.keys[row])]).fetchone()
        return None if text is None else decoded(text)

    def allowed_slots(self, where: Where | None) -> np.ndarray | None:
        """A mask of the passages whose documents fit the filter."""
        if where is None:
            return None
        return np.append(matching_keys(self.database, self.keys, where), False).take(self.owners)

    def documents(self) -> Iterator[Document]:
        """In the order of their rows. One whose text is not kept has None for it."""
        for name, notes, text in self.database.execute("SELECT id, notes, text FROM documents"):
            fields, label, split = json.loads(notes)
            yield Document(None if text is None else decoded(text), label, split, name, fields)  # type: ignore[arg-type]

    def bags(self) -> Iterator[np.ndarray]:
        """For each document, the bags of its passages, end to end."""
        rows = self.database.execute("SELECT document, bag FROM passages ORDER BY document")
        for _, own in groupby(rows, lambda row: row[0]):
            yield np.frombuffer(b"".join(bag for _, bag in own), BAG)

    @cached_property
    def ids(self) -> list[str | None] | None:
        ids = [name for (name,) in self.database.execute("SELECT id FROM documents ORDER BY key")]
        return None if ids and all(name is None for name in ids) else ids

    @cached_property
    def annotations(self) -> Annotations:
        annotator = Annotator(self.database.fact("data")["exact_labels"])
        for name, notes in self.database.execute("SELECT id, notes FROM documents"):
            _, label, split = json.loads(notes)
            if isinstance(label, str) and DECIMAL_COMMA.fullmatch(label):
                label = SingleClass(label)
            annotator.add(Document("", label, split, name))
        return annotator.annotations()


def decoded(text: bytes) -> str:
    return text.decode(errors="surrogatepass")
