"""The score of an index that uses a pretrained encoder.

    exact    the score of `collection.py`, divided by Σ idf over the query's words
    vector   the cosine of the model's own vectors of the query and the passage
    density  the idf-weighted mean of ‖Eᵀq‖² over the query's token vectors q

The default is their weighted sum, for the best passages by the first two.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from riemb.errors import InputError
from riemb.search.encoder_store import EncoderStore
from riemb.search.queries import check_length
from riemb.search.ranking import EXACT, Ranked, candidates, in_order, unit_vectors, within_spans
from riemb.search.stored_passages import StoredPassages


class Mix(NamedTuple):
    exact: float
    vector: float
    spans: float


# These two are baselines.
VECTOR, EXACT_AND_VECTOR = "vector", "exact_and_vector"
_MIXES = {
    "hybrid": Mix(1, 0.65, 2.5),
    "words": Mix(0, 0, 1),
    EXACT: Mix(1, 0, 0),
    VECTOR: Mix(0, 1, 0),
    EXACT_AND_VECTOR: Mix(1, 1.5, 0),
}
_CANDIDATES, _BLOCK_PASSAGES = 200, 512


def encoded_rankers(
    stored: StoredPassages, store: EncoderStore, texts: list[Any], method: str
) -> Iterator[Callable[[int, np.ndarray | None], Ranked]]:
    """For each text, a function from k and the allowed slots to its hits."""
    if method not in _MIXES:
        raise InputError(f"over a pretrained encoder, method is hybrid or words; got {method!r}")
    for ids in store.encoder.token_ids(texts):
        check_length(len(ids))
    for text, own in zip(texts, store.encoder.encode(texts, query=True), strict=True):
        exact = _exact_scores(stored, store.tokenizer.tokens_of(text, store))
        tokens, shares = (part.numpy() for part in store.pooler.query_tokens(own))
        vector = store.pooler.vector_scale * own.text_vector.cpu().numpy()
        yield partial(_ranked, stored, _Query(exact, vector, tokens, shares), _MIXES[method])


class _Query(NamedTuple):
    exact: np.ndarray  # for each slot
    vector: np.ndarray
    tokens: np.ndarray
    shares: np.ndarray


def _exact_scores(stored: StoredPassages, words: Sequence[str]) -> np.ndarray:
    repeats = Counter(words)
    terms = stored.terms(list(repeats))
    total = float(stored.idf(terms) @ list(repeats.values()))
    return stored.exact_scores(terms, repeats.values()) / (total or 1)


def _ranked(
    stored: StoredPassages, query: _Query, mix: Mix, k: int, allowed: np.ndarray | None
) -> Ranked:
    exact, vector = mix.exact * query.exact, mix.vector * query.vector
    if mix.exact or mix.vector:
        slots = candidates(stored, exact, vector, max(k, _CANDIDATES), allowed, slack=2)
    else:
        wanted = stored.has_vector & bool(len(query.tokens))
        slots = np.flatnonzero(wanted if allowed is None else wanted & allowed)
    scores = exact[slots]
    for start in range(0, len(slots), _BLOCK_PASSAGES):
        own, some = (part[start : start + _BLOCK_PASSAGES] for part in (scores, slots))
        own += np.einsum("nd,d->n", unit_vectors(stored, some), vector)
        if mix.spans:
            own += mix.spans * np.einsum(
                "nt,t->n", within_spans(stored, some, query.tokens), query.shares
            )
    return in_order(stored, slots, scores)
