"""The character n-grams of words, as hashes."""

from collections.abc import Sequence

import numpy as np

BUCKETS = 1 << 24
_MULTIPLIER, _SCRAMBLER = np.uint64(1_114_129), np.uint64(0x9E3779B97F4A7C15)
_LONGEST_WORD = 40


def character_grams(words: Sequence[str], sizes: range) -> tuple[np.ndarray, np.ndarray]:
    """Each n-gram's word and bucket. A word has a blank at each end."""
    padded = [f" {word[:_LONGEST_WORD]} " for word in words]
    encoded = "".join(padded).encode("utf-32-le", "surrogatepass")
    characters = np.frombuffer(encoded, "<u4").astype(np.uint64)
    owners = np.repeat(np.arange(len(words)), list(map(len, padded)))
    codes, found_owners, found_buckets = characters, [], []
    for size in range(2, sizes.stop):
        codes = codes[:-1] * _MULTIPLIER + characters[size - 1 :]
        if size in sizes:
            inside = owners[: len(codes)] == owners[size - 1 :]
            found_owners.append(owners[: len(codes)][inside])
            found_buckets.append((codes[inside] * _SCRAMBLER >> np.uint64(40)).astype(np.int64))
    return np.concatenate(found_owners), np.concatenate(found_buckets)
