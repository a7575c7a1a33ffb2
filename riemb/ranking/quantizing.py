"""A density's basis in four bits an entry, and its vector in eight."""

import numpy as np

# Entries of a unit vector are about 1 / √d. These are in that unit.
_BASIS_STEP, _VECTOR_RANGE = 0.34, 5.0
# The two entries that each byte holds, in steps.
_LEVELS = np.stack(np.divmod(np.arange(256), 16), 1).astype(np.float32) - np.float32(7.5)


def encode_bases(factors: np.ndarray) -> list[bytes]:
    """The directions of the columns of `(n, d, r)` factors, without the columns that are zero."""
    columns = factors.swapaxes(1, 2)
    lengths = np.linalg.norm(columns, axis=2, keepdims=True)
    steps = columns * (columns.shape[2] ** 0.5 / _BASIS_STEP / np.maximum(lengths, 1e-20))
    levels = np.floor(steps + 8).clip(0, 15).astype(np.uint8)
    levels = np.pad(levels, [(0, 0), (0, 0), (0, levels.shape[2] % 2)])
    codes = levels[..., ::2] << 4 | levels[..., 1::2]
    return [own[kept].tobytes() for own, kept in zip(codes, lengths[..., 0] > 0, strict=True)]


def decode_bases(codes: list[bytes], dim: int) -> tuple[np.ndarray, np.ndarray]:
    """All their `(columns, d)` directions, of any length, and how many each basis has."""
    width = (dim + 1) // 2
    levels = _LEVELS.view(np.int64).take(np.frombuffer(b"".join(codes), np.uint8))
    columns = levels.view(np.float32).reshape(-1, 2 * width)[:, :dim]
    return columns, np.fromiter(map(len, codes), np.int64, len(codes)) // width


def vector_scale(dim: int) -> float:
    return 127 * max(1, dim**0.5 / _VECTOR_RANGE)


def encode_vectors(vectors: np.ndarray) -> np.ndarray:
    """`(n, d)` unit vectors as int8."""
    return (vectors * vector_scale(vectors.shape[1])).round().clip(-127, 127).astype(np.int8)
