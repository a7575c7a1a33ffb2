"""Random numbers that are hashes of a key, so that none depends on what was drawn before it."""

import torch
from torch import Tensor

from riemb.geometry import ManifoldEmbedding, MatrixManifold

_BLOCK_ROWS = 4096
UNIT = 1 << 31
# SplitMix64's constants, as signed integers.
GOLDEN = 0x9E3779B97F4A7C15 - (1 << 64)
MULTIPLIERS = (0xBF58476D1CE4E5B9 - (1 << 64), 0x94D049BB133111EB - (1 << 64))


def mix(bits: Tensor) -> Tensor:
    """Scramble int64 values in place. The 63 low bits of the result are uniform."""
    for multiplier in MULTIPLIERS:
        bits.bitwise_xor_(bits >> 30).mul_(multiplier)
    return bits.bitwise_xor_(bits >> 31)


def below(bits: Tensor, limit: int) -> Tensor:
    """Uniform integers in [0, limit), from bits 31 to 62."""
    return (bits >> 31).mul_(limit).bitwise_right_shift_(32)


def keyed_noise(keys: Tensor, size: int) -> Tensor:
    """`(n, size)` standard normal numbers in float64, each row a function of its key alone."""
    bits = mix(mix(keys.clone())[:, None] + torch.arange(size) * GOLDEN)
    return torch.special.ndtri(((bits & (UNIT - 1)).double() + 0.5) / UNIT)


def keyed_table(manifold: MatrixManifold, keys: Tensor) -> ManifoldEmbedding:
    """Starting points, each a function of its key alone."""
    flat = torch.empty(len(keys), manifold.dim * manifold.rank, dtype=torch.float32)
    for rows, some in zip(flat.split(_BLOCK_ROWS), keys.split(_BLOCK_ROWS), strict=True):
        rows.copy_(manifold.start_from(keyed_noise(some, flat.shape[1])))
    return ManifoldEmbedding(manifold, manifold.unflatten(flat))
