"""Turns counted co-occurrences into batches."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from riemb.errors import InputError
from riemb.recipes.recipe import Cooccurrences
from riemb.sampling.windows import Batch, Chunk
from riemb.text.cache import cached_array
from riemb.text.corpus import Corpus

logger = logging.getLogger(__name__)

# The groups lie shuffled in their file, and an epoch takes runs of this many in a fresh order.
_RUN = 32


class PairSampler:
    """Its `tokens` are the places for pairs, of which a word's last group may leave some empty."""

    def __init__(
        self, corpus: Corpus, sampling: Cooccurrences, seed: int, device: torch.device
    ) -> None:
        from riemb.sampling.counting import GROUP, count_pairs  # scipy is slow to import

        if not (corpus.lengths > 1).any():
            raise InputError("no text has two known words, so there are no co-occurrences")

        def write(path: Path) -> None:
            logger.info("Counting co-occurrences")
            count_pairs(corpus.bags, corpus.vocabulary.counts, sampling.window, path)

        self._groups = cached_array(corpus, f"pairs-{sampling.window}.bin", GROUP, write)
        self._seed, self._device = seed, device
        self.tokens = len(self._groups) * Cooccurrences.reach

    def chunks(self, epoch: int, pieces: int, skip: int = 0) -> Iterator[Chunk]:
        """The epoch's runs in up to `pieces` even chunks, without its first `skip` tokens."""
        count = len(self._groups)
        order = np.random.default_rng([self._seed, epoch]).permutation(np.arange(0, count, _RUN))
        sizes = np.minimum(_RUN, count - order) * Cooccurrences.reach
        wanted = sizes.cumsum() > skip
        for part in np.array_split(np.arange(len(order)), min(pieces, len(order))):
            if len(part := part[wanted[part]]):
                yield Chunk(epoch, torch.from_numpy(order[part]), int(sizes[part].sum()))

    def draw(self, chunk: Chunk) -> Batch:
        places = (np.arange(_RUN)[:, None] + chunk.segments.numpy()).T.ravel()
        groups = self._groups.take(places[places < len(self._groups)])
        words, near, logs = (
            torch.from_numpy(groups[name].copy()).to(self._device)
            for name in ("word", "near", "log")
        )
        zeros = torch.zeros(len(words), dtype=torch.int64, device=self._device)
        negatives = zeros.new_empty(len(words), 0)
        after = (near >= 0).sum(1)
        return Batch(words.long(), zeros, zeros, after, negatives, near.clamp_min_(0).long(), logs)
