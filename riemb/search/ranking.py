"""The default score: exact words, the density, and feedback from the first hits.

    exact     BM25 of the passage and of its document, as `collection.py` says
    density   Σ idf(q) (‖Eᵀq‖ + ¼ vᵀq), for a basis E of the passage's span and its vector v
    feedback  min(20, ½ Σ idf(q)) vᵀf, where f is the mean of the candidates' v under the weights
              softmax((exact + density) / 2)

Only candidates are scored so. They are the best passages by exact + Σ idf(q) vᵀq, and the best
passage of each of the best documents. A document scores as its best passage does.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from riemb.search.collection import Passages
from riemb.search.quantizing import vector_scale

# The method that gives the exact words' part alone, as a baseline.
EXACT = "exact"

_VECTOR_SHARE = 0.25
_MOST_FEEDBACK, _FEEDBACK_SHARE, _TEMPERATURE = 20.0, 0.5, 2.0
_CANDIDATES = 40
# So few passages are all candidates.
_FEW = 1000
# A passage whose exact score is this far below the candidates', as a share of the length of
# Σ idf(q) q, is skipped without a look at its vector.
_SLACK = 0.2
_TINY = 1e-30
_QUERY_RANGE = 4096  # of the query's vector, as integers


class Ranked(NamedTuple):
    """Passages, best first. Equal scores go by their documents' rows."""

    slots: np.ndarray
    rows: np.ndarray
    scores: np.ndarray

    def documents(self) -> "Ranked":
        """The first passage of each document."""
        firsts = np.sort(np.unique(self.rows, return_index=True)[1])
        return Ranked(*(part[firsts] for part in self))


def rank(
    passages: Passages, query: Sequence[str], method: str, k: int, allowed: np.ndarray | None = None
) -> Ranked:
    """At least the k best passages, and the k best documents among the `allowed` slots.

    A score depends neither on k nor on what is allowed.
    """
    repeats = Counter(query)
    terms, words = passages.terms(list(repeats)), passages.word_vectors(list(repeats))
    weights = (passages.idf(terms) * list(repeats.values())).astype(np.float32)
    words = 0 * words if method == EXACT else words
    exact, summed = passages.exact_scores(terms, repeats.values()), weights @ words

    def scored(slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scores without feedback, and the passages' vectors."""
        vectors = unit_vectors(passages, slots)
        spans, along = within_spans(passages, slots, words), _dots(vectors, summed)
        if method == "words":
            return _dots(spans, weights) + _VECTOR_SHARE * along, vectors
        return exact[slots] + _dots(np.sqrt(spans), weights) + _VECTOR_SHARE * along, vectors

    slots = candidates(passages, exact, summed, _CANDIDATES, None)
    scores, vectors = scored(slots)
    feedback = np.zeros(words.shape[1], np.float32)
    if method == "hybrid" and len(slots):
        distinct, firsts = np.unique(scores, return_index=True)  # copies of a text count once
        shares = np.exp((distinct - distinct[-1]) / _TEMPERATURE)
        strength = min(_MOST_FEEDBACK, _FEEDBACK_SHARE * weights.sum())
        feedback = (strength / shares.sum() * shares) @ vectors[firsts]
    if allowed is not None or k > _CANDIDATES:
        slots = candidates(passages, exact, summed, max(k, _CANDIDATES), allowed)
        scores, vectors = scored(slots)
    return in_order(passages, slots, scores + _dots(vectors, feedback))


def in_order(passages: Passages, slots: np.ndarray, scores: np.ndarray) -> Ranked:
    scores, rows = scores.astype(np.float32), passages.owners[slots]
    order = np.lexsort((rows, -scores))
    return Ranked(slots[order], rows[order], scores[order])


def candidates(
    passages: Passages,
    exact: np.ndarray,
    query: np.ndarray,
    count: int,
    allowed: np.ndarray | None,
    slack: float = _SLACK,
) -> np.ndarray:
    """The slots of the best passages and documents by exact + vᵀquery."""
    from riemb.search.kernels import add_products  # numba is slow to import

    owners, length = passages.owners, np.linalg.norm(query)
    exact = exact if allowed is None else exact * allowed
    least, is_split = 0.0, passages.count > len(passages)
    if passages.count > _FEW:
        best = _best(exact, owners if is_split else None, count, _TINY)
        if len(set(owners[best].tolist())) >= min(count, len(passages)):
            least = exact[best].min() - slack * length
    wanted = exact >= max(least, _TINY)
    if least <= 0 and length > 0:
        wanted |= passages.has_vector if allowed is None else passages.has_vector & allowed
    slots = np.flatnonzero(wanted)
    if passages.count <= _FEW:
        return slots
    step, first = np.abs(query).max(initial=0) / _QUERY_RANGE, exact[slots]
    whole, scale = (query / (step or 1)).round().astype(np.int16), step / vector_scale(len(query))
    add_products(passages.vectors, slots, whole, np.float32(scale), first)
    return slots[_best(first, owners[slots] if is_split else None, count, -np.inf)]


def _best(scores: np.ndarray, owners: np.ndarray | None, count: int, least: float) -> np.ndarray:
    """The places of so many highest scores, and of the highest of each of so many owners."""
    places = deeper = _highest(scores, depth := count, least)
    while owners is not None:
        firsts = np.unique(owners[deeper], return_index=True)[1]
        if len(firsts) >= count or len(deeper) < depth:
            break
        deeper = _highest(scores, depth := 8 * depth, least)
    return places if deeper is places else np.union1d(places, deeper[np.sort(firsts)[:count]])


def _highest(scores: np.ndarray, count: int, least: float) -> np.ndarray:
    """The places of the highest scores, falling, with the earliest of equal ones first."""
    # The highest of a sample give a bound, which saves looking at most others twice.
    sample = scores[:: max(1, len(scores) // (40 * count))]
    places = np.flatnonzero(scores >= _bound(sample, count, least))
    own = scores[places]
    kept = np.flatnonzero(own >= _bound(own, count, least))
    return places[kept[np.argsort(-own[kept], kind="stable")[:count]]]


def _bound(scores: np.ndarray, count: int, least: float) -> float:
    return max(least, np.partition(scores, -count)[-count]) if count < len(scores) else least


def unit_vectors(passages: Passages, slots: np.ndarray) -> np.ndarray:
    vectors = passages.vectors[slots].astype(np.float32)
    vectors /= np.maximum(_squares(vectors) ** 0.5, 1e-9)[:, None]
    return vectors


def within_spans(passages: Passages, slots: np.ndarray, words: np.ndarray) -> np.ndarray:
    """‖Eᵀq‖² for each passage and word."""
    spans = np.zeros((len(slots), len(words)), np.float32)
    if words.any() and len(slots):
        columns, sizes = passages.bases(slots)
        squares = np.square(columns @ words.T) / _squares(columns)[:, None]
        if (filled := sizes > 0).any():
            spans[filled] = np.add.reduceat(squares, (sizes.cumsum() - sizes)[filled])
    return spans


def _dots(rows: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """Equal rows give equal results, which BLAS does not promise."""
    return np.einsum("nd,d->n", rows, vector)


def _squares(rows: np.ndarray) -> np.ndarray:
    return np.einsum("nd,nd->n", rows, rows)
