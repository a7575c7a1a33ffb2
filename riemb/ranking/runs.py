"""Scores a model's documents for query texts.

words   Σ idf(q) · match(q, D) over the query's words q. Subspaces and covariances match by their
        similarity squared, and vectors as `_vector_match` says, unless the family has its own way.
fit     the similarity of the document to the point that `embed` gives the query
hybrid  `words` plus BM25, each divided by its deviation over the documents. A model that keeps its
        documents' word counts has the score of `scores.py` instead, and by default.

A query's word outside the vocabulary that has a point counts as the word that is nearest to it.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, softplus

from riemb.errors import InputError
from riemb.geometry.blocks import in_blocks
from riemb.pooling.word_vectors import noise_weights, whitener
from riemb.ranking.density_model import model_passages
from riemb.ranking.nearest import checked_k, top_scores
from riemb.ranking.queries import check_length, parse_query, rank_with_operators
from riemb.ranking.scores import WORD_METHODS, QueryVectors, Ranked, rank
from riemb.recipes.registry import family_of
from riemb.store.run import Run
from riemb.store.stored_texts import stored_texts
from riemb.text.bags import Bags, Texts
from riemb.text.bm25 import Bm25, inverse_frequency
from riemb.text.given import checked_texts
from riemb.training.embedding import embed

logger = logging.getLogger(__name__)

METHODS = ("words", "fit", "hybrid")
Hits = list[tuple[int, float]]
Tokens = Sequence[str]

# The scores of a batch of queries are held at once.
_MOST_SCORES, _MOST_QUERIES = 1 << 22, 64
_OTHER_SHARE, _CHANCE, _SHARPNESS = 0.3, 0.1, 12
_MOST_SAMPLED = 20_000
# A word comes in bursts, so c uses of it fall on about as many documents as c^0.9 at random would.
_BURSTINESS = 0.9


def check_method(method: str | None) -> None:
    if method not in (None, *METHODS):
        raise InputError(f"method must be one of {', '.join(METHODS)}, got {method!r}")


def nearest_known(run: Run, token: str) -> int | None:
    """A token's row or else, if it has a point, the row of the word nearest to that."""
    row = run.find_token(token)
    if row is not None or (point := family_of(run).unknown_word(run, token)) is None:
        return row
    return int(
        top_scores(run.geometry.similarity.pairwise_query, point[None], run.words.points, 1)[1]
    )


