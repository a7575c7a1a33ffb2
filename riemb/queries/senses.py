"""A word's senses: the eigenvectors of its covariance UUᵀ, or else its columns."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from riemb.geometry import MatrixManifold
from riemb.geometry.spectahedron import singular_pairs
from riemb.queries.nearest import top_scores
from riemb.runs.run_files import Run
from riemb.text.bags import Bags

# A lighter sense is mostly left-over noise, and is not offered as a neighbour.
LEAST_WEIGHT = 0.1


@dataclass(frozen=True, eq=False)
class Sense:
    """One sense of a word. On the spectahedron it has no sign, and is compared by |cos|."""

    weight: float
    vector: Tensor  # (d,), of unit length
    neighbors: list[tuple[str, float]]  # other words, and the cosine of their nearest sense


def decompose(points: Tensor) -> tuple[Tensor, Tensor]:
    """The weights `(..., r)`, heaviest first, and sense vectors `(..., d, r)`, by thin SVD."""
    # CUDA would decompose matrices this tall one at a time, and may choose other signs.
    vectors, values, _ = torch.linalg.svd(points.cpu(), full_matrices=False)
    return values.square().to(points.device), vectors.to(points.device)


def senses_of(manifold: MatrixManifold, points: Tensor) -> tuple[Tensor, Tensor]:
    """The same on either manifold. A sense that a word lacks has weight 0."""
    if manifold.is_covariance:
        return decompose(points)
    lengths = torch.linalg.vector_norm(points, dim=-2)
    return lengths.square(), points / lengths.clamp_min(1e-12).unsqueeze(-2)


def nearest_senses(
    manifold: MatrixManifold, vectors: Tensor, table: Tensor, k: int, allowed: Tensor
) -> tuple[Tensor, Tensor]:
    """For each `(d,)` row of `vectors`, the k words that have the nearest senses."""

    def nearest(queries: Tensor, block: Tensor) -> Tensor:
        if manifold.has_sense_columns:
            weights, senses = senses_of(manifold, block)
            cosines = (queries[..., 0] @ senses).masked_fill(weights[:, None] == 0, -1)
            return cosines.amax(-1).T.clamp_max(1)
        # Several times faster than an SVD of every word: sense j is U vⱼ / σⱼ.
        values, right = (part.to(block) for part in singular_pairs(block))
        heavy = values.square() >= values[:, -1:].square().clamp_max(LEAST_WEIGHT)
        scales = torch.where(heavy, 1 / values, 0)
        return ((queries[..., 0] @ block) @ (right * scales[:, None])).abs().amax(-1).T.clamp_max(1)

    return top_scores(nearest, vectors[..., None], table, k, allowed)


def marked_uses(row: int, texts: Iterable[str], run: Run) -> tuple[Bags, np.ndarray]:
    """The texts' known words, and in each the place of word `row`.

    That is its use between `<b>` and `</b>`, or else its first. A text that lacks it
    gets it in the middle.
    """

    def known(part: str) -> list[int]:
        return [found for found in map(run.find_token, run.tokenizer(part)) if found is not None]

    lists, places = [], []
    for text in texts:
        if marked := re.fullmatch(r"(.*?)<b>.*?</b>(.*)", text, re.DOTALL):
            before, after = map(known, marked.groups())
        else:
            rows = known(text)
            at = rows.index(row) if row in rows else len(rows) // 2
            before, after = rows[:at], rows[at + (row in rows) :]
        lists.append([*before, row, *after])
        places.append(len(before))
    bags = Bags.of_rows(lists)
    return bags, bags.offsets[:-1] + places
