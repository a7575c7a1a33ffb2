"""Writes passages into the slots of an index, and takes them out again."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count, pairwise

import numpy as np

from riemb.search.collection import ENTRY
from riemb.search.database import BLOCK_SLOTS, Database
from riemb.search.quantizing import encode_bases, encode_vectors
from riemb.search.stored_passages import BAG
from riemb.text.bags import Bags

_MOST_COUNT = 2**16 - 1


def free_slots(database: Database) -> Iterator[int]:
    """Those that removals have left, and then new ones."""
    end = 0
    for block, owners in database.execute("SELECT block, owners FROM blocks").fetchall():
        keys = np.frombuffer(owners, np.int32)
        yield from (block * BLOCK_SLOTS + np.flatnonzero(keys == 0)).tolist()
        end = block * BLOCK_SLOTS + len(keys)
    yield from count(end)


def insert_passages(
    database: Database, places: np.ndarray, tokens: Sequence[Sequence[str]], dim: int
) -> None:
    """`places` has a row of slot, document key, start and end for each, by rising slot."""
    local: dict[str, int] = defaultdict(count().__next__)
    bags = Bags.of_rows(map(local.__getitem__, own) for own in tokens)
    owners, words, counts = bags.distinct()
    terms = count_terms(database, list(local), np.bincount(words))[words]
    # A bag in the order of `local` would spell out its text.
    order = np.argsort(owners.astype(np.int64) << 32 | terms)
    slots, terms, counts = places[:, 0], terms[order], counts[order].clip(max=_MOST_COUNT)

    pairs = np.rec.fromarrays([terms, counts], BAG).view(np.ndarray)
    spans = pairwise(np.searchsorted(owners, np.arange(len(slots) + 1)).tolist())
    rows = (
        (*place, pairs[a:b].tobytes()) for place, (a, b) in zip(places.tolist(), spans, strict=True)
    )
    database.execute_many("INSERT INTO passages VALUES (?, ?, ?, ?, ?)", rows)

    keys = slots[owners] // BLOCK_SLOTS << 32 | terms
    order = np.argsort(keys, kind="stable")
    entries = np.rec.fromarrays([slots[owners][order], counts[order]], ENTRY).view(np.ndarray)
    keys, starts = np.unique(keys[order], return_index=True)
    earlier = dict(database.where_in("SELECT * FROM postings WHERE key", keys.tolist()))
    parts = zip(keys.tolist(), pairwise([*starts.tolist(), len(entries)]), strict=True)
    postings = ((key, earlier.get(key, b"") + entries[a:b].tobytes()) for key, (a, b) in parts)
    database.execute_many("REPLACE INTO postings VALUES (?, ?)", postings)
    for block, own, at in _by_block(slots):
        with _edited(database, block, at, dim) as (keys, lengths, _):
            keys[at], lengths[at] = places[own, 1], bags.lengths[own]


def wait(database: Database, slot: int, text: str) -> None:
    """Keep a passage's text until it is encoded."""
    database.execute(
        "REPLACE INTO waiting VALUES (?, ?)", [slot, text.encode(errors="surrogatepass")]
    )


def count_terms(database: Database, terms: list[str], passages: np.ndarray) -> np.ndarray:
    """Count so many more passages for each term, and give the terms' numbers.

    A term's number is its hash, or the next free one, and so says nothing of where it occurred.
    """
    numbers = dict(database.where_in("SELECT term, number FROM terms WHERE term", terms))
    wanted = {term: zlib.crc32(term.encode()) >> 1 for term in sorted(set(terms) - numbers.keys())}
    taken: set[int] = set()
    while wanted:
        rows = database.where_in("SELECT number FROM terms WHERE number", wanted.values())
        taken.update(number for (number,) in rows)
        for term, number in wanted.items():
            if number not in taken:
                numbers[term] = number
                taken.add(number)
        wanted = {term: number + 1 for term, number in wanted.items() if term not in numbers}
    found = [numbers[term] for term in terms]
    database.execute_many(
        "INSERT INTO terms VALUES (?, ?, ?) "
        "ON CONFLICT (number) DO UPDATE SET passages = passages + excluded.passages",
        sorted(zip(found, terms, passages.tolist(), strict=True)),
    )
    return np.array(found, np.int64)


