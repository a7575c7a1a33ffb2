"""Word senses: the eigenvectors of a word's covariance UUᵀ, weighted by their eigenvalues."""

import re
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from riemb.geometry.spectahedron import singular_pairs
from riemb.queries.nearest import top_scores
from riemb.text import Tokenizer, Vocabulary

# A lighter sense is mostly left-over noise, and is not offered as a neighbour.
_LEAST_NEIGHBOR_WEIGHT = 0.1
# A context is this many known words on each side, and a word this frequent counts half.
_REACH = 10
_FREQUENT = 1e-3


@dataclass(frozen=True, eq=False)
class Sense:
    """One eigenvector of a word. Its sign means nothing, so senses are compared by |cos|."""

    weight: float
    vector: Tensor  # (d,), of unit length
    neighbors: list[tuple[str, float]]  # other words, and the |cos| of their nearest sense


def decompose(points: Tensor) -> tuple[Tensor, Tensor]:
    """The weights `(..., r)`, heaviest first, and sense vectors `(..., d, r)`, by thin SVD."""
    # CUDA would decompose matrices this tall one at a time, and may choose other signs.
    vectors, values, _ = torch.linalg.svd(points.cpu(), full_matrices=False)
    return values.square().to(points.device), vectors.to(points.device)


def nearest_senses(
    vectors: Tensor, table: Tensor, k: int, allowed: Tensor
) -> tuple[Tensor, Tensor]:
    """For each `(d,)` row of `vectors`, the k words that have the nearest senses."""

    def nearest(queries: Tensor, block: Tensor) -> Tensor:
        # Several times faster than an SVD of every word: sense j is U vⱼ / σⱼ.
        values, right = (part.to(block) for part in singular_pairs(block))
        heavy = values.square() >= values[:, -1:].square().clamp_max(_LEAST_NEIGHBOR_WEIGHT)
        scales = torch.where(heavy, 1 / values, 0)
        return ((queries[..., 0] @ block) @ (right * scales[:, None])).abs().amax(-1).T.clamp_max(1)

    return top_scores(nearest, vectors[..., None], table, k, allowed)


def context_rows(row: int, text: str, tokenizer: Tokenizer, vocabulary: Vocabulary) -> list[int]:
    """The known words around the marked or first use of word `row`; all, if there is none."""

    def known(part: str) -> list[int]:
        return [vocabulary[token] for token in tokenizer(part) if token in vocabulary]

    if marked := re.fullmatch(r"(.*?)<b>.*?</b>(.*)", text, re.DOTALL):
        before, after = map(known, marked.groups())
    elif row in (rows := known(text)):
        before, after = rows[: rows.index(row)], rows[rows.index(row) + 1 :]
    else:
        return rows
    return [other for other in before[-_REACH:] + after[:_REACH] if other != row]


def choose_sense(word: Tensor, contexts: Tensor, frequencies: np.ndarray) -> int:
    """The sense of a `(d, r)` word that best fits `(n, d, r)` context points; 0 without any.

    The fit of sense q is Σ ‖Vᵀq‖² over the contexts V, with frequent words weighted down.
    """
    _, vectors = decompose(word)
    weights = torch.as_tensor(_FREQUENT / (_FREQUENT + frequencies)).to(word)
    return int((weights @ (contexts.mT @ vectors).square().sum(-2)).argmax())
