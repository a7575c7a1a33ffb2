"""Documents as densities, in closed form.

    S = Σ c² w wᵀ   over a document's distinct words w, with c = √idf · BM25's saturated count

The density has S's first r eigenvectors, eigenvalues in proportion to the square roots of S's, and
trace 1. The document's vector is Σ √idf c w, scaled to length 1. Nothing is fitted, so a text gets
the same point whenever it is indexed.
"""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from riemb.geometry.spectral import matrix_function, top_eigenpairs
from riemb.text.bags import Bags
from riemb.text.bm25 import inverse_frequency, saturated

_NOISE_POWER = 0.75
# Whitening takes no direction for weaker than this share of the average one.
_LEAST_VARIANCE = 0.01
_WIDTH_STEP = 16
# A CPU's block should fit in its cache, and a GPU's should be worth its launches.
_BLOCK_ENTRIES, _GPU_BLOCK_ENTRIES = 1 << 20, 1 << 25
# A document of no more distinct words than this is decomposed in float64, as one of very unequal
# weights needs to be. A longer one has enough strong directions for float32.
_MOST_PRECISE_WORDS = 32
# An eigenvalue below this share of the first is rounding error.
_NOISE = {torch.float32: 1e-5, torch.float64: 1e-13}


class Collection(NamedTuple):
    """What an index learnt from its first documents. It stays fixed when others are added."""

    idf: Tensor  # (words,) float32
    documents: int
    mean_length: float


def survey(blocks: Iterable[Bags], words: int) -> tuple[Collection, np.ndarray]:
    """The collection of these texts, and how often each word occurs in them."""
    containing, counts, documents = np.zeros(words, np.int64), np.zeros(words, np.int64), 0
    for block in blocks:
        containing += np.bincount(block.distinct()[1], minlength=words)
        counts += np.bincount(block.tokens, minlength=words)
        documents += len(block.lengths)
    idf = torch.from_numpy(inverse_frequency(containing, documents)).float()
    return Collection(idf, documents, float(counts.sum() / max(documents, 1))), counts


def centred(vectors: Tensor, counts: np.ndarray, whitening: float) -> Tensor:
    """`(words, d)` unit vectors, less their mean, whitened, and of length 1 again.

    Words weigh count^0.75 in the mean and in the covariance C, and are multiplied by
    C^(−whitening / 2). That parts words that only share their corpus's main topics.
    """
    weights = noise_weights(counts).to(vectors)
    units = normalize(vectors, dim=1)
    moved = units - weights @ units
    # A word that is the mean itself has no other direction than its own.
    units = torch.where(moved.norm(dim=1, keepdim=True) > 1e-5, normalize(moved, dim=1), units)
    if not whitening:
        return units
    return normalize(units @ whitener((units.T * weights) @ units, whitening), dim=1)


def noise_weights(counts: np.ndarray) -> Tensor:
    return torch.from_numpy(counts**_NOISE_POWER / (counts**_NOISE_POWER).sum())


def whitener(covariance: Tensor, whitening: float) -> Tensor:
    """C^(−whitening / 2), up to a factor."""
    scaled = covariance.double() * len(covariance) / covariance.trace().clamp_min(1e-30)
    power = matrix_function(scaled, lambda v: v.clamp_min(_LEAST_VARIANCE) ** (-whitening / 2))
    return power.to(covariance)


def write_densities(
    factors: Tensor, means: Tensor, texts: Bags, words: Tensor, collection: Collection, threads: int
) -> None:
    """Fill `(n, d, r)` with a factor U of each text's density UUᵀ, and `(n, d)` with its vector.

    U's columns are orthogonal, strongest first. Those that a short text cannot fill are zero.
    """
    documents, rows, counts = texts.distinct()
    saturation = saturated(counts, texts.lengths[documents], collection.mean_length)
    rows_there = torch.from_numpy(rows).to(words.device)
    roots = collection.idf.to(words)[rows_there].sqrt()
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
        weighted = words[rows_there[at]].mul_(scales[..., None])
        found, targets = (
            _factors(weighted, factors.shape[-1]),
            torch.from_numpy(some).to(words.device),
        )
        factors[targets, :, : found.shape[-1]] = found.to(factors)
        means[targets] = normalize((roots[at][:, None] @ weighted)[:, 0], dim=1)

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
        with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            list(pool.map(torch.inference_mode(inferring)(write), groups))
    finally:
        torch.set_num_threads(before)


def _factors(words: Tensor, rank: int) -> Tensor:
    """From `(n, words, d)` weighted vectors to `(n, d, up to rank)` factors."""
    words = words.double() if words.shape[1] <= max(_MOST_PRECISE_WORDS, 2 * rank) else words
    # The smaller of the two Gram matrices has the same eigenvalues.
    is_short = words.shape[1] < words.shape[2]
    values, vectors = top_eigenpairs(words @ words.mT if is_short else words.mT @ words, rank)
    if is_short:
        vectors = normalize(words.mT @ vectors, dim=1, eps=1e-30)
    shares = torch.where(values > _NOISE[values.dtype] * values[:, :1], values, 0).sqrt()
    # An eigenvector's sign is arbitrary, so fix it: its largest entry is positive.
    signs = vectors.gather(1, vectors.abs().argmax(1, keepdim=True)).sign()
    return vectors * signs * normalize(shares, p=1, dim=1, eps=1e-30).sqrt()[:, None]
