"""The loops of a query that visit many passages, compiled."""

from functools import partial
from typing import Any

import numpy as np

from riemb.runtime.compiling import compiled


@partial(compiled, fastmath={"contract", "arcp"})
def add_passages(entries: Any, scale: float, presence: float, damping: Any, scores: Any) -> None:
    """Add a term's saturated count times `scale`, and `presence`, to each passage that holds it."""
    for at in range(len(entries)):
        slot, count = np.uint64(entries[at].slot), np.float32(entries[at].count)
        if slot < len(scores):
            scores[slot] += scale * count / (count + damping[slot]) + presence


@partial(compiled, fastmath={"contract", "arcp"})
def add_documents(
    entries: Any, scale: float, owners: Any, damping: Any, scores: Any, counts: Any, met: Any
) -> None:
    """The same for whole documents, with the term's idf among those. `counts` stays zero."""
    found = 0
    for at in range(len(entries)):
        slot = np.uint64(entries[at].slot)
        if slot < len(owners) and owners[slot] >= 0:
            row = met[found] = np.uint64(owners[slot])
            found += counts[row] == 0
            counts[row] += entries[at].count
    weight = scale * np.float32(np.log((len(counts) + 1) / (found + 0.5)))
    for row in met[:found]:
        scores[row] += weight * counts[row] / (counts[row] + damping[row])
        counts[row] = 0


@compiled
def add_products(vectors: Any, slots: Any, query: Any, scale: float, scores: Any) -> None:
    """For these slots, add the products of their int8 vectors with an int16 one."""
    for at in range(len(slots)):
        slot, product = np.uint64(slots[at]), np.int32(0)
        for i in range(vectors.shape[1]):
            product = np.int32(product + np.int32(vectors[slot, i]) * np.int32(query[i]))
        scores[at] += scale * product


@compiled
def shared_grams(
    wanted: Any, buckets: Any, starts: Any, terms: Any, scales: Any, least: float
) -> tuple[Any, Any]:
    """The terms whose n-grams have at least this cosine with the `wanted` ones, and the cosines."""
    shared = np.zeros(len(scales), np.uint8)
    for bucket in wanted:
        at = np.searchsorted(buckets, bucket)
        if at < len(buckets) and buckets[at] == bucket:
            for term in terms[starts[at] : starts[at + 1]]:
                shared[term] += 1
    cosines = shared * scales / np.float32(np.sqrt(len(wanted)))
    places = np.flatnonzero(cosines >= least)
    return places, cosines[places]
