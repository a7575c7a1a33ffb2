"""The contexts of words' uses, from which their senses are told.

A use's context is the 25 known words on each side, without the word itself. Each counts by its
nearness, and by its chance to survive subsampling.
"""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from riemb.pooling.word_vectors import whitener
from riemb.sampling.sense_contexts import Around, around, context_sums
from riemb.sampling.windows import survival_probability
from riemb.store.run import Run
from riemb.text.bags import Bags

_REACH, _NEAR = 25, 3
_USUAL_SUBSAMPLE = 5e-5


class Uses(NamedTuple):
    words: Tensor  # (n,) rows
    near: Around


class Contexts:
    """How a run's words count in a context."""

    def __init__(self, run: Run) -> None:
        self.device, counts = run.device, run.vocabulary.known_counts
        subsample = _USUAL_SUBSAMPLE if run.contexts is None else run.settings.train.subsample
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
