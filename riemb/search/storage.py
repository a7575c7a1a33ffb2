"""`Storage`: the tables of an index, and every statement that reads or changes them."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load, save
from torch import Tensor

from riemb.config.settings import StoredInput, from_stored
from riemb.encoders.base import EncoderState
from riemb.errors import UserError
from riemb.search.database import Database
from riemb.search.fields import listed_values
from riemb.store.migration import FORMAT

# Passages are numbered by slot, and a row of `blocks` or `postings` covers so many slots. So a
# change rewrites rows of a bounded size, however large the index is.
BLOCK_SLOTS = 1 << 14
# A term's count in a passage's bag of words.
BAG = np.dtype([("term", "<u4"), ("count", "<u2")])
_ROWS_AT_ONCE = 1 << 14

Block = tuple[bytes, bytes, bytes]  # each slot's document key, length and int8 vector


@dataclass
class Header:
    """What an index says of itself. The first source is the data that it was made from."""

    sources: list[StoredInput]
    store_text: bool = True
    own_words: bool = True  # false if the word vectors came from a checkpoint
    settings: dict[str, Any] | None = None  # the keywords that its words were trained with
    tokens: dict[str, float] | None = None  # how many came, and how many of those had no vector
    fitted_passages: int | None = None  # how many there were when the encoder was fitted
    uncounted: bool = False  # whether some documents came without word counts


class Storage(Database):
    tables = {  # noqa: RUF012
        "facts": "(name TEXT PRIMARY KEY, value TEXT)",
        "words": "(word TEXT UNIQUE, count INTEGER, vector BLOB)",
        "other_tables": "(name TEXT, points BLOB)",
        "documents": "(key INTEGER PRIMARY KEY, id TEXT UNIQUE, digest BLOB, notes TEXT, "
        "text BLOB, source INTEGER DEFAULT 0)",
        "fields": "(name TEXT, value TEXT, document INTEGER, PRIMARY KEY (name, value, document)) "
        "WITHOUT ROWID",
        "passages": "(slot INTEGER PRIMARY KEY, document INTEGER, start INTEGER, end INTEGER, "
        "bag BLOB)",
        "terms": "(number INTEGER PRIMARY KEY, term TEXT UNIQUE, passages INTEGER)",
        "postings": "(key INTEGER PRIMARY KEY, entries BLOB)",
        "bases": "(slot INTEGER PRIMARY KEY, codes BLOB)",
        "blocks": "(block INTEGER PRIMARY KEY, owners BLOB, lengths BLOB, vectors BLOB)",
    }
    after_creating = "CREATE INDEX passages_of ON passages (document)"
    after_opening = "CREATE TEMP TABLE waiting (slot INTEGER PRIMARY KEY, text)"

    @classmethod
    def can_open(cls, path: Path) -> bool:
        try:
            with closing(cls(path)) as storage, storage.reading():
                return bool(storage._fact("words") or storage._fact("encoder"))
        except UserError:
            return False

    def header(self) -> Header:
        facts = {name: self._fact(name) for name in vars(Header([])) if name != "sources"}
        stored = [self._fact("data"), *(self._fact("other_data") or ())]
        sources = [from_stored(data, StoredInput) for data in stored]
        return Header(sources, **{key: value for key, value in facts.items() if value is not None})

    def write_header(self, header: Header) -> None:
        facts = asdict(header)
        first, *others = facts.pop("sources")
        self._set_facts(data=first, other_data=others, **facts)

    def _fact(self, name: str) -> Any:
        row = self._one("SELECT value FROM facts WHERE name = ?", name)
        return row and json.loads(row[0])

    def _set_facts(self, **facts: Any) -> None:
        rows = [(name, json.dumps(value)) for name, value in facts.items()]
        self._execute_many("REPLACE INTO facts VALUES (?, ?)", rows)

    # The encoder.

    def encoder_state(self) -> EncoderState:
        """Without a table of words, which is read through the methods below."""
        if (manifest := self._fact("words")) is not None:
            return EncoderState(manifest | {"kind": "words"}, {})
        row = self._one("SELECT points FROM other_tables")
        return EncoderState(self._fact("encoder"), load(row[0]) if row else {})

    def write_encoder(self, state: EncoderState) -> None:
        self._execute("DELETE FROM other_tables")
        if state.words is None:
            self._set_facts(encoder=state.facts)
            if state.tensors:
                row = "statistics", save(state.tensors)
                self._execute("INSERT INTO other_tables VALUES (?, ?)", row)
            return
        tensors = dict(state.tensors)
        counts = tensors.pop("word_counts").tolist()
        tables = {name: points[..., 0].float().cpu().numpy() for name, points in tensors.items()}
        vectors = (vector.tobytes() for vector in tables.pop("words"))
        rows = zip(state.words, counts, vectors, strict=True)
        self._execute_many("INSERT INTO words VALUES (?, ?, ?)", rows)
        for name, table in tables.items():
            parts = np.array_split(table, 1 + len(table) // _ROWS_AT_ONCE)
            blobs = ((name, part.tobytes()) for part in parts)
            self._execute_many("INSERT INTO other_tables VALUES (?, ?)", blobs)
        self._set_facts(words=state.facts)

    def has_word(self, word: str) -> bool:
        return bool(self._one("SELECT 1 FROM words WHERE word = ?", word))

    def have_words(self, words: list[str]) -> np.ndarray:
        known = {word for (word,) in self._where_in("SELECT word FROM words WHERE word", words)}
        return np.array([word in known for word in words], bool)

    def has_subwords(self) -> bool:
        return bool(self._one("SELECT 1 FROM other_tables"))

    def word_vectors(self, words: Sequence[str], dim: int) -> np.ndarray:
        """`(n, d)`, with zeros for a word that the table lacks."""
        blobs = dict(self._where_in("SELECT word, vector FROM words WHERE word", words))
        zeros = bytes(4 * dim)
        joined = bytearray().join(blobs.get(word, zeros) for word in words)
        return np.frombuffer(joined, np.float32).reshape(-1, dim)

    def read_words(self, dim: int) -> tuple[list[str], dict[str, Tensor]]:
        rows = self._execute("SELECT * FROM words ORDER BY rowid").fetchall()
        blobs = {"words": [vector for _, _, vector in rows]}
        for name, points in self._execute("SELECT * FROM other_tables ORDER BY rowid"):
            blobs.setdefault(name, []).append(points)
        tensors = {"word_counts": torch.tensor([count for _, count, _ in rows], dtype=torch.int64)}
        for name, parts in blobs.items():
            numbers = np.frombuffer(bytearray().join(parts), np.float32)
            tensors[name] = torch.from_numpy(numbers.reshape(-1, dim, 1))
        return [word for word, _, _ in rows], tensors

    # Documents. Each has a key, and its notes are its fields, label and split as JSON.

    def insert_document(
        self,
        key: int | None,
        name: str | None,
        digest: bytes,
        notes: str,
        text: bytes | None,
        source: int,
    ) -> int | None:
        """Gives its key, or None if the id is taken."""
        try:
            row = key, name, digest, notes, text, source
            key = self._execute("INSERT INTO documents VALUES (?, ?, ?, ?, ?, ?)", row).lastrowid
        except sqlite3.IntegrityError:
            return None
        self._list_fields(key, notes)
        return key

    def _list_fields(self, key: int | None, notes: str) -> None:
        if rows := [(*pair, key) for pair in sorted(listed_values(notes))]:
            self._execute_many("INSERT INTO fields VALUES (?, ?, ?)", rows)

    def delete_documents(self, keys: list[int]) -> None:
        rows = [
            (*pair, key)
            for key, _, notes, _ in self.described(keys)
            for pair in listed_values(notes)
        ]
        self._execute_many("DELETE FROM fields WHERE name = ? AND value = ? AND document = ?", rows)
        self._where_in("DELETE FROM documents WHERE key", keys)

    def keys_of(self, ids: Iterable[str]) -> dict[str, int]:
        return dict(self._where_in("SELECT id, key FROM documents WHERE id", ids))

    def ids(self) -> dict[int, str | None]:
        """By key, in the order of the rows."""
        return dict(self._execute("SELECT key, id FROM documents ORDER BY key"))

    def described(self, keys: Iterable[int]) -> list[tuple[int, str | None, str, int]]:
        """The key, id, notes and source of these documents."""
        statement = "SELECT key, id, notes, source FROM documents WHERE key"
        return self._where_in(statement, keys).fetchall()

    def digests(self) -> list[tuple[int, str | None, bytes, int]]:
        """Every document's key, id, digest and source."""
        return self._execute("SELECT key, id, digest, source FROM documents").fetchall()

    def notes(self) -> Iterator[tuple[int, str | None, str]]:
        return self._execute("SELECT key, id, notes FROM documents")

    def documents(self) -> Iterator[tuple[str | None, str, str | None]]:
        """Every document's id, notes and text."""
        for name, notes, text in self._execute("SELECT id, notes, text FROM documents"):
            yield name, notes, decoded(text)

    def text_of(self, key: int) -> str | None:
        return decoded(self._one("SELECT text FROM documents WHERE key = ?", key)[0])

    def keys_without_text(self) -> set[int]:
        return {key for (key,) in self._execute("SELECT key FROM documents WHERE text IS NULL")}

    def assign_source(self, keys: Iterable[int], source: int) -> None:
        self._where_in("UPDATE documents SET source = ?1 WHERE source != ?1 AND key", keys, source)

    def field_values(self, name: str, only: list[str] | None) -> list[tuple[str, int]]:
        """A field's plain values, or `only` these, each with the key of a document that has it."""
        if self.format < 5:
            pairs = ((value, key) for named, value, key in self._unlisted_fields() if named == name)
            return [pair for pair in pairs if only is None or pair[0] in only]
        statement = "SELECT value, document FROM fields WHERE name = ?"
        if only is None:
            return self._execute(statement, [name]).fetchall()
        return self._where_in(f"{statement} AND value", only, name).fetchall()

    def field_names(self) -> list[str]:
        if self.format < 5:
            return sorted({name for name, _, _ in self._unlisted_fields()})
        return [name for (name,) in self._execute("SELECT DISTINCT name FROM fields")]

    def _unlisted_fields(self) -> Iterator[tuple[str, str, int]]:
        """An index of format 4 lists only hashes, until it is next saved."""
        for key, _, notes in self.notes():
            yield from ((*pair, key) for pair in listed_values(notes))

    # Passages, by slot.

    def insert_passages(self, rows: Iterable[Sequence[Any]]) -> None:
        """Each has a slot, a document's key, a start, an end and a bag."""
        self._execute_many("INSERT INTO passages VALUES (?, ?, ?, ?, ?)", rows)

    def delete_passages(self, slots: list[int]) -> None:
        self._where_in("DELETE FROM passages WHERE slot", slots)
        self._where_in("DELETE FROM bases WHERE slot", slots)

    def slots_of(self, keys: list[int]) -> list[int]:
        return [
            slot for (slot,) in self._where_in("SELECT slot FROM passages WHERE document", keys)
        ]

    def place_of(self, slot: int) -> tuple[str | None, str, int, int]:
        """Its document's id and notes, and its start and end."""
        statement = "SELECT id, notes, start, end FROM passages JOIN documents ON key = document"
        return self._one(f"{statement} WHERE slot = ?", slot)

    def bags(self, slots: list[int]) -> list[bytes]:
        blobs = dict(self._where_in("SELECT slot, bag FROM passages WHERE slot", slots))
        return [blobs[slot] for slot in slots]

    def bags_by_document(self) -> Iterator[tuple[int, bytes]]:
        return self._execute("SELECT document, bag FROM passages ORDER BY document")

    def bases(self, slots: list[int]) -> list[bytes]:
        codes = dict(self._where_in("SELECT * FROM bases WHERE slot", slots))
        return [codes[slot] for slot in slots]

    def write_bases(self, slots: list[int], codes: Sequence[bytes]) -> None:
        self._execute_many("REPLACE INTO bases VALUES (?, ?)", zip(slots, codes, strict=True))

    def count_slots(self) -> int:
        return int(self._one("SELECT total(length(owners)) / 4 FROM blocks")[0])

    def blocks(self) -> Iterator[tuple[int, bytes, bytes, bytes]]:
        return self._execute("SELECT * FROM blocks")

    def keys_and_lengths(self) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """For each block. Key 0 marks a free slot."""
        rows = self._execute("SELECT block, owners, lengths FROM blocks").fetchall()
        for block, keys, lengths in rows:
            yield block, np.frombuffer(keys, np.int32), np.frombuffer(lengths, np.int32)

    def block(self, number: int) -> Block:
        row = self._one("SELECT owners, lengths, vectors FROM blocks WHERE block = ?", number)
        return row or (b"", b"", b"")

    def write_block(self, number: int, parts: Sequence[bytearray]) -> None:
        self._execute("REPLACE INTO blocks VALUES (?, ?, ?, ?)", [number, *parts])

    # The texts of new passages wait in a temporary table until they are encoded.

    def wait(self, slot: int, text: str) -> None:
        row = slot, text.encode(errors="surrogatepass")
        self._execute("REPLACE INTO waiting VALUES (?, ?)", row)

    def wait_all(self) -> None:
        rows = self._execute(
            "SELECT slot, text, start, end FROM passages JOIN documents ON key = document "
            "WHERE slot NOT IN (SELECT slot FROM waiting)"
        )
        for slot, text, start, end in rows:
            self.wait(slot, (decoded(text) or "")[start:end])

    def count_waiting(self) -> int:
        return self._one("SELECT count(*) FROM waiting")[0]

    def waiting(self, size: int) -> Iterator[dict[int, str]]:
        """The texts by slot, so many at a time."""
        rows = self._execute("SELECT slot, text FROM waiting ORDER BY slot")
        while block := rows.fetchmany(size):
            yield {slot: decoded(text) or "" for slot, text in block}

    def clear_waiting(self) -> None:
        self._execute("DELETE FROM waiting")

    # Terms, and their postings. A posting's key is its block << 32 | its term's number.

    def term(self, token: str) -> tuple[int, int]:
        """Its number, and how many passages hold it."""
        return self._one("SELECT number, passages FROM terms WHERE term = ?", token) or (0, 0)

    def terms(self, numbers: Iterable[int] | None = None) -> list[tuple[int, str, int]]:
        """The number, the spelling and the count of passages, by rising number."""
        if numbers is None:
            return self._execute("SELECT * FROM terms ORDER BY number").fetchall()
        return sorted(self._where_in("SELECT * FROM terms WHERE number", numbers))

    def term_numbers(self, terms: list[str]) -> dict[str, int]:
        return dict(self._where_in("SELECT term, number FROM terms WHERE term", terms))

    def add_to_terms(self, rows: Iterable[tuple[int, str | None, int]]) -> None:
        """Each has a number, a spelling if it may be new, and so many more passages."""
        self._execute_many(
            "INSERT INTO terms VALUES (?, ?, ?) "
            "ON CONFLICT (number) DO UPDATE SET passages = passages + excluded.passages",
            rows,
        )

    def drop_unused_terms(self, numbers: set[int], with_words: bool) -> None:
        unused = "terms WHERE passages <= 0 AND number"
        if with_words:
            terms = self._where_in(f"SELECT term FROM {unused}", numbers).fetchall()
            self._execute_many("DELETE FROM words WHERE word = ?", terms)
        self._where_in(f"DELETE FROM {unused}", numbers)

    def postings(self, keys: list[int]) -> dict[int, bytes]:
        return dict(self._where_in("SELECT * FROM postings WHERE key", keys))

    def write_postings(self, rows: Iterable[tuple[int, bytes]]) -> None:
        self._execute_many("REPLACE INTO postings VALUES (?, ?)", rows)

    def delete_postings(self, keys: list[int]) -> None:
        self._where_in("DELETE FROM postings WHERE key", keys)

    def upgrade(self, numbers: Mapping[int, int]) -> None:
        """From format 4, within a change. `numbers` gives each term's number its new one.

        Format 4 numbered terms as they first appeared, which spelt out the texts. It listed only
        hashes of the fields' values, and did not say which source a document came from.
        """
        terms = [(numbers[number], term, count) for number, term, count in self.terms()]
        postings = self._execute("SELECT * FROM postings").fetchall()
        passages = self._execute("SELECT * FROM passages").fetchall()
        # Emptying a table also overwrites its pages, in which the rows lay in the texts' order.
        for table in "terms", "postings", "passages":
            self._execute(f"DELETE FROM {table}")
        renumbered = np.zeros(1 + max(numbers, default=0), np.int64)
        renumbered[list(numbers)] = list(numbers.values())

        def new_bag(blob: bytes) -> bytes:
            bag = np.frombuffer(blob, BAG).copy()
            bag["term"] = renumbered[bag["term"]]
            return bag[bag["term"].argsort()].tobytes()

        self.add_to_terms(sorted(terms))
        self.write_postings(
            sorted((key >> 32 << 32 | numbers[key % (1 << 32)], blob) for key, blob in postings)
        )
        self.insert_passages((*place, new_bag(bag)) for *place, bag in passages)
        self._execute("ALTER TABLE documents ADD COLUMN source INTEGER DEFAULT 0")
        self._execute("DROP TABLE field_values")
        self._execute("DELETE FROM facts WHERE name = 'fields'")
        self._execute(f"CREATE TABLE fields {self.tables['fields']}")
        for key, _, notes in list(self.notes()):
            self._list_fields(key, notes)
        self._execute(f"PRAGMA user_version = {FORMAT}")

    def _one(self, statement: str, *values: object) -> Any:
        return self._execute(statement, values).fetchone()

    def _where_in(self, statement: str, values: Iterable[Any], *first: Any) -> sqlite3.Cursor:
        """Run a statement that ends in a column's name, for the rows that have these values."""
        listed = json.dumps(list(values))
        return self._execute(f"{statement} IN (SELECT value FROM json_each(?))", [*first, listed])


def decoded(text: bytes | None) -> str | None:
    return None if text is None else text.decode(errors="surrogatepass")
