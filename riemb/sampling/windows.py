"""Turns the corpus into batches of centre words, on the tables' device.

Every random number is a hash of (seed, epoch, document, position). A token's fate therefore
does not depend on the chunk it falls in, on the thread that draws it, or on what came before.
"""

import copy
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from riemb.sampling.batches import Batch, Chunk, Windows
from riemb.sampling.keyed import GOLDEN, UNIT, below, mix
from riemb.sampling.shares import deal
from riemb.text.bags import Bags

# Longer documents are split evenly, so that they spread over threads. Every token is trained;
# only the few pairs that straddle a split are not.
SEGMENT_TOKENS = 2048

_BLOCK_SEGMENTS = 1 << 16
_NOISE_POWER = 0.75


class SamplingTables(NamedTuple):
    """What the sampler knows of each word."""

    survival: Tensor  # its chance to survive subsampling, times UNIT
    noise: Tensor  # its entry in the negatives' alias table

    @classmethod
    def of(cls, counts: np.ndarray, subsample: float) -> "SamplingTables":
        survival = (survival_probability(counts, subsample) * UNIT).astype(np.int64)
        return cls(torch.from_numpy(survival), _alias_table(counts**_NOISE_POWER))


class Sampler:
    """`resident` keeps the corpus on the device; else each chunk's tokens are sent there.

    `keys`, one int64 for each document, take the place of row numbers in the hash. On the CPU,
    `compiled` gives the same draws faster, once numba has compiled them.
    """

    def __init__(
        self,
        texts: Bags,
        counts: np.ndarray | SamplingTables,
        windows: Windows,
        seed: int,
        device: torch.device,
        *,
        resident: bool = True,
        keys: Tensor | None = None,
        compiled: bool = False,
    ) -> None:
        self.tokens = len(texts.tokens)
        self._windows = windows
        self._seed = seed
        self._device = device
        self._tokens = torch.from_numpy(texts.tokens).to(device if resident else "cpu")
        self._keys = None if keys is None else keys.to(device)
        self._offsets = torch.from_numpy(texts.offsets)
        self._bounds = _split_documents(texts.offsets)
        tables = (
            counts
            if isinstance(counts, SamplingTables)
            else SamplingTables.of(counts, windows.subsample)
        )
        self._survival, self._noise = (part.to(device) for part in tables)
        self._compiled = compiled
        self._segments: Tensor | None = None  # None for all

    def share(self, worker: int, workers: int, documents: Tensor | None) -> "Sampler":
        if documents is None:
            segments = np.flatnonzero(deal(self._bounds.diff().numpy(), workers) == worker)
            own = torch.from_numpy(segments)
        else:
            firsts, ends = (
                torch.searchsorted(self._bounds, self._offsets[documents + at]) for at in (0, 1)
            )
            sizes = ends - firsts
            own = (
                _ramps(firsts, 1, sizes.cumsum(0) - sizes, int(sizes.sum()))
                if len(sizes)
                else sizes
            )
        part = copy.copy(self)
        part._segments, part.tokens = own, int((self._bounds[own + 1] - self._bounds[own]).sum())
        return part

    def chunks(self, epoch: int, pieces: int, skip: int = 0) -> Iterator[Chunk]:
        """The epoch's segments in up to `pieces` even chunks, without its first `skip` tokens."""
        if not self.tokens:
            return
        order = (
            torch.arange(len(self._bounds) - 1)
            if self._segments is None
            else self._segments.clone()
        )
        if self._windows.shuffle:
            # Fill each segment number's unused high bits with random ones, sort, and clear them
            # again. That shuffles in place.
            low = (1 << (len(self._bounds) - 1).bit_length()) - 1
            for part in order.split(_BLOCK_SEGMENTS):
                part.bitwise_or_(mix(part * GOLDEN + ~_epoch_key(self._seed, epoch)) & ~low)
            order.numpy().sort()
            order.bitwise_and_(low)
        starts = torch.zeros(len(order) + 1, dtype=torch.int64)
        for part, lengths in zip(
            order.split(_BLOCK_SEGMENTS), starts[1:].split(_BLOCK_SEGMENTS), strict=True
        ):
            torch.sub(self._bounds[part + 1], self._bounds[part], out=lengths)
        starts.numpy().cumsum(out=starts.numpy())
        pieces = min(pieces, self.tokens)
        marks = (torch.arange(pieces + 1) * self.tokens // pieces).clamp_min(skip)
        for first, last in pairwise(torch.searchsorted(starts, marks).unique().tolist()):
            yield Chunk(epoch, order[first:last], int(starts[last] - starts[first]))

    def whole_documents(self, epoch: int, first: int, last: int) -> Chunk:
        """The documents from `first` up to `last`, in order."""
        start, end = torch.searchsorted(self._bounds, self._offsets[[first, last]]).tolist()
        return Chunk(epoch, torch.arange(start, end), int(self._bounds[end] - self._bounds[start]))

    def read_ahead(self, chunk: Chunk) -> Chunk:
        if self._tokens.device == self._device:
            return chunk
        gathered = self._gather(self._describe(chunk.segments), chunk.tokens)
        return replace(chunk, gathered=gathered.pin_memory())

    def draw(self, chunk: Chunk) -> Batch:
        segments = self._describe(chunk.segments).to(self._device)
        documents, _, positions, lengths = segments
        keys = documents if self._keys is None else self._keys[documents]
        keys = mix(keys * GOLDEN + _epoch_key(self._seed, chunk.epoch))
        if self._compiled:
            return self._draw_compiled(segments, keys, chunk.tokens)

        ends = lengths.cumsum(0)
        starts = ends - lengths
        tokens = self._gather(segments, chunk.tokens) if chunk.gathered is None else chunk.gathered
        tokens = tokens.to(self._device, non_blocking=True)
        bits = mix(_ramps(keys + positions * GOLDEN, GOLDEN, starts, chunk.tokens))
        kept = ((bits & (UNIT - 1)) < self._survival.index_select(0, tokens)).nonzero()[:, 0]
        bits = bits.index_select(0, kept)

        count = len(kept)
        starts, ends = torch.searchsorted(kept, starts), torch.searchsorted(kept, ends)
        reach = below(bits, self._windows.reach).add_(1)
        before = _ramps(torch.zeros_like(starts), 1, starts, count)
        after = _ramps(ends - starts - 1, -1, starts, count)
        return Batch(
            tokens=tokens.index_select(0, kept).long(),
            documents=_ramps(documents, 0, starts, count),
            before=torch.minimum(before, reach, out=before),
            after=torch.minimum(after, reach, out=after),
            negatives=self._negatives(bits),
        )

    def draw_epochs(self, epochs: int) -> tuple[Batch, Tensor]:
        """All of so many epochs in order, by the compiled draws; and the epoch of each token."""
        count, numbers = len(self._offsets), torch.arange(epochs)[:, None]
        segments = self._describe(torch.arange(len(self._bounds) - 1))
        keys = segments[0] if self._keys is None else self._keys[segments[0]]
        keys = mix(keys * GOLDEN + _epoch_keys(self._seed, numbers)).flatten()
        repeated = segments.repeat(1, epochs)
        repeated[0] = (segments[0] + count * numbers).flatten()
        batch = self._draw_compiled(repeated, keys, epochs * self.tokens)
        return batch._replace(documents=batch.documents % count), batch.documents // count

    def _draw_compiled(self, segments: Tensor, keys: Tensor, tokens: int) -> Batch:
        from riemb.sampling.compiled_windows import draw_negatives, keep

        found = np.empty((5, tokens), np.int64)
        given = (part.numpy() for part in (self._tokens, segments, keys, self._survival))
        count = keep(*given, self._windows.reach, found)
        negatives = np.empty((self._windows.negatives, count), np.int64)
        draw_negatives(found[4, :count], self._noise.numpy(), negatives)
        return Batch._make([*map(torch.from_numpy, [*found[:4, :count], negatives.T]), None, None])

    def _describe(self, segments: Tensor) -> Tensor:
        """`(4, n)`: each one's document, its start in the corpus and in that, and its length."""
        firsts = self._bounds[segments]
        documents = torch.searchsorted(self._offsets, firsts, right=True) - 1
        return torch.stack(
            [
                documents,
                firsts,
                firsts - self._offsets[documents],
                self._bounds[segments + 1] - firsts,
            ]
        )

    def _gather(self, segments: Tensor, count: int) -> Tensor:
        """The described segments' tokens, on the device that holds the corpus."""
        _, firsts, _, lengths = segments.to(self._tokens.device)
        return self._tokens.index_select(0, _ramps(firsts, 1, lengths.cumsum(0) - lengths, count))

    def _negatives(self, bits: Tensor) -> Tensor:
        streams = torch.arange(1, self._windows.negatives + 1, device=self._device) * GOLDEN
        bits = mix(streams[:, None] + bits).view(-1)
        column = below(bits, len(self._noise))
        entry = self._noise.index_select(0, column)
        # `own` has all its bits set where the column's own word is drawn, and none where its alias
        # is. Choosing by that mask is several times faster than torch.where.
        own = bits.bitwise_and_(UNIT - 1).sub_(entry >> 31).bitwise_right_shift_(63)
        alias = entry.bitwise_and_(UNIT - 1)
        words = column.sub_(alias).bitwise_and_(own).add_(alias)
        return words.view(len(streams), -1).T


@lru_cache(maxsize=1024)
def _epoch_key(seed: int, epoch: int) -> int:
    return int(_epoch_keys(seed, torch.tensor(epoch)))


def _epoch_keys(seed: int, epochs: Tensor) -> Tensor:
    return mix(mix(torch.tensor(seed) + GOLDEN) + epochs)


def survival_probability(counts: np.ndarray, subsample: float) -> np.ndarray:
    """min(1, √(t/f) + t/f) for a word of frequency f; 1 for every word when t is 0."""
    if subsample == 0:
        return np.ones(len(counts))
    ratio = subsample * counts.sum() / np.maximum(counts, 1)
    return np.minimum(1, np.sqrt(ratio) + ratio)


def _split_documents(offsets: np.ndarray) -> Tensor:
    """Segment i is the tokens from bounds[i] up to bounds[i + 1]. None is empty."""
    lengths = np.diff(offsets)
    cuts = [offsets[:-1][lengths > 0], offsets[-1:]]
    for row in np.flatnonzero(lengths > SEGMENT_TOKENS).tolist():
        pieces = -(-lengths[row] // SEGMENT_TOKENS)
        cuts.append(offsets[row] + np.arange(1, pieces) * lengths[row] // pieces)
    bounds = np.concatenate(cuts)
    bounds.sort()
    return torch.from_numpy(bounds)


def _alias_table(weights: np.ndarray) -> Tensor:
    """Walker's alias table; an entry is the threshold for its own word · 2³¹ + the alias."""
    share = (weights * (len(weights) / weights.sum())).tolist()
    alias = list(range(len(share)))
    small = [word for word, value in enumerate(share) if value < 1]
    large = [word for word, value in enumerate(share) if value >= 1]
    while small and large:
        word, donor = small.pop(), large[-1]
        alias[word] = donor
        share[donor] -= 1 - share[word]
        if share[donor] < 1:
            small.append(large.pop())
    thresholds = (np.minimum(share, 1) * UNIT).astype(np.int64)
    return torch.from_numpy(thresholds * UNIT + np.array(alias))


def _ramps(firsts: Tensor, step: int, starts: Tensor, count: int) -> Tensor:
    """`count` values that restart from `firsts[j]` at index `starts[j]` and rise by `step`."""
    levels = firsts - starts * step
    jumps = levels.diff(prepend=levels.new_full((1,), step))
    # One spare entry takes the jumps of empty runs at the end.
    return firsts.new_full((count + 1,), step).index_add_(0, starts, jumps).cumsum_(0)[:count]