def write_geometry(
    database: Database,
    slots: np.ndarray,
    factors: np.ndarray,
    vectors: np.ndarray,
    lengths: np.ndarray | None = None,
) -> None:
    """`lengths` are for passages whose words are not known."""
    write_codes(database, slots, encode_bases(factors), encode_vectors(vectors), lengths)


def write_codes(
    database: Database,
    slots: np.ndarray,
    bases: Sequence[bytes],
    vectors: np.ndarray,
    lengths: np.ndarray | None = None,
) -> None:
    database.execute_many(
        "REPLACE INTO bases VALUES (?, ?)", zip(slots.tolist(), bases, strict=True)
    )
    for block, own, at in _by_block(slots):
        with _edited(database, block, at, vectors.shape[1]) as (_, stored_lengths, stored):
            stored[at] = vectors[own]
            if lengths is not None:
                stored_lengths[at] = lengths[own]


def delete_passages(database: Database, documents: list[int], dim: int) -> set[int]:
    """Delete those of the documents with these keys, and give the numbers of their terms."""
    slots = [s for (s,) in database.where_in("SELECT slot FROM passages WHERE document", documents)]
    met: set[int] = set()
    for block, _, at in _by_block(np.array(slots, np.int64)):
        own = (block * BLOCK_SLOTS + at).tolist()
        bags = b"".join(
            bag for (bag,) in database.where_in("SELECT bag FROM passages WHERE slot", own)
        )
        terms, counts = np.unique(np.frombuffer(bags, BAG)["term"], return_counts=True)
        fewer = zip(counts.tolist(), terms.tolist(), strict=True)
        database.execute_many("UPDATE terms SET passages = passages - ? WHERE number = ?", fewer)
        met.update(terms.tolist())
        stays = np.ones(BLOCK_SLOTS, bool)
        stays[at] = False
        keys = [block << 32 | term for term in terms.tolist()]
        rows = database.where_in("SELECT * FROM postings WHERE key", keys).fetchall()
        database.where_in("DELETE FROM postings WHERE key", keys)
        arrays = ((key, np.frombuffer(blob, ENTRY)) for key, blob in rows)
        kept = ((key, e[stays[e["slot"] % BLOCK_SLOTS]].tobytes()) for key, e in arrays)
        database.execute_many("INSERT INTO postings VALUES (?, ?)", (row for row in kept if row[1]))
        for table in "passages", "bases":
            database.where_in(f"DELETE FROM {table} WHERE slot", own)
        with _edited(database, block, at, dim) as parts:
            for part in parts:
                part[at] = 0
    return met


def _by_block(slots: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Each block, with the mask of these slots that lie in it, and their places there."""
    for block in np.unique(slots // BLOCK_SLOTS).tolist():
        own = slots // BLOCK_SLOTS == block
        yield block, own, slots[own] % BLOCK_SLOTS


@contextmanager
def _edited(database: Database, block: int, at: np.ndarray, dim: int) -> Iterator[list[np.ndarray]]:
    """A block's document keys, lengths and vectors, long enough to hold the places `at`."""
    row = database.execute("SELECT * FROM blocks WHERE block = ?", [block]).fetchone()
    blobs, size = row[1:] if row else [b""] * 3, int(at.max()) + 1
    padded = [
        bytearray(blob.ljust(size * w, b"\0")) for blob, w in zip(blobs, (4, 4, dim), strict=True)
    ]
    vectors = np.frombuffer(padded[2], np.int8).reshape(-1, dim)
    yield [np.frombuffer(padded[0], np.int32), np.frombuffer(padded[1], np.int32), vectors]
    database.execute("REPLACE INTO blocks VALUES (?, ?, ?, ?)", [block, *padded])
