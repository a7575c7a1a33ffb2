"""Turns counted co-occurrences into batches."""

import copy
import logging
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from riemb.errors import InputError
from riemb.sampling.batches import Batch, Chunk, Cooccurrences
from riemb.text.cache import cached_array
from riemb.text.corpus import Corpus

logger = logging.getLogger(__name__)

# The groups lie shuffled in their file, and an epoch takes runs of this many in a fresh order.
_RUN = 32


class PairSampler:
    """Its `tokens` are the places for pairs, of which a word's last group may leave some empty.

    The pairs are kept on the device if they fit in `memory` bytes.
    """

    def __init__(
        self,
        corpus: Corpus,
        sampling: Cooccurrences,
        seed: int,
        device: torch.device,
        memory: float = math.inf,
    ) -> None:
        from riemb.sampling.counting import GROUP, count_pairs  # scipy is slow to import

        if not (corpus.lengths > 1).any():
            raise InputError("no text has two known words, so there are no co-occurrences")

        def write(path: Path) -> None:
            logger.info("Counting co-occurrences")
            count_pairs(corpus.bags, corpus.vocabulary.counts, sampling.window, path)

        stored = cached_array(corpus, f"pairs-{sampling.window}.bin", GROUP, write)
        groups = torch.from_numpy(stored.view(np.int32).reshape(len(stored), -1))
        self._groups = groups.to(device) if groups.nbytes <= memory else groups
        self.groups = len(groups)
        self._seed, self._device = seed, device
        self.tokens = self.groups * Cooccurrences.reach
        self._runs = np.arange(0, self.groups, _RUN)

    def share(self, worker: int, workers: int, documents: Tensor | None) -> "PairSampler":
        part = copy.copy(self)
        part._runs = self._runs[worker::workers]
        part.tokens = int(self._sizes(part._runs).sum())
        return part

    def chunks(self, epoch: int, pieces: int, skip: int = 0) -> Iterator[Chunk]:
        """The epoch's runs in up to `pieces` even chunks, without its first `skip` tokens."""
        if not self.tokens:
            return
        order = np.random.default_rng([self._seed, epoch]).permutation(self._runs)
        sizes = self._sizes(order)
        wanted = sizes.cumsum() > skip
        for part in np.array_split(np.arange(len(order)), min(pieces, len(order))):
            if len(part := part[wanted[part]]):
                yield Chunk(epoch, torch.from_numpy(order[part]), int(sizes[part].sum()))

    def read_ahead(self, chunk: Chunk) -> Chunk:
        if self._groups.device == self._device:
            return chunk
        return replace(chunk, gathered=self._gather(chunk).pin_memory())

    def draw(self, chunk: Chunk) -> Batch:
        groups = self._gather(chunk) if chunk.gathered is None else chunk.gathered
        groups, reach = groups.to(self._device, non_blocking=True), Cooccurrences.reach
        words, near, logs = groups.split([1, reach, reach], 1)
        zeros = torch.zeros(len(words), dtype=torch.int64, device=self._device)
        return Batch(
            tokens=words[:, 0].long(),
            documents=zeros,
            before=zeros,
            after=(near >= 0).sum(1),
            negatives=zeros.new_empty(len(words), 0),
            context_rows=near.long().clamp_min_(0),
            pair_targets=logs.contiguous().view(torch.float32),
        )

    def _sizes(self, runs: np.ndarray) -> np.ndarray:
        return np.minimum(_RUN, self.groups - runs) * Cooccurrences.reach

    def _gather(self, chunk: Chunk) -> Tensor:
        """The chunk's groups, on the device that holds them all."""
        starts = chunk.segments.to(self._groups.device)
        places = (starts[:, None] + torch.arange(_RUN, device=starts.device)).flatten()
        # Only the file's last run can be short.
        if len(places) * Cooccurrences.reach != chunk.tokens:
            places = places[places < self.groups]
        return self._groups.index_select(0, places)
