"""Draws a sense for each use of a word, from the tables as they are when its chunk begins."""

import torch
from torch import Tensor
from torch.nn.functional import embedding

from riemb.sampling.batches import Batch
from riemb.sampling.keyed import GOLDEN, UNIT, mix
from riemb.sampling.sense_contexts import around, context_sums, nearness, sense_logits

_REACH, _NEAR = 8, 1.2  # among the tokens that survive subsampling
_WEIGHT_STEP = 0.01
_BLOCK_USES = 1 << 16


def draw_senses(
    batch: Batch, words: Tensor, contexts: Tensor, weights: Tensor, *, compiled: bool
) -> Tensor:
    """Each token's row of `(words · r, d)` senses. Their `(words, r)` weights move in place."""
    rows = batch.tokens * weights.shape[1]
    shares = embedding(batch.tokens, weights)
    places = (shares[:, 0] < 1).nonzero()[:, 0]
    if len(places) == 0:
        return rows
    uses, shares = batch.tokens[places], shares[places]
    mean = embedding(batch.tokens[:: 1 + len(rows) // 4096], contexts).mean(0)
    find = _compiled_fits if compiled else _fits
    fits = find(batch, places, words.unflatten(0, weights.shape), contexts, mean)
    chances = sense_logits(fits, shares).T.contiguous().softmax(0)
    # The negatives are random already, and are the same whenever the run is resumed.
    bits = mix(batch.negatives[places, 0] * GOLDEN + places) & UNIT - 1
    rows[places] += (chances.cumsum(0)[:-1] < bits / UNIT).sum(0)
    _move_weights(weights, uses, chances.T)
    return rows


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
    from riemb.sampling.compiled_sense_contexts import write_fits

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
