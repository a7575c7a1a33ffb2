"""Scores a model's documents for query texts.

words   Σ idf(q) · match(q, D) over the query's words q. A density matches a word by ‖Eᵀq‖² + ¼ vᵀq,
        where E is a basis of its span and v is its document's vector. Trained subspaces and
        covariances match by their similarity squared, and trained vectors as `_vector_match` says.
fit     the similarity of the document to the point that `embed` gives the query
hybrid  `words` plus BM25, each divided by its deviation over the documents

With subwords, a query's word outside the vocabulary counts as the word that is nearest to it.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, softplus

from riemb.errors import InputError
from riemb.queries.nearest import best_places
from riemb.runs.run_files import Run
from riemb.runs.stored_texts import stored_texts
from riemb.text.bags import Bags
from riemb.text.bm25 import Bm25, inverse_frequency
from riemb.training.densities import noise_weights, whitener

if TYPE_CHECKING:
    from riemb.model import Model

logger = logging.getLogger(__name__)

METHODS = ("words", "fit", "hybrid")
Hits = list[tuple[int, float]]
Tokens = Sequence[str]

# The scores of a batch of queries are held at once, and the products of a block of documents.
_MOST_SCORES, _MOST_QUERIES = 1 << 22, 64
_BLOCK_ENTRIES = 1 << 19
_VECTOR_SHARE = 0.25
_OTHER_SHARE, _CHANCE, _SHARPNESS = 0.3, 0.1, 12
_MOST_SAMPLED = 20_000
# A word comes in bursts, so c uses of it fall on about as many documents as c^0.9 at random would.
_BURSTINESS = 0.9


@torch.no_grad()
def score_queries(model: Model, queries: Sequence[Tokens], method: str) -> Iterator[Tensor]:
    """For each query, its score for each document; −inf where either has no known word."""
    if method not in METHODS:
        raise InputError(f"method must be one of {', '.join(METHODS)}, got {method!r}")
    table, run = model._documents().points, model._as_run()

    @cache
    def find(token: str) -> int | None:
        return model._stand_in(token) if (row := run.find_token(token)) is None else row

    size = max(1, min(_MOST_QUERIES, _MOST_SCORES // len(table)))
    for start in range(0, len(queries), size):
        some = queries[start : start + size]
        bags = Bags.of_tokens(some, find)
        scores = _by_fit(run, model._embed(bags)) if method == "fit" else _by_words(run, bags)
        scores[torch.from_numpy(bags.lengths == 0).to(table.device)] = -torch.inf
        scores.masked_fill_(run.document_lengths == 0, -torch.inf)
        for query, own in zip(some, scores, strict=True):
            yield _with_bm25(model, query, own) if method == "hybrid" else own


def hits(scores: Tensor, k: int) -> Hits:
    """The rows and scores of the k best documents that have a score."""
    found, rows = best_places(scores[None], k)
    pairs = zip(rows[0].tolist(), found[0].tolist(), strict=True)
    return [(row, score) for row, score in pairs if score > -torch.inf]


def read_queries(model: Model, texts: Iterable[str | Tokens]) -> list[Tokens]:
    """The tokens of each. The log says how many of them the model lacks."""
    run = model._as_run()
    queries: list[Tokens] = [run.tokenizer.tokens_of(text, run.vocabulary) for text in texts]
    unknown = [
        [token for token in query if run.find_token(token) is None and model._spelt(token) is None]
        for query in queries
    ]
    if lacking := [token for tokens in unknown for token in tokens]:
        total, examples = sum(map(len, queries)), ", ".join(list(dict.fromkeys(lacking))[:5])
        logger.info("The model lacks %d of the %d query words: %s", len(lacking), total, examples)
    empty = sum(len(lacked) == len(query) for lacked, query in zip(unknown, queries, strict=True))
    if empty and len(queries) > 1:
        logger.warning("%d of the %d queries have no known word", empty, len(queries))
    return queries


def _by_fit(run: Run, points: Tensor) -> Tensor:
    table, similarity = run.tables["documents"], run.geometry.of_documents
    return _in_blocks(lambda block: similarity.pairwise_query(points, block), points, table)


def _by_words(run: Run, queries: Bags) -> Tensor:
    table = run.tables["documents"]
    owners, rows, counts = queries.distinct()
    rows, places = np.unique(rows, return_inverse=True)
    weights = np.zeros((len(queries.lengths), len(rows)))
    weights[owners, places] = counts * _idf(run, rows)[places]
    shares = torch.from_numpy(weights).to(table)
    if run.collection is not None:
        words = run.tables["words"][torch.from_numpy(rows)]
        spans = _in_blocks(lambda block: shares @ _within_spans(words[..., 0], block), words, table)
        vectors = run.tables["document_vectors"][..., 0]
        return spans.addmm_(shares @ words[..., 0], vectors.T, alpha=_VECTOR_SHARE)
    # Documents were trained against the table of centre words.
    name = run.settings.get("model", {}).get("negatives_from", "words")
    words = run.tables[name][torch.from_numpy(rows)]
    match: Callable[..., Tensor] = run.geometry.similarity.pairwise_query
    if run.geometry.words.has_vectors and not run.geometry.similarity.is_own:
        words, match = _vector_match(run, torch.from_numpy(rows), name)
    power = 2 if run.geometry.words.ignores_basis else 1
    return _in_blocks(lambda block: shares @ match(words, block) ** power, words, table)


def _vector_match(run: Run, rows: Tensor, name: str) -> tuple[Tensor, Callable[..., Tensor]]:
    """The points of these words of table `name`, and how well such points match documents.

    A word gets a little of its other vector. Words and documents are centred, and half whitened by
    the documents' covariance. Their cosine then counts only as far as it rises above chance.
    """
    manifold = run.geometry.words

    def units(points: Tensor) -> Tensor:
        return normalize(manifold.vectors(points), dim=-1)

    trained = run.document_lengths.nonzero()[:, 0]
    sample = units(run.tables["documents"][trained[:: -(-len(trained) // _MOST_SAMPLED)]])
    centre, weights = sample.mean(0), noise_weights(run.vocabulary.counts).to(sample)
    scaling = whitener((sample - centre).T @ (sample - centre), 0.5)
    other = "contexts" if name == "words" else "words"
    words = normalize(units(run.tables[name]) + _OTHER_SHARE * units(run.tables[other]), dim=-1)

    def match(queries: Tensor, documents: Tensor) -> Tensor:
        cosines = queries[..., 0] @ normalize((units(documents) - centre) @ scaling, dim=-1).T
        return softplus(cosines - _CHANCE, beta=_SHARPNESS)

    return normalize((words[rows] - weights @ words) @ scaling, dim=-1)[..., None], match


def _within_spans(vectors: Tensor, factors: Tensor) -> Tensor:
    """‖Eᵀq‖² for `(n, d)` vectors and `(m, d, r)` factors with orthogonal columns: `(n, m)`."""
    columns = factors.mT.flatten(0, 1)
    squares = torch.linalg.vector_norm(columns, dim=1).square()
    parts = (vectors @ columns.T).square_().mul_(torch.where(squares > 0, 1 / squares, 0))
    return parts.unflatten(1, (len(factors), factors.shape[-1])) @ parts.new_ones(factors.shape[-1])


def _idf(run: Run, rows: np.ndarray) -> np.ndarray:
    if run.collection is not None:
        return run.collection.idf.cpu().numpy()[rows]
    # Other runs keep only the words' counts.
    documents = len(run.document_lengths)
    containing = -documents * np.expm1(-(run.vocabulary.counts[rows] ** _BURSTINESS) / documents)
    return inverse_frequency(containing, documents)


def _in_blocks(score: Callable[[Tensor], Tensor], points: Tensor, table: Tensor) -> Tensor:
    """The scores of all rows, from blocks whose products with these points stay in the cache."""
    entries = max(len(points) * points.shape[-1], table.shape[1]) * table.shape[-1]
    size = max(1, _BLOCK_ENTRIES * (64 if table.is_cuda else 1) // entries)
    return torch.cat([score(block) for block in table.split(size)], 1)


def _with_bm25(model: Model, query: Tokens, scores: Tensor) -> Tensor:
    if model._bm25 is None:
        run = model._as_run()
        texts = stored_texts(run, "method=hybrid needs")
        model._bm25 = Bm25(run.tokenizer.tokens_of(text, run.vocabulary) for text in texts)
    exact = torch.from_numpy(model._bm25.scores(query)).to(scores)
    scored = scores > -torch.inf
    parts = (part / _deviation(part) for part in (scores[scored], exact))
    total = torch.zeros_like(scores).masked_scatter(scored, next(parts)) + next(parts)
    # An exact match counts even where the vectors know none of the words.
    return total.masked_fill(~scored & (exact == 0), -torch.inf)


def _deviation(scores: Tensor) -> float:
    return (float(scores.std()) if len(scores) > 1 else 0.0) or 1.0
