"""A word's senses, and which of them it has in each of its uses.

senses        A point's columns. p = softmax((1.5 Wᵀc + ½ log weights) / 3), as in training.
spectahedron  The eigenvectors of the covariance UUᵀ. Sense e gets Σ ‖Qᵀe‖² over the context's words
              Q, divided by its average over the corpus, and these are scaled to add up to 1.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from riemb.analysis import words
from riemb.analysis.sense_contexts import Contexts, ContextVectors, Uses, marked_uses
from riemb.errors import InputError
from riemb.geometry import SenseColumns, Spectahedron
from riemb.geometry.spectahedron import singular_pairs
from riemb.ranking.nearest import checked_k, top_scores
from riemb.runtime.public import public
from riemb.sampling.sense_contexts import sense_logits
from riemb.store.run import Run

# A lighter eigenvector is mostly left-over noise, and is not offered as a neighbour.
_LEAST_WEIGHT = 0.1
# It gives pseudowords their least cross-entropy. At 1, choices that are 85% right claim 95%.
_TEMPERATURE = 3
_BLOCK_WORDS = 1 << 14


@public
@dataclass(frozen=True, eq=False)
class Sense:
    """One sense of a word. On the spectahedron it has no sign, and is compared by |cos|."""

    weight: float
    vector: Tensor  # (d,), of unit length
    neighbors: list[tuple[str, float]]  # other words, and the cosine of their nearest sense


class WordSenses(ABC):
    """The senses of a run's words."""

    is_signed: bool

    def __init__(self, run: Run) -> None:
        self.run, self.points = run, run.words.points

    @property
    @abstractmethod
    def contexts(self) -> Contexts: ...

    @abstractmethod
    def decompose(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The weights `(..., r)`, heaviest first, and the unit vectors `(..., d, r)`."""

    @abstractmethod
    def nearest(self, queries: Tensor, points: Tensor) -> Tensor:
        """The `(n, m)` cosines of `(n, d, 1)` vectors to the nearest sense of each of m points."""

    @abstractmethod
    def probabilities(self, uses: Uses) -> Tensor:
        """`(n, r)`, for the senses in their order."""

    @abstractmethod
    def has_several(self) -> Tensor:
        """For each word, whether it has more than one sense."""

    def held(self, weights: Tensor) -> Tensor:
        """Which of these are senses. A signed one that a word lacks has weight 0."""
        return weights > 0 if self.is_signed else weights >= 0

    def of_word(self, word: str, k: int) -> list[Sense]:
        weights, vectors = self.decompose(words.point(self.run, word))
        weights, vectors = weights[self.held(weights)], vectors.T[self.held(weights)]
        neighbors: list[words.Scored] = [[] for _ in weights]
        if k != 0:
            others = words.other_words(self.run, word)
            found = top_scores(self.nearest, vectors[..., None], self.points, checked_k(k), others)
            neighbors = words.named(self.run, *found)
        return list(map(Sense, weights.tolist(), vectors, neighbors))

    def in_texts(self, row: int, texts: list[str]) -> Tensor:
        """The `(texts, r)` probabilities of a word's senses."""
        return self.probabilities(self.contexts.uses(*marked_uses(row, texts, self.run)))


class Columns(WordSenses):
    is_signed = True

    @property
    def contexts(self) -> ContextVectors:
        return self.run.cached("contexts", lambda: ContextVectors(self.run))

    def decompose(self, points: Tensor) -> tuple[Tensor, Tensor]:
        lengths = torch.linalg.vector_norm(points, dim=-2)
        return lengths.square(), points / lengths.clamp_min(1e-12).unsqueeze(-2)

    def nearest(self, queries: Tensor, points: Tensor) -> Tensor:
        weights, senses = self.decompose(points)
        cosines = (queries[..., 0] @ senses).masked_fill(weights[:, None] == 0, -1)
        return cosines.amax(-1).T.clamp_max(1)

    def probabilities(self, uses: Uses) -> Tensor:
        weights, vectors = self.decompose(self.points[uses.words].float())
        fits = torch.linalg.vecdot(vectors.mT, self.contexts.sums(uses)[:, None])
        return (sense_logits(fits, weights) / _TEMPERATURE).softmax(1)

    def has_several(self) -> Tensor:
        return self.points.ne(0).any(1).sum(1) > 1


class Eigenvectors(WordSenses):
    is_signed = False

    @property
    def contexts(self) -> Contexts:
        return self.run.cached("contexts", lambda: Contexts(self.run))

    def decompose(self, points: Tensor) -> tuple[Tensor, Tensor]:
        # CUDA would decompose matrices this tall one at a time, and may choose other signs.
        vectors, values, _ = torch.linalg.svd(points.cpu(), full_matrices=False)
        return values.square().to(points.device), vectors.to(points.device)

    def nearest(self, queries: Tensor, points: Tensor) -> Tensor:
        # Several times faster than an SVD of every word: sense j is U vⱼ / σⱼ.
        values, right = (part.to(points) for part in singular_pairs(points))
        heavy = values.square() >= values[:, -1:].square().clamp_max(_LEAST_WEIGHT)
        scales = torch.where(heavy, 1 / values, 0)
        return (
            ((queries[..., 0] @ points) @ (right * scales[:, None])).abs().amax(-1).T.clamp_max(1)
        )

    def probabilities(self, uses: Uses) -> Tensor:
        distinct, places = uses.words.unique(return_inverse=True)
        weights, vectors = self.decompose(self.points[distinct])
        averages = (vectors * (self.run.cached("moment", self._moment) @ vectors)).sum(1)
        found = []
        for at, rows, shares in zip(*(t.split(256) for t in (places, *uses.near)), strict=True):
            fits = (self.points.mT[rows].flatten(1, 2) @ vectors[at]).square()
            fits = (fits.unflatten(1, (rows.shape[1], -1)).sum(2) * shares[..., None]).sum(1)
            fits = torch.where(weights[at] > 1e-6, fits / averages[at], 0)
            # Without a context, a sense is as likely as it is heavy.
            found.append(torch.where(fits.any(1, keepdim=True), fits, weights[at]))
        return normalize(torch.cat(found), p=1, dim=1)

    def has_several(self) -> Tensor:
        weights = (self.decompose(part)[0] for part in self.points.split(_BLOCK_WORDS))
        return torch.cat([(part >= _LEAST_WEIGHT).sum(1) > 1 for part in weights])

    def _moment(self) -> Tensor:
        """The mean of the words' covariances, over the corpus."""
        parts = zip(
            *(t.split(_BLOCK_WORDS) for t in (self.points, self.contexts.shares)), strict=True
        )
        columns = ((points * s.sqrt()[:, None, None]).mT.flatten(0, 1) for points, s in parts)
        return torch.stack([part.T @ part for part in columns]).sum(0)


def find_senses(run: Run) -> WordSenses | None:
    if isinstance(run.geometry.words, SenseColumns):
        return Columns(run)
    return Eigenvectors(run) if isinstance(run.geometry.words, Spectahedron) else None


def senses_of(run: Run) -> WordSenses:
    if (senses := find_senses(run)) is None:
        raise InputError(
            f"points of the {run.geometry.words.name} manifold have no senses; use "
            "model=spectahedron or senses"
        )
    return senses


def sense_vectors(run: Run) -> tuple[list[str], Tensor, str]:
    """For an export: each sense's name and vector, most frequent word first, and what they are."""
    senses, order = senses_of(run), run.vocabulary.most_frequent_first()
    blocks = map(senses.decompose, senses.points[order].cpu().split(_BLOCK_WORDS))
    weights, vectors = map(torch.cat, zip(*blocks, strict=True))
    held, spellings = senses.held(weights), run.vocabulary.words
    names = [f"{spellings[order[at]]}#{k + 1}" for at, k in held.nonzero().tolist()]
    kind, measure = ("a", "cosine") if senses.is_signed else ("an unsigned", "|cos|")
    form = (
        f"Each is {kind} unit vector, and WORD#1 is the heaviest sense; compare them by {measure}."
    )
    return names, vectors.mT[held], form
