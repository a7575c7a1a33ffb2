"""Writes passages into the slots of an index, and takes them out again."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count, pairwise

import numpy as np

from riemb.ranking.collection import ENTRY
from riemb.search.encoded_passages import Codes
from riemb.search.storage import BAG, BLOCK_SLOTS, Storage
from riemb.text.bags import Bags

_MOST_COUNT = 2**16 - 1


def free_slots(storage: Storage) -> Iterator[int]:
    """Those that removals have left, and then new ones."""
    end = 0
    for block, keys, _ in storage.keys_and_lengths():
        yield from (block * BLOCK_SLOTS + np.flatnonzero(keys == 0)).tolist()
        end = block * BLOCK_SLOTS + len(keys)
    yield from count(end)


def insert_passages(
    storage: Storage, places: np.ndarray, bags: Bags, spellings: list[str], dim: int
) -> None:
    """`places` has a row of slot, document key, start and end for each, by rising slot.

    The bags' tokens are places in `spellings`.
    """
    owners, words, counts = bags.distinct()
    terms = count_terms(storage, spellings, np.bincount(words))[words]
    # A bag in the order of `spellings` would spell out its text.
    order = np.argsort(owners.astype(np.int64) << 32 | terms)
    slots, terms, counts = places[:, 0], terms[order], counts[order].clip(max=_MOST_COUNT)

    blobs = _blobs([terms, counts], BAG, np.searchsorted(owners, np.arange(len(slots))))
    storage.insert_passages(
        (*place, bag) for place, bag in zip(places.tolist(), blobs, strict=True)
    )

    keys = slots[owners] // BLOCK_SLOTS << 32 | terms
    order = np.argsort(keys * BLOCK_SLOTS + slots[owners] % BLOCK_SLOTS)
    keys = keys[order]
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    distinct = keys[starts].tolist()
    blobs = _blobs([slots[owners][order], counts[order]], ENTRY, starts)
    earlier = storage.postings(distinct)
    parts = zip(distinct, blobs, strict=True)
    storage.write_postings((key, earlier.get(key, b"") + entries) for key, entries in parts)
    for block, inside, at in _by_block(slots):
        with _edited(storage, block, at, dim) as (keys, lengths, _):
            keys[at], lengths[at] = places[inside, 1], bags.lengths[inside]


def _blobs(columns: list[np.ndarray], record: np.dtype, starts: np.ndarray) -> Iterator[bytes]:
    """The columns' rows as records, cut at these rows. Slicing bytes is faster than an array."""
    whole = np.rec.fromarrays(columns, record).view(np.uint8).tobytes()
    bounds = [*(starts * record.itemsize).tolist(), len(whole)]
    return (whole[start:end] for start, end in pairwise(bounds))


def count_terms(storage: Storage, terms: list[str], passages: np.ndarray) -> np.ndarray:
    """Count so many more passages for each term, and give the terms' numbers."""
    by_term = storage.term_numbers(terms)
    new = set(terms) - by_term.keys()
    by_term |= _new_numbers(new, lambda numbers: [row[0] for row in storage.terms(numbers)])
    numbers = [by_term[term] for term in terms]
    storage.add_to_terms(sorted(zip(numbers, terms, passages.tolist(), strict=True)))
    return np.array(numbers, np.int64)


def _new_numbers(terms: set[str], in_use: Callable[[list[int]], list[int]]) -> dict[str, int]:
    """A term's number is its hash, or the next free one. So it does not say where it occurred."""
    wanted = {term: zlib.crc32(term.encode()) >> 1 for term in sorted(terms)}
    numbers, taken = {}, set()
    while wanted:
        taken.update(in_use(list(wanted.values())))
        for term, number in wanted.items():
            if number not in taken:
                numbers[term] = number
                taken.add(number)
        wanted = {term: number + 1 for term, number in wanted.items() if term not in numbers}
    return numbers


def upgrade(storage: Storage) -> None:
    """Bring an index up to the present format, within a change."""
    if storage.format < 5:
        earlier = {term: number for number, term, _ in storage.terms()}
        numbers = _new_numbers(set(earlier), lambda _: [])
        storage.upgrade({earlier[term]: number for term, number in numbers.items()})


def write_codes(
    storage: Storage, slots: np.ndarray, codes: list[Codes], lengths: np.ndarray | None = None
) -> None:
    """`lengths` are for passages whose words are not known."""
    storage.write_bases(slots.tolist(), [basis for basis, _ in codes])
    vectors = np.frombuffer(b"".join(vector for _, vector in codes), np.int8).reshape(
        len(slots), -1
    )
    for block, inside, at in _by_block(slots):
        with _edited(storage, block, at, vectors.shape[1]) as (_, stored_lengths, stored_vectors):
            stored_vectors[at] = vectors[inside]
            if lengths is not None:
                stored_lengths[at] = lengths[inside]


def delete_passages(storage: Storage, documents: list[int], dim: int) -> set[int]:
    """Delete those of the documents with these keys, and give the numbers of their terms."""
    met: set[int] = set()
    for block, _, at in _by_block(np.array(storage.slots_of(documents), np.int64)):
        slots = (block * BLOCK_SLOTS + at).tolist()
        pairs = np.frombuffer(b"".join(storage.bags(slots)), BAG)
        terms, counts = (part.tolist() for part in np.unique(pairs["term"], return_counts=True))
        storage.add_to_terms((term, None, -n) for term, n in zip(terms, counts, strict=True))
        met.update(terms)
        stays = np.ones(BLOCK_SLOTS, bool)
        stays[at] = False
        earlier = storage.postings([block << 32 | term for term in terms])
        storage.delete_postings(list(earlier))
        arrays = ((key, np.frombuffer(blob, ENTRY)) for key, blob in earlier.items())
        kept = ((key, entries[stays[entries["slot"] % BLOCK_SLOTS]]) for key, entries in arrays)
        storage.write_postings((key, entries.tobytes()) for key, entries in kept if len(entries))
        storage.delete_passages(slots)
        with _edited(storage, block, at, dim) as parts:
            for part in parts:
                part[at] = 0
    return met


def _by_block(slots: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Each block, with the mask of these slots that lie in it, and their places there."""
    for block in np.unique(slots // BLOCK_SLOTS).tolist():
        inside = slots // BLOCK_SLOTS == block
        yield block, inside, slots[inside] % BLOCK_SLOTS


@contextmanager
def _edited(storage: Storage, block: int, at: np.ndarray, dim: int) -> Iterator[list[np.ndarray]]:
    """A block's document keys, lengths and vectors, long enough to hold the places `at`."""
    blobs, size = storage.block(block), int(at.max()) + 1
    padded = [
        bytearray(blob.ljust(size * w, b"\0")) for blob, w in zip(blobs, (4, 4, dim), strict=True)
    ]
    vectors = np.frombuffer(padded[2], np.int8).reshape(-1, dim)
    yield [np.frombuffer(padded[0], np.int32), np.frombuffer(padded[1], np.int32), vectors]
    storage.write_block(block, padded)
