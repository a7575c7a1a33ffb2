"""A text's features for classifying: four blocks, each of length 1.

They are its density's invariant features and its vector, both centred, and the TF-IDF of its words
and of its pairs of words.
"""

from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import vstack
from torch import Tensor
from torch.nn.functional import normalize

from riemb.encoders.base import TextEncoder
from riemb.geometry.spectahedron import Spectahedron
from riemb.labelling.ridge import Features
from riemb.labelling.tf_idf import TfIdf, text_key
from riemb.ranking.queries import Text
from riemb.runtime.devices import check_memory_for
from riemb.text.passes import Passes, sample_rows

_TEXTS_FOR_MEAN = 2000


class TextFeatures(NamedTuple):
    encoder: TextEncoder
    tf_idf: TfIdf
    mean: Tensor  # of the dense blocks

    @classmethod
    def fit(cls, encoder: TextEncoder, texts: Passes, threads: int, seed: int) -> "TextFeatures":
        """On all the texts, whether they are labelled or not."""
        tf_idf = TfIdf.fit(_tokens(encoder, block) for block in texts.blocks("counting words"))
        sample = texts.blocks("centring", sample_rows(texts.size, _TEXTS_FOR_MEAN, seed))
        parts = [torch.cat(_dense(encoder, block, threads), 1) for block in sample]
        total, count = sum(p.sum(0) for p in parts), sum(p.any(1).sum() for p in parts)
        return cls(encoder, tf_idf, torch.as_tensor(total / max(count, 1)))

    def of(self, block: list[Text], threads: int) -> tuple[Features, np.ndarray]:
        """The features, and which of the texts have a known word."""
        return self._of_tokens(block, _tokens(self.encoder, block), threads)

    def _of_tokens(
        self, block: list[Text], tokens: list[list[str]], threads: int
    ) -> tuple[Features, np.ndarray]:
        parts, sparse = _dense(self.encoder, block, threads), self.tf_idf(tokens)
        means = self.mean.split([part.shape[1] for part in parts])
        dense = torch.cat(
            [normalize(p - m, eps=1e-3) for p, m in zip(parts, means, strict=True)], 1
        )
        known = parts[0].any(1)
        dense[~known] = 0
        return Features(dense, sparse), known.numpy() | (sparse.getnnz(1) > 0)

    def of_rows(self, texts: Passes, rows: list[int], threads: int) -> tuple[Features, np.ndarray]:
        """The features, and a number for each row that copies of a text share."""
        check_memory_for(
            4 * len(rows) * len(self.mean), f"the features of {len(rows):,} labelled texts"
        )
        dense, sparse = torch.empty(len(rows), len(self.mean)), []
        keys: list[int] = []
        for block in texts.blocks("encoding", rows):
            tokens = _tokens(self.encoder, block)
            features, _ = self._of_tokens(block, tokens, threads)
            dense[len(keys) : len(keys) + len(block)] = features.dense
            keys += map(text_key, tokens)
            sparse.append(features.sparse)
        return Features(dense, vstack(sparse, "csr")), np.array(keys)


def _tokens(encoder: TextEncoder, block: list[Text]) -> list[list[str]]:
    return list(map(encoder.tokens, block))


def _dense(encoder: TextEncoder, block: list[Text], threads: int) -> list[Tensor]:
    factors, vectors = encoder.encode(block, threads)
    features = Spectahedron(*factors.shape[1:]).invariant_features
    return [normalize(torch.cat(list(map(features, factors.split(64))))), vectors]