@torch.no_grad()
def rank_documents(
    run: Run, texts: Iterable[str | Tokens], k: int, method: str | None, operators: bool = False
) -> Iterator[Ranked]:
    """For each text, at least its k best documents, and any that tie with the last."""
    check_method(method)
    table, family, find = (
        run.document_table().points,
        family_of(run),
        cache(partial(nearest_known, run)),
    )
    parsed = [parse_query(text, operators) for text in texts]
    queries = [run.tokenizer.tokens_of(query.text, run.vocabulary) for query in parsed]
    for words in queries:
        check_length(len(set(words)))
    report_unknown([(words, [word for word in words if find(word) is None]) for words in queries])
    if method in (None, "hybrid") and (passages := model_passages(run)) is not None:
        for query, tokens in zip(parsed, queries, strict=True):
            rows = [row for row in map(find, tokens) if row is not None]
            words = [run.vocabulary.words[row] for row in rows]
            vectors = run.words.points[list(dict.fromkeys(rows)), :, 0].float().cpu().numpy()
            ranker = partial(rank, passages, words, QueryVectors(vectors), WORD_METHODS["hybrid"])
            yield rank_with_operators(
                passages, query, k, None, ranker, run.tokenizer.in_sequence, lambda _: None
            )
        return
    if any(query.excluded for query in parsed):
        raise InputError(
            "this model keeps no word counts, so it cannot exclude words; make an index with riemb "
            "index, or set operators=false"
        )
    size = max(1, min(_MOST_QUERIES, _MOST_SCORES // len(table)))
    for start in range(0, len(queries), size):
        some = queries[start : start + size]
        bags = Bags.of_tokens(some, find)
        scores = _by_fit(run, embed(run, bags)) if method == "fit" else family.score(run, bags)
        scores = _by_words(run, bags) if scores is None else scores
        scores[torch.from_numpy(bags.lengths == 0).to(table.device)] = -torch.inf
        scores.masked_fill_(run.document_lengths == 0, -torch.inf)
        for words, own in zip(some, scores, strict=True):
            own = _with_bm25(run, words, own) if method == "hybrid" else own
            yield best_documents(own.float().cpu().numpy(), k)


def best_documents(scores: np.ndarray, k: int) -> Ranked:
    """Those with the k highest finite scores, and any that tie with the last."""
    least = np.partition(scores, -k)[-k] if k < len(scores) else -np.inf
    rows = np.flatnonzero((scores >= least) & (scores > -np.inf))
    rows = rows[np.argsort(-scores[rows], kind="stable")]
    return Ranked(rows, rows, scores[rows])


def hits(ranked: Ranked, k: int) -> Hits:
    return list(zip(ranked.rows[:k].tolist(), ranked.scores[:k].tolist(), strict=True))


def search(run: Run, texts: Texts, k: int, method: str | None, operators: bool) -> list[Hits]:
    found = rank_documents(run, checked_texts(texts), checked_k(k), method, operators)
    return [hits(ranked, k) for ranked in found]


def check_known(run: Run, text: str | Tokens, operators: bool) -> None:
    tokens = run.tokenizer.tokens_of(parse_query(text, operators).text, run.vocabulary)
    if all(nearest_known(run, token) is None for token in tokens):
        raise InputError(f"the text has no known word: {text!r:.80}")


def report_unknown(queries: Sequence[tuple[Tokens, Tokens]]) -> None:
    """Each query comes with those of its words that can match nothing, which the log counts."""
    if lacking := [token for _, unknown in queries for token in unknown]:
        total = sum(len(words) for words, _ in queries)
        examples = ", ".join(list(dict.fromkeys(lacking))[:5])
        logger.info("The model lacks %d of the %d query words: %s", len(lacking), total, examples)
    empty = sum(len(unknown) == len(words) for words, unknown in queries)
    if empty and len(queries) > 1:
        logger.warning("%d of the %d queries have no known word", empty, len(queries))


def _by_fit(run: Run, points: Tensor) -> Tensor:
    table, similarity = run.tables["documents"], run.geometry.of_documents
    return in_blocks(lambda block: similarity.pairwise_query(points, block), points, table)


def _by_words(run: Run, queries: Bags) -> Tensor:
    table = run.tables["documents"]
    rows, counts = queries.count_matrix()
    # A run keeps only its words' counts, so the idf is estimated from those.
    containing = -len(table) * np.expm1(-(run.vocabulary.counts[rows] ** _BURSTINESS) / len(table))
    shares = torch.from_numpy(counts * inverse_frequency(containing, len(table))).to(table)
    # Documents were trained against the table of centre words.
    name = run.settings.model.negatives_from
    words = run.tables[name][torch.from_numpy(rows)]
    match: Callable[..., Tensor] = run.geometry.similarity.pairwise_query
    if run.geometry.words.has_vectors and not run.geometry.similarity.is_own:
        words, match = _vector_match(run, torch.from_numpy(rows), name)
    power = 2 if run.geometry.words.ignores_basis else 1
    return in_blocks(lambda block: shares @ match(words, block) ** power, words, table)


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


def _with_bm25(run: Run, query: Tokens, scores: Tensor) -> Tensor:
    def read() -> Bm25:
        texts = stored_texts(run, "method=hybrid needs")
        return Bm25(run.tokenizer.tokens_of(text, run.vocabulary) for text in texts)

    exact = torch.from_numpy(run.cached("bm25", read).scores(query)).to(scores)
    scored = scores > -torch.inf
    parts = (part / _deviation(part) for part in (scores[scored], exact))
    total = torch.zeros_like(scores).masked_scatter(scored, next(parts)) + next(parts)
    # An exact match counts even where the vectors know none of the words.
    return total.masked_fill(~scored & (exact == 0), -torch.inf)


def _deviation(scores: Tensor) -> float:
    return (float(scores.std()) if len(scores) > 1 else 0.0) or 1.0
