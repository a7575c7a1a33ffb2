"""The score of a passage, which is a weighted sum of up to four parts.

    exact     BM25 of the passage and of its document, as `collection.py` says
    density   Σ weight(q) ‖Eᵀq‖² over the query's token vectors q, for a basis E of its span
    vector    the product of its vector v with the query's
    feedback  min(20, ½ Σ weight(q)) vᵀf, where f is the mean of the candidates' v under the
              weights softmax(score / 2)

Only candidates are scored so. They are the best passages by the exact words and the vector, and the
best passage of each of the best documents. A document scores as its best passage does.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from riemb.ranking.collection import Passages
from riemb.ranking.quantizing import vector_scale

_MOST_FEEDBACK, _FEEDBACK_SHARE, _TEMPERATURE = 20.0, 0.5, 2.0
# So few passages are all candidates.
_FEW = 1000
_BLOCK_PASSAGES = 512
_TINY = 1e-30
_QUERY_RANGE = 4096  # of the query's vector, as integers


class Candidates(NamedTuple):
    """How they are chosen: by these weights of the exact words and of the vector."""

    exact: float
    vector: float
    number: int
    # A passage whose exact score is this far below the candidates', as a share of the length of
    # the query's vector, is skipped without a look at its own.
    slack: float


class ScoreWeights(NamedTuple):
    exact: float
    density: float
    vector: float
    candidates: Candidates | None  # None scores every passage
    has_feedback: bool = False
    takes_roots: bool = False  # ‖Eᵀq‖ in place of its square
    scales_exact: bool = False  # it is divided by Σ idf over the query's words


class QueryVectors(NamedTuple):
    """With no `weights`, the tokens are the query's distinct words, and weigh their idf."""

    tokens: np.ndarray  # (tokens, d), of length 1 or 0
    weights: np.ndarray | None = None
    vector: np.ndarray | None = None  # None is the tokens' weighted sum


