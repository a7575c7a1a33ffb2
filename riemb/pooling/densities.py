"""Texts as densities over a table of word vectors.

Each distinct word w is pooled with the weight c = √idf · BM25's saturated count. The text's vector
is Σ √idf c w, scaled to length 1. Nothing is fitted, so a text always gets the same point.
"""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from riemb.pooling.pool import pool
from riemb.text.bags import Bags
from riemb.text.bm25 import inverse_frequency, saturated

_WIDTH_STEP = 16
# A CPU's block should fit in its cache, and a GPU's should be worth its launches.
_BLOCK_ENTRIES, _GPU_BLOCK_ENTRIES = 1 << 20, 1 << 25


class Collection(NamedTuple):
    """The statistics of some documents, by which their words are weighted."""

    word_idf: Tensor  # (words,) float32
    mean_length: Tensor  # (1,) float64


def survey(blocks: Iterable[Bags], words: int) -> Collection:
    containing, tokens, documents = np.zeros(words, np.int64), 0, 0
    for block in blocks:
        containing += np.bincount(block.distinct()[1], minlength=words)
        tokens, documents = tokens + len(block.tokens), documents + len(block.lengths)
    idf = torch.from_numpy(inverse_frequency(containing, documents)).float()
    return Collection(idf, torch.tensor([tokens / max(documents, 1)], dtype=torch.float64))


def write_densities(
    factors: Tensor, means: Tensor, texts: Bags, words: Tensor, collection: Collection, threads: int
) -> None:
    """Fill `(n, d, r)` with a factor U of each text's density UUᵀ, and `(n, d)` with its vector."""
    documents, rows, counts = texts.distinct()
    saturation = saturated(counts, texts.lengths[documents], float(collection.mean_length))
    rows_there = torch.from_numpy(rows).to(words.device)
    roots = collection.word_idf.to(words)[rows_there].sqrt()
    weights = roots * torch.from_numpy(saturation).to(words)
    sizes = np.bincount(documents, minlength=len(factors))
    starts, widths = sizes.cumsum() - sizes, -(-sizes // _WIDTH_STEP) * _WIDTH_STEP
    if words.is_cuda:  # widths that are powers of two make fewer and larger blocks
        widths = (widths > 0) * 2 ** np.ceil(np.log2(widths.clip(1))).astype(np.int64)
    factors.zero_()
    means.zero_()

    def write(some: np.ndarray) -> None:
        """These texts have about as many distinct words, and are padded to the same number."""
        places = np.arange(widths[some[0]])
        present = places < sizes[some, None]
        at = torch.from_numpy(starts[some, None] + places * present).to(words.device)
        scales = weights[at] * torch.from_numpy(present).to(words)
        vectors, targets = words[rows_there[at]], torch.from_numpy(some).to(words.device)
        factors[targets] = pool(vectors, scales, factors.shape[-1]).to(factors)
        total = roots[at][:, None] @ vectors.mul_(scales[..., None])
        means[targets] = normalize(total[:, 0], dim=1)

    groups, entries = [], _GPU_BLOCK_ENTRIES if words.is_cuda else _BLOCK_ENTRIES
    for width in np.unique(widths[widths > 0]).tolist():
        alike = np.flatnonzero(widths == width)
        blocks = -(-len(alike) * width * words.shape[1] // entries)
        groups += np.array_split(alike, min(len(alike), blocks))
    if words.is_cuda or len(groups) < 2:
        for some in groups:
            write(some)
        return
    # Matrices this small gain nothing from several threads each, so each thread takes its own.
    before, inferring = torch.get_num_threads(), torch.is_inference_mode_enabled()
    try:
        with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as team:
            list(team.map(torch.inference_mode(inferring)(write), groups))
    finally:
        torch.set_num_threads(before)
