"""TF-IDF of a text's words, and of its pairs of adjacent words. Each of the two has length 1."""

import hashlib
import zlib
from collections import Counter
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix, hstack
from sklearn.preprocessing import normalize

from riemb.text.bags import Bags

_MOST_FEATURES = 200_000  # of each kind
# A pair is known by a hash. Rare ones teach little, and would give away a single text's phrases.
_BUCKETS, _MULTIPLIER, _LEAST_PAIR_TEXTS = 1 << 24, 1_000_003, 3


class TfIdf:
    """`pairs` are sorted hashes, and `idf` is the words' and then the pairs'."""

    def __init__(self, words: list[str], pairs: np.ndarray, idf: np.ndarray) -> None:
        self.words, self.pairs, self.idf = words, pairs, idf
        self._numbers = {word: number for number, word in enumerate(words)}

    @classmethod
    def fit(cls, blocks: Iterable[list[list[str]]]) -> "TfIdf":
        words: Counter[str] = Counter()
        buckets, texts = np.zeros(_BUCKETS, np.int32), 0
        seen: set[int] = set()
        for block in blocks:
            # Copies of a text count once, or three of them would give all its pairs away.
            by_key = {text_key(tokens): tokens for tokens in block}
            block = [tokens for key, tokens in by_key.items() if key not in seen]
            seen |= by_key.keys()
            if not block:
                continue
            words.update(chain.from_iterable(map(dict.fromkeys, block)))
            found, counts = np.unique(_pairs(block).distinct()[1], return_counts=True)
            buckets[found] += counts
            texts += len(block)
        pairs = np.flatnonzero(buckets >= _LEAST_PAIR_TEXTS)
        pairs = np.sort(pairs[np.argsort(-buckets[pairs], kind="stable")[:_MOST_FEATURES]])
        # The words are sorted, because the order in which they came would spell out the texts.
        commonest = sorted(words, key=lambda word: (-words[word], word))[:_MOST_FEATURES]
        kept = {word: words[word] for word in sorted(commonest)}
        idf = 1 + np.log((1 + texts) / (1 + np.array([*kept.values(), *buckets[pairs]])))
        return cls(list(kept), pairs, idf.astype(np.float32))

    def __call__(self, block: list[list[str]]) -> Any:
        """A CSR matrix, with the words' columns first."""
        owners, hashes, counts = _pairs(block).distinct()
        known = np.isin(hashes, self.pairs)
        pairs = owners[known], np.searchsorted(self.pairs, hashes[known]), counts[known]
        words, parts = Bags.of_tokens(block, self._numbers.get).distinct(), []
        for (rows, columns, counts), idf in zip(
            (words, pairs), np.split(self.idf, [len(self.words)]), strict=True
        ):
            values = ((1 + np.log(counts)) * idf[columns]).astype(np.float32)
            matrix = csr_matrix((values, (rows, columns)), (len(block), len(idf)))
            parts.append(normalize(matrix) if matrix.nnz else matrix)
        return hstack(parts, "csr", np.float32)


def text_key(tokens: list[str]) -> int:
    """The same number for texts that differ only in case, blanks or punctuation."""
    digest = hashlib.blake2b("\0".join(tokens).encode(errors="surrogatepass"), digest_size=8)
    return int.from_bytes(digest.digest(), signed=True)


def _pairs(block: list[list[str]]) -> Bags:
    tokens = (token.encode(errors="replace") for token in chain.from_iterable(block))
    codes, sizes = np.fromiter(map(zlib.crc32, tokens), np.int64), np.array(list(map(len, block)))
    owners = np.repeat(np.arange(len(block)), sizes)
    hashes = (codes[:-1] * _MULTIPLIER + codes[1:])[owners[:-1] == owners[1:]] % _BUCKETS
    return Bags(hashes, np.append(0, (sizes - 1).clip(0).cumsum()))