# These methods are baselines.
EXACT, VECTOR, EXACT_AND_VECTOR = "exact", "vector", "exact_and_vector"
WORD_METHODS = {
    "hybrid": ScoreWeights(
        1, 1, 0.25, Candidates(1, 1, 40, 0.2), has_feedback=True, takes_roots=True
    ),
    "words": ScoreWeights(0, 1, 0.25, Candidates(1, 1, 40, 0.2)),
    EXACT: ScoreWeights(1, 0, 0, Candidates(1, 0, 40, 0.2)),
}
# For token vectors in their context, whose weights sum to 1.
TOKEN_METHODS = {
    "hybrid": ScoreWeights(1, 2.5, 0.65, Candidates(1, 0.65, 200, 2), scales_exact=True),
    "words": ScoreWeights(0, 1, 0, None),
    EXACT: ScoreWeights(1, 0, 0, Candidates(1, 0, 200, 2), scales_exact=True),
    VECTOR: ScoreWeights(0, 0, 1, Candidates(0, 1, 200, 2)),
    EXACT_AND_VECTOR: ScoreWeights(1, 0, 1.5, Candidates(1, 1.5, 200, 2), scales_exact=True),
}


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
    passages: Passages,
    words: Sequence[str],
    query: QueryVectors,
    weights: ScoreWeights,
    k: int,
    allowed: np.ndarray | None = None,
) -> Ranked:
    """At least the k best passages, and the k best documents among the `allowed` slots.

    A score depends neither on k nor on what is allowed.
    """
    repeats = Counter(words)
    terms = passages.terms(list(repeats))
    idf = (passages.idf(terms) * list(repeats.values())).astype(np.float32)
    exact = passages.exact_scores(
        terms, [n * passages.emphasis(word) for word, n in repeats.items()]
    )
    for word, term in zip(repeats, terms, strict=True):
        passages.add_near_spellings(exact, word, term, repeats[word])
    if weights.scales_exact:
        exact = exact / (idf.sum() or 1)
    token_weights = idf if query.weights is None else query.weights
    vector = token_weights @ query.tokens if query.vector is None else query.vector

    def scored(depth: int, among: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """The candidates' slots, and their scores without feedback."""
        if weights.candidates is None:
            wanted = passages.has_vector if among is None else passages.has_vector & among
            slots = np.flatnonzero(wanted & bool(len(query.tokens)))
        else:
            slots = _candidates(passages, exact, vector, weights.candidates, depth, among)
        scores = weights.exact * exact[slots]
        for start in range(0, len(slots), _BLOCK_PASSAGES):
            block = slice(start, start + _BLOCK_PASSAGES)
            if weights.density:
                spans = _within_spans(passages, slots[block], query.tokens)
                spans = np.sqrt(spans) if weights.takes_roots else spans
                scores[block] += weights.density * _dots(spans, token_weights)
            scores[block] += weights.vector * _dots(_unit_vectors(passages, slots[block]), vector)
        return slots, scores

    slots, scores = scored(k, allowed)
    if weights.has_feedback and len(slots):
        is_unfiltered = allowed is None and weights.candidates and k <= weights.candidates.number
        first_slots, first_scores = (slots, scores) if is_unfiltered else scored(1, None)
        vectors = _unit_vectors(passages, first_slots)
        feedback = _feedback(vectors, first_scores, token_weights.sum())
        scores = scores + _dots(
            vectors if is_unfiltered else _unit_vectors(passages, slots), feedback
        )
    scores, rows = scores.astype(np.float32), passages.owners[slots]
    order = np.lexsort((rows, -scores))
    return Ranked(slots[order], rows[order], scores[order])


def score_parts(
    passages: Passages,
    words: Sequence[str],
    query: QueryVectors,
    weights: ScoreWeights,
    hits: Ranked,
) -> list[dict[str, float]]:
    """The parts of these hits' scores, which add up to them."""
    allowed = np.zeros(len(passages.owners), bool)
    allowed[hits.slots] = True
    nothing = weights._replace(exact=0, density=0, vector=0, has_feedback=False)
    parts: list[dict[str, float]] = [{} for _ in hits.slots]
    for name in "exact", "density", "vector":
        alone = nothing._replace(**{name: getattr(weights, name)})
        found = rank(passages, words, query, alone, len(parts), allowed)
        by_slot = dict(zip(found.slots.tolist(), found.scores.tolist(), strict=True))
        for own, slot in zip(parts, hits.slots.tolist(), strict=True):
            own[name] = by_slot.get(slot, 0.0)
    for own, score in zip(parts, hits.scores.tolist(), strict=True):
        own["feedback"] = score - sum(own.values()) if weights.has_feedback else 0.0
    return parts


def _feedback(vectors: np.ndarray, scores: np.ndarray, total_weight: float) -> np.ndarray:
    distinct, firsts = np.unique(scores, return_index=True)  # copies of a text count once
    shares = np.exp((distinct - distinct[-1]) / _TEMPERATURE)
    strength = min(_MOST_FEEDBACK, _FEEDBACK_SHARE * total_weight)
    return (strength / shares.sum() * shares) @ vectors[firsts]


def _candidates(
    passages: Passages,
    exact: np.ndarray,
    query: np.ndarray,
    choice: Candidates,
    depth: int,
    allowed: np.ndarray | None,
) -> np.ndarray:
    """The slots of the best passages and documents by exact + vᵀquery."""
    from riemb.ranking.kernels import add_products  # numba is slow to import

    exact, query = exact if choice.exact == 1 else choice.exact * exact, choice.vector * query
    owners, length, count = passages.owners, np.linalg.norm(query), max(depth, choice.number)
    exact = exact if allowed is None else exact * allowed
    least, is_split = 0.0, passages.count > len(passages)
    if passages.count > _FEW:
        best = _best(exact, owners if is_split else None, count, _TINY)
        if len(set(owners[best].tolist())) >= min(count, len(passages)):
            least = exact[best].min() - choice.slack * length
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


def _unit_vectors(passages: Passages, slots: np.ndarray) -> np.ndarray:
    vectors = passages.vectors[slots].astype(np.float32)
    vectors /= np.maximum(_squares(vectors) ** 0.5, 1e-9)[:, None]
    return vectors


def _within_spans(passages: Passages, slots: np.ndarray, words: np.ndarray) -> np.ndarray:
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
