"""Splits words into senses, chooses among those while they train, and merges what stayed alike."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding, normalize

from riemb.engines.problem import Problem
from riemb.sampling.contexts import around, context_sums, nearness, sense_logits
from riemb.sampling.keyed import GOLDEN, UNIT, mix
from riemb.sampling.windows import Batch, Chunk, Sampler

_REACH, _NEAR = 8, 1.2  # among the tokens that survive subsampling
_SPLIT_NOISE = 0.3
_WEIGHT_STEP = 0.01
_SAME_SENSE, _LEAST_WEIGHT = 0.65, 0.05
_BLOCK_USES = 1 << 16


def split(problem: Problem, counts: np.ndarray, least: int, vectors: Tensor | None) -> None:
    """Start each sense near its word's `(words, d, 1)` vector. Rarer words keep a single sense."""
    weights = problem.tables["weights"].weight.detach()
    senses = problem.tables["words"].weight.detach().unflatten(0, weights.shape)
    splits = torch.from_numpy(counts >= least).to(weights.device)
    if vectors is not None:
        senses.copy_(normalize(vectors.mT + _SPLIT_NOISE * senses * splits[:, None, None], dim=-1))
    single = torch.eye(1, weights.shape[1], device=weights.device)
    weights.copy_(torch.where(splits[:, None], 1 / weights.shape[1], single))


class SenseSampler:
    """Draws a sense for each use, from the tables as they are when its chunk begins."""

    def __init__(self, sampler: Sampler, problem: Problem, compiled: bool) -> None:
        self._sampler, self._tables, self.tokens = sampler, problem.tables, sampler.tokens
        self._compiled = compiled

    def chunks(self, epoch: int, pieces: int, skip: int = 0) -> Iterator[Chunk]:
        return self._sampler.chunks(epoch, pieces, skip)

    def read_ahead(self, chunk: Chunk) -> Chunk:
        return self._sampler.read_ahead(chunk)

    def draw(self, chunk: Chunk) -> Batch:
        batch = self._sampler.draw(chunk)
        words, contexts, weights = (
            self._tables[name].weight.detach() for name in ("words", "contexts", "weights")
        )
        rows = batch.tokens * weights.shape[1]
        shares = embedding(batch.tokens, weights)
        places = (shares[:, 0] < 1).nonzero()[:, 0]
        if len(places) == 0:
            return batch._replace(partners=rows)
        uses, shares = batch.tokens[places], shares[places]
        mean = embedding(batch.tokens[:: 1 + len(rows) // 4096], contexts).mean(0)
        find = _compiled_fits if self._compiled else _fits
        fits = find(batch, places, words.unflatten(0, weights.shape), contexts, mean)
        chances = sense_logits(fits, shares).T.contiguous().softmax(0)
        # The negatives are random already, and are the same whenever the run is resumed.
        bits = mix(batch.negatives[places, 0] * GOLDEN + places) & UNIT - 1
        rows[places] += (chances.cumsum(0)[:-1] < bits / UNIT).sum(0)
        _move_weights(weights, uses, chances.T)
        return batch._replace(partners=rows)


def _fits(batch: Batch, places: Tensor, senses: Tensor, contexts: Tensor, mean: Tensor) -> Tensor:
    """Wᵀc for the uses at these places, from the `(words, r, d)` senses."""
    found = []
    for some in places.split(_BLOCK_USES):
        near = around(batch.tokens, batch.documents, some, _REACH, _NEAR)
        sums = context_sums(contexts, mean, near)
        found.append(torch.linalg.vecdot(senses[batch.tokens[some]], sums[:, None]))
    return torch.cat(found)


def _compiled_fits(
    batch: Batch, places: Tensor, senses: Tensor, contexts: Tensor, mean: Tensor
) -> Tensor:
    from riemb.sampling.compiled_contexts import write_fits

    fits, spare = torch.empty(len(places), senses.shape[1]), torch.empty_like(mean)
    given = *batch[:2], places, senses, contexts, mean, nearness(_REACH, _NEAR), spare, fits
    write_fits(*(part.numpy() for part in given))
    return fits


def _move_weights(weights: Tensor, uses: Tensor, chances: Tensor) -> None:
    """Each use moves its word's weights a little of the way to its own probabilities."""
    words, owners, counts = uses.unique(return_inverse=True, return_counts=True)
    means = chances.new_zeros(len(words), chances.shape[1]).index_add_(0, owners, chances)
    way = 1 - (1 - _WEIGHT_STEP) ** counts[:, None]
    weights[words] = weights[words].lerp(means / counts[:, None], way.to(weights))


def merged(senses: Tensor, weights: Tensor) -> Tensor:
    """`(words, d, r)` points, heaviest sense first, from `(words, r, d)` senses and their weights.

    The two most alike are merged for as long as their cosine is high. Light ones are then dropped.
    """
    senses, weights = senses.clone(), weights.clamp_min(0)
    words, rank = torch.arange(len(senses), device=senses.device), weights.shape[1]
    for _ in range(rank - 1):
        alive = (weights[:, :, None] * weights[:, None] > 0).triu(1)
        cosine, pair = (senses @ senses.mT).masked_fill(~alive, -1).flatten(1).max(1)
        own, first, second = (
            part[cosine >= _SAME_SENSE] for part in (words, pair // rank, pair % rank)
        )
        total = torch.add(*(weights[own, k, None] * senses[own, k] for k in (first, second)))
        senses[own, first] = normalize(total, dim=-1)
        weights[own, first] += weights[own, second]
        weights[own, second] = 0
    weights, order = weights.sort(dim=1, descending=True, stable=True)
    weights = normalize(weights * (weights >= weights[:, :1].clamp_max(_LEAST_WEIGHT)), p=1, dim=1)
    return (senses[words[:, None], order] * weights.sqrt()[..., None]).mT
