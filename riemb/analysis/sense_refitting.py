"""Fits words' senses again to a corpus: spherical k-means on the contexts of their uses.

The contexts are whitened first, so that the few broad directions in which all texts differ do not
decide.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from riemb.analysis.sense_contexts import ContextVectors, Uses
from riemb.sampling.sense_contexts import SHARPNESS
from riemb.text.bags import Bags

_STARTS, _ROUNDS = 8, 25
# A word is fitted to a sample of its uses, and the samples of a few words are held at a time.
_MOST_USES, _HELD_USES = 5000, 1 << 18
LEAST_USES = 10


def k_means(vectors: Tensor, k: int, scaling: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """The `(k, d)` centres of `(n, d)` vectors, most frequent first, and each one's share.

    A vector belongs to the centre with which it has the largest product. The clustering sees it
    times the symmetric `scaling`.
    """
    units = normalize(vectors if scaling is None else vectors @ scaling, dim=1)
    draw = torch.Generator().manual_seed(0)
    picks = torch.randint(len(units), (_STARTS, k), generator=draw).to(units.device)
    centres, groups = units[picks], None
    for _ in range(_ROUNDS):
        fits, found = (centres @ units.T).max(1)
        if groups is not None and torch.equal(found, groups):
            break
        groups = found
        members = one_hot(groups, k).to(units)
        centres = normalize(members.mT @ units, dim=-1)
    best = fits.sum(1).argmax()
    shares, order = members[best].mean(0).sort(descending=True, stable=True)
    return centres[best, order] if scaling is None else centres[best, order] @ scaling, shares


class Refitted:
    """Senses for those of the `wanted` words that the corpus uses often enough."""

    def __init__(
        self,
        contexts: ContextVectors,
        blocks: Callable[[], Iterable[Bags]],
        wanted: np.ndarray,
        k: int,
        whitened: bool = True,
    ) -> None:
        self.contexts = contexts
        self._slots = torch.full((len(wanted),), -1, device=contexts.device)
        counts = sum((np.bincount(b.tokens, minlength=len(wanted)) for b in blocks()), 0 * wanted)
        rows = np.flatnonzero(wanted & (counts >= LEAST_USES))
        self._slots[torch.from_numpy(rows)] = torch.arange(len(rows), device=contexts.device)
        self._centres = contexts.table.new_zeros(len(rows), k, contexts.table.shape[1])
        self._shares = contexts.table.new_zeros(len(rows), k)
        turns = np.minimum(counts[rows], _MOST_USES).cumsum() // _HELD_USES
        for some in (rows[turns == turn] for turn in np.unique(turns)):
            chances = np.zeros(len(wanted))
            chances[some] = _MOST_USES / counts[some]
            for row, sums in self._samples(blocks(), chances):
                self._centres[self._slots[row]], self._shares[self._slots[row]] = k_means(
                    sums, k, contexts.whitening if whitened else None
                )

    def probabilities(self, uses: Uses) -> Tensor:
        slots = self._slots[uses.words]
        fits = torch.linalg.vecdot(self._centres[slots], self.contexts.sums(uses)[:, None])
        return (SHARPNESS * fits).masked_fill(self._shares[slots] == 0, -torch.inf).softmax(1)

    def has_several(self) -> Tensor:
        return self._slots >= 0

    def centres(self, row: int) -> Tensor:
        slot = self._slots[row]
        return self._centres[slot][self._shares[slot] > 0]

    def _samples(self, blocks: Iterable[Bags], chances: np.ndarray) -> Iterator[tuple[int, Tensor]]:
        draw, words, sums = np.random.default_rng(0), [], []
        for block in blocks:
            places = np.flatnonzero(draw.random(len(block.tokens)) < chances[block.tokens])
            if len(places):
                uses = self.contexts.uses(block, places)
                words.append(uses.words)
                sums.append(self.contexts.sums(uses))
        ordered, order = torch.cat(words).sort(stable=True)
        rows, sizes = ordered.unique_consecutive(return_counts=True)
        return zip(rows.tolist(), torch.cat(sums)[order].split(sizes.tolist()), strict=True)
