"""The nearest words, and the nearest documents."""

import torch
from numpy.typing import ArrayLike

from riemb.analysis.words import Scored, named, other_words, point, similarity_for
from riemb.errors import InputError
from riemb.ranking.nearest import checked_k, top_scores
from riemb.store.run import Run


def nearest_words(run: Run, word: str | ArrayLike, k: int) -> Scored:
    table, geometry = run.words.points, run.geometry
    if isinstance(word, str):
        query, allowed = point(run, word), other_words(run, word)
    else:
        query, allowed = torch.as_tensor(word).detach().to(table), None
        query = query[:, None] if query.ndim == 1 else query
        if query.ndim != 2 or len(query) != table.shape[1] or not query.isfinite().all():
            raise InputError(
                f"expected a word, or finite numbers of shape ({table.shape[1]},) or "
                f"({table.shape[1]}, r); got shape {tuple(query.shape)}"
            )
        if query.shape[1] > 1 and (geometry.documents or geometry.words).vectors_only:
            raise InputError(f"this model's words are vectors; got shape {tuple(query.shape)}")
    score = similarity_for(run, query).pairwise_query
    return named(run, *top_scores(score, query[None], table, checked_k(k), allowed))[0]


def nearest_documents(run: Run, document: int | str, k: int) -> list[tuple[int, float]]:
    table = run.document_table().points
    row = run.annotations.find(document) if isinstance(document, str) else document
    if not 0 <= row < len(table):
        raise InputError(f"there is no document {row}; rows run from 0 to {len(table) - 1}")
    if run.document_lengths[row] == 0:
        raise InputError(f"document {document} has no known words, so it was never trained")
    allowed, score = run.document_lengths > 0, run.geometry.of_documents.pairwise_query
    allowed[row] = False
    scores, rows = top_scores(score, table[row, None], table, checked_k(k), allowed)
    return list(zip(rows[0].tolist(), scores[0].tolist(), strict=True))
