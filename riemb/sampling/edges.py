"""Turns a graph's pairs into batches: each child with some of its parents, and negatives.

Some negatives are hard ones: a descendant of one of the child's ancestors or, every second time,
an ancestor of that. Random nodes are nearly all far away, and would leave cousins mixed up.
"""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from riemb.runtime.compiling import compiled
from riemb.sampling.batches import Batch, Chunk, Edges
from riemb.sampling.keyed import GOLDEN, MULTIPLIERS

# The share of hard negatives rises from 0 to its full value between these shares of the epochs.
_HARD_FROM, _HARD_UNTIL = 0.3, 0.7
_FIRST, _SECOND = MULTIPLIERS


class EdgeSampler:
    """Its `tokens` are groups of one child's parents. It draws on the CPU, for any device."""

    def __init__(
        self,
        pairs: csr_array,
        sampling: Edges,
        hard_share: float,
        epochs: int,
        seed: int,
        device: torch.device,
    ) -> None:
        self._sampling, self._epochs, self._seed, self._device = sampling, epochs, seed, device
        self._hard_share = hard_share  # of the negatives, late in a run
        by_parent = pairs.T.tocsr()
        lists = pairs.indptr, pairs.indices, by_parent.indptr, by_parent.indices
        self._lists = tuple(part.astype(np.int64) for part in lists)
        self._weights = pairs.data.astype(np.float32)
        counts = -(-np.diff(pairs.indptr) // sampling.most_parents)
        children = np.repeat(np.arange(len(counts)), counts)
        places = np.arange(len(children)) - np.repeat(counts.cumsum() - counts, counts)
        # A child's group g of n takes its parents g, g + n, and so on.
        self._groups = np.stack([children, places, counts[children]], 1)
        self._own = np.arange(len(children))
        self.tokens = len(children)
        self.draw(Chunk(0, torch.arange(0), 0))  # compile now, so that it is no part of training

    def share(self, worker: int, workers: int, documents: Tensor | None) -> "EdgeSampler":
        part = copy.copy(self)
        part._own = self._own[worker::workers]
        part.tokens = len(part._own)
        return part

    def chunks(self, epoch: int, pieces: int, skip: int = 0) -> Iterator[Chunk]:
        order, done = np.random.default_rng([self._seed, epoch]).permutation(self._own), 0
        for part in np.array_split(order, max(1, min(pieces, len(order)))):
            wanted, done = part[max(0, skip - done) :], done + len(part)
            if len(wanted):
                yield Chunk(epoch, torch.from_numpy(wanted), len(wanted))

    def read_ahead(self, chunk: Chunk) -> Chunk:
        return chunk

    def draw(self, chunk: Chunk) -> Batch:
        numbers = chunk.segments.numpy()
        groups, shape = self._groups[numbers], (len(numbers), self._sampling.reach)
        rise = ((chunk.epoch + 0.5) / self._epochs - _HARD_FROM) / (_HARD_UNTIL - _HARD_FROM)
        hard_share = self._hard_share * min(1.0, max(0.0, rise))
        keys = (numbers + chunk.epoch * len(self._groups)) ^ (self._seed << 31)
        rows, kinds = np.zeros(shape, np.int64), np.zeros(shape, np.float32)
        _fill(rows, kinds, groups, keys, self._lists, self._weights, hard_share)
        children = torch.from_numpy(groups[:, 0].copy())
        zeros = torch.zeros_like(children)
        parts = zeros.new_empty(len(zeros), 0), torch.from_numpy(rows), torch.from_numpy(kinds)
        return Batch(children, zeros, zeros, zeros, *parts).to(self._device)


@compiled
def _fill(
    rows: Any, kinds: Any, groups: Any, keys: Any, lists: Any, weights: Any, hard_share: float
) -> None:
    """A draw that is the child, one of its parents or an earlier draw is made again."""
    above, parents, below, children = lists
    nodes, places = len(above) - 1, rows.shape[1]
    taken_by = np.full(nodes, -1, np.int32)

    def scrambled(bits: int) -> int:
        bits = (bits ^ (bits >> 30)) * _FIRST
        bits = (bits ^ (bits >> 30)) * _SECOND
        return bits ^ (bits >> 31)

    def one_of(bits: int, first: int, last: int) -> int:
        return first + ((bits & 0x7FFFFFFF) * (last - first) >> 31)

    for at in range(len(groups)):
        child, first, stride = groups[at]
        taken_by[child], filled, key = at, 0, scrambled(keys[at])
        for edge in range(above[child], above[child + 1]):
            taken_by[parents[edge]] = at
        for edge in range(above[child] + first, above[child + 1], stride):
            rows[at, filled], kinds[at, filled] = parents[edge], weights[edge]
            filled += 1
        for attempt in range(3 * places):
            if filled == places:
                break
            bits = scrambled(key + attempt * GOLDEN)
            node = one_of(bits, 0, nodes)
            if (bits >> 32) & 0xFFFF < hard_share * 0x10000:
                parent = parents[one_of(bits, above[child], above[child + 1])]
                bits = scrambled(bits)
                node = children[one_of(bits, below[parent], below[parent + 1])]
                if (bits >> 62) & 1:
                    node = parents[one_of(bits >> 31, above[node], above[node + 1])]
            if taken_by[node] != at:
                taken_by[node], rows[at, filled], kinds[at, filled] = at, node, -1
                filled += 1
