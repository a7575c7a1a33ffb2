"""Gives the new passages of an index their densities and vectors, from its word vectors."""

import numpy as np
import torch

from riemb.encoders.densities import Collection, write_densities
from riemb.io.bars import bar
from riemb.search import postings
from riemb.search.database import BLOCK_SLOTS, Database
from riemb.search.staleness import note_change
from riemb.search.stored_passages import BAG
from riemb.search.word_store import WordStore
from riemb.text.bags import Bags
from riemb.text.bm25 import inverse_frequency


def pool_words(
    database: Database,
    store: WordStore,
    slots: np.ndarray,
    device: torch.device,
    threads: int,
    progress: bool,
) -> None:
    """Words are weighted by the statistics of the whole index."""
    totals, tokens, unknown = np.zeros(2), 0, 0
    for owners, lengths in database.execute("SELECT owners, lengths FROM blocks"):
        keys, sizes = np.frombuffer(owners, np.int32), np.frombuffer(lengths, np.int32)
        totals += np.count_nonzero(keys), sizes.sum()
    with bar("densities", "passages", progress, total=len(slots)) as shown:
        for some in (slots[a : a + BLOCK_SLOTS] for a in range(0, len(slots), BLOCK_SLOTS)):
            texts, vectors, containing, total = _known_words(database, store, some)
            idf = torch.from_numpy(inverse_frequency(containing, totals[0])).float()
            collection = Collection(idf, torch.tensor([max(totals[1], 1) / totals[0]]))
            words = torch.from_numpy(vectors).to(device)
            factors = words.new_empty(len(some), store.dim, store.rank)
            means = words.new_empty(len(some), store.dim)
            write_densities(factors, means, texts, words, collection, threads)
            postings.write_geometry(database, some, factors.cpu().numpy(), means.cpu().numpy())
            tokens, unknown = tokens + total, unknown + total - len(texts.tokens)
            shown.update(len(some))
    note_change(database, tokens, unknown)


def _known_words(
    database: Database, store: WordStore, slots: np.ndarray
) -> tuple[Bags, np.ndarray, np.ndarray, int]:
    """These passages as rows of a table of vectors, that table, the number of passages that hold
    each of its words, and the number of tokens, known or not."""
    blobs = dict(database.where_in("SELECT slot, bag FROM passages WHERE slot", slots.tolist()))
    pairs = np.frombuffer(b"".join(map(blobs.__getitem__, slots.tolist())), BAG)
    numbers, rows = np.unique(pairs["term"], return_inverse=True)
    terms = sorted(database.where_in("SELECT * FROM terms WHERE number", numbers.tolist()))
    vectors = store.vectors([term for _, term, _ in terms])
    sizes = np.array([len(blobs[slot]) for slot in slots.tolist()]) // BAG.itemsize
    texts = Bags.of_counts(rows, pairs["count"] * np.take(vectors.any(1), rows), sizes)
    return texts, vectors, np.array([row[2] for row in terms]), int(pairs["count"].sum())
