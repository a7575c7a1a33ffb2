"""Which sense a word has in each of its uses.

A use's context is the 25 known words on each side, without the word itself. Each counts by its
nearness, and by its chance to survive subsampling.

senses        p = softmax((1.5 Wᵀc + ½ log weights) / 3); see `sampling/contexts.py`
spectahedron  sense e gets Σ ‖Qᵀe‖² over the context's words Q, divided by its average over the
              corpus, and these are scaled to add up to 1
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from riemb.errors import InputError
from riemb.queries.senses import LEAST_WEIGHT, senses_of
from riemb.runs.run_files import Run
from riemb.sampling.contexts import Around, around, context_sums, sense_logits
from riemb.sampling.windows import survival_probability
from riemb.text.bags import Bags
from riemb.training.densities import whitener

_REACH, _NEAR = 25, 3
# It gives pseudowords their least cross-entropy. At 1, choices that are 85% right claim 95%.
_TEMPERATURE = 3
_USUAL_SUBSAMPLE = 5e-5


class Uses(NamedTuple):
    words: Tensor  # (n,) rows
    near: Around


class Contexts:
    """How a run's words count in a context."""

    def __init__(self, run: Run) -> None:
        self.device, counts = run.tables["words"].device, run.vocabulary.known_counts
        subsample = run.settings.get("train", {}).get("subsample", _USUAL_SUBSAMPLE)
        survival = survival_probability(counts, subsample)
        self._survival, self.shares = (
            torch.from_numpy(part).to(self.device, torch.float32)
            for part in (survival, survival * counts / (survival @ counts))
        )

    def uses(self, texts: Bags, places: np.ndarray) -> Uses:
        """The uses at these places among the texts' tokens."""
        numbers = np.repeat(np.arange(len(texts.lengths)), texts.lengths)
        tokens, owners, at = (
            torch.from_numpy(part).to(self.device) for part in (texts.tokens, numbers, places)
        )
        rows, inside = around(tokens, owners, at, _REACH, _NEAR)
        return Uses(tokens[at].long(), Around(rows, inside * self._survival[rows]))


class ContextVectors(Contexts):
    """For a run with signed vectors."""

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.table = run.geometry.words.vectors(run.tables.get("contexts", run.tables["words"]))
        self.table = self.table.float().contiguous()
        self._mean = self.shares @ self.table

    @cached_property
    def whitening(self) -> Tensor:
        centred = self.table - self._mean
        covariance = (centred * self.shares[:, None]).T @ centred
        return whitener(covariance, 1.0)

    def sums(self, uses: Uses) -> Tensor:
        return context_sums(self.table, self._mean, uses.near)

    def likeness(self, centres: Tensor) -> Tensor:
        """`(k, words)`: how typical each word is of these contexts. Rare words count for less."""
        cosines = centres @ normalize(self.table - self._mean, dim=1).T
        return cosines * (self.shares * len(self.shares)).clamp_max(1) ** 0.25


class Chooser(ABC):
    contexts: Contexts

    def __init__(self, run: Run) -> None:
        self._manifold, self._points = run.geometry.words, run.tables["words"]

    @abstractmethod
    def probabilities(self, uses: Uses) -> Tensor:
        """`(n, r)`, for the senses in the order of `Model.senses`."""

    @abstractmethod
    def has_several(self) -> Tensor:
        """For each word, whether it has more than one sense."""


class ByColumns(Chooser):
    contexts: ContextVectors

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.contexts = ContextVectors(run)

    def probabilities(self, uses: Uses) -> Tensor:
        weights, vectors = senses_of(self._manifold, self._points[uses.words].float())
        fits = torch.linalg.vecdot(vectors.mT, self.contexts.sums(uses)[:, None])
        return (sense_logits(fits, weights) / _TEMPERATURE).softmax(1)

    def has_several(self) -> Tensor:
        return self._points.ne(0).any(1).sum(1) > 1


class ByEigenvectors(Chooser):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.contexts = Contexts(run)
        parts = zip(*(t.split(1 << 14) for t in (self._points, self.contexts.shares)), strict=True)
        columns = ((points * s.sqrt()[:, None, None]).mT.flatten(0, 1) for points, s in parts)
        self._average = torch.stack([part.T @ part for part in columns]).sum(0)

    def probabilities(self, uses: Uses) -> Tensor:
        words, places = uses.words.unique(return_inverse=True)
        weights, vectors = senses_of(self._manifold, self._points[words])
        averages = (vectors * (self._average @ vectors)).sum(1)
        found = []
        for at, rows, shares in zip(*(t.split(256) for t in (places, *uses.near)), strict=True):
            fits = (self._points.mT[rows].flatten(1, 2) @ vectors[at]).square()
            fits = (fits.unflatten(1, (rows.shape[1], -1)).sum(2) * shares[..., None]).sum(1)
            fits = torch.where(weights[at] > 1e-6, fits / averages[at], 0)
            # Without a context, a sense is as likely as it is heavy.
            found.append(torch.where(fits.any(1, keepdim=True), fits, weights[at]))
        return normalize(torch.cat(found), p=1, dim=1)

    def has_several(self) -> Tensor:
        weights = (senses_of(self._manifold, part)[0] for part in self._points.split(1 << 14))
        return torch.cat([(part >= LEAST_WEIGHT).sum(1) > 1 for part in weights])


def chooser_of(run: Run) -> Chooser:
    manifold = run.geometry.words
    if not (manifold.is_covariance or manifold.has_sense_columns):
        raise InputError(
            f"points of the {manifold.name} manifold have no senses; use model=spectahedron "
            "or senses"
        )
    return ByEigenvectors(run) if manifold.is_covariance else ByColumns(run)
