"""The points of words, and what they stand for."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor

from riemb.errors import InputError
from riemb.geometry import LieGroup, Similarity, Spectahedron
from riemb.recipes.registry import family_of
from riemb.store.run import Run

Scored = list[tuple[str, float]]


def knows(run: Run, word: str) -> bool:
    return run.find(word) is not None or family_of(run).unknown_word(run, word) is not None


def point(run: Run, word: str | Tensor) -> Tensor:
    """A copy of a word's `(d, r)` point. Points are passed through."""
    if not isinstance(word, str):
        return word
    spelt = family_of(run).unknown_word(run, word) if run.find(word) is None else None
    return run.words.points[run.row(word)].clone() if spelt is None else spelt


def points(run: Run, words: Iterable[str]) -> Tensor:
    found = [point(run, word) for word in words]
    return torch.stack(found) if found else run.words.points[:0]


def similarity_for(run: Run, *items: str | Tensor) -> Similarity:
    """The documents' similarity if any of these points has more columns than a word."""
    ranks = (item.shape[-1] for item in items if isinstance(item, Tensor) and item.ndim)
    is_wider = any(rank > run.geometry.words.rank for rank in ranks)
    return run.geometry.of_documents if is_wider else run.geometry.similarity


def group_element(run: Run, word: str | Tensor) -> Tensor:
    group = run.geometry.words
    if not isinstance(group, LieGroup):
        raise InputError(f"the {group.name} manifold is not a Lie group; use model=lie")
    return group.exp(point(run, word))


def covariance_factor(run: Run, word: str | Tensor) -> Tensor:
    words, documents = run.geometry.words, run.geometry.documents
    if not isinstance(words if isinstance(word, str) else documents or words, Spectahedron):
        raise InputError(
            f"points of the {words.name} manifold are not covariances, as a spectahedron's are"
        )
    return point(run, word)


def other_words(run: Run, word: str) -> Tensor:
    """A mask of the vocabulary without this word."""
    row = run.find(word)
    return torch.arange(len(run.words), device=run.device) != (-1 if row is None else row)


def named(run: Run, scores: Tensor, rows: Tensor) -> list[Scored]:
    """The words of `(n, k)` rows, with their scores."""
    words = run.vocabulary.words
    return [
        [(words[row], score) for score, row in zip(*found, strict=True) if score > -math.inf]
        for found in zip(scores.tolist(), rows.tolist(), strict=True)
    ]
