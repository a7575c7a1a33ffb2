"""Solves a : b :: c : ?, in the group on a Lie group and by vector offset elsewhere."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from riemb.analysis import words
from riemb.geometry import ManifoldEmbedding, PoincareBall
from riemb.ranking.nearest import best_places, checked_k, top_scores
from riemb.store.run import Run

_BLOCK_QUESTIONS = 4096


def answer(run: Run, question: tuple[str, str, str], k: int, unit_length: bool) -> words.Scored:
    given = words.points(run, question)[:, None]
    rows = [[-1 if row is None else row for row in map(run.find, question)]]
    places = torch.tensor(rows, device=run.device)
    return words.named(run, *solve_analogies(run.words, places, checked_k(k), unit_length, given))[
        0
    ]


@torch.no_grad()
def solve_analogies(
    table: ManifoldEmbedding,
    questions: Tensor,
    k: int,
    unit_length: bool = True,
    given: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """The cosines and rows of the k best answers to each `(a, b, c)` row of `questions`.

    Answers are never a, b or c; where too few rows are left, the cosine is −inf. `unit_length`
    first scales the three words, as word2vec does. `given` are their `(3, n, d, r)` points, if
    those are not the rows'.
    """
    manifold, points = table.manifold, table.points

    def target(rows: Tensor) -> Tensor:
        vectors = manifold.vectors(points[rows.T] if given is None else given)
        scaled = unit_length and not isinstance(manifold, PoincareBall)
        a, b, c = (normalize(vectors, dim=-1) if scaled else vectors).unsqueeze(-1)
        return manifold.analogy(a, b, c)

    def cosine(targets: Tensor, block: Tensor) -> Tensor:
        return normalize(targets[..., 0], dim=-1) @ normalize(manifold.vectors(block), dim=-1).T

    targets = torch.cat([target(rows) for rows in questions.split(_BLOCK_QUESTIONS)])
    scores, rows = top_scores(cosine, targets, points, k + 3)
    scores = scores.masked_fill((rows[:, :, None] == questions[:, None]).any(-1), -torch.inf)
    scores, places = best_places(scores, k)
    return scores.clamp_max(1), rows.gather(1, places)
