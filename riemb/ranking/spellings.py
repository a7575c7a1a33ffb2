"""Finds the terms that are spelt nearly as a query's word is.

Two words are near if their sets of character 2- and 3-grams have a high cosine.
"""

from collections.abc import Sequence

import numpy as np

from riemb.text.character_grams import character_grams

LEAST_LENGTH = 4
_SIZES, _MOST_NEAR, _LEAST_COSINE = range(2, 4), 8, 0.4


class Spellings:
    def __init__(self, terms: Sequence[str]) -> None:
        owners, buckets = character_grams(terms, _SIZES)
        keys = np.sort(buckets << 32 | owners)
        keys = keys[np.diff(keys, prepend=-1) != 0]
        self._terms = (keys & 0xFFFFFFFF).astype(np.uint32)
        starts = np.flatnonzero(np.diff(keys >> 32, prepend=-1))
        self._buckets, self._starts = keys[starts] >> 32, np.append(starts, len(keys))
        self._scales = np.bincount(self._terms).astype(np.float32) ** -0.5

    def near(self, word: str) -> list[tuple[int, float]]:
        """The places of the nearest terms, with their cosines. The word itself may be one."""
        from riemb.ranking.kernels import shared_grams  # numba is slow to import

        buckets = np.unique(character_grams([word], _SIZES)[1])
        lists = self._buckets, self._starts, self._terms
        places, cosines = shared_grams(buckets, *lists, self._scales, _LEAST_COSINE)
        best = np.argsort(-cosines, kind="stable")[: _MOST_NEAR + 1]
        return list(zip(places[best].tolist(), cosines[best].tolist(), strict=True))
