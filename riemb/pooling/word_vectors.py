"""Centres and whitens word vectors."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from riemb.geometry.spectral import matrix_function

_NOISE_POWER = 0.75
# Whitening takes no direction for weaker than this share of the average one.
_LEAST_VARIANCE = 0.01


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
