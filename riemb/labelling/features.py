"""A text's features for classifying: four blocks, each of length 1.

They are its density's invariant features and its vector, both centred, and the TF-IDF of its words
and of its pairs of words.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.sparse import vstack
from torch import Tensor
from torch.nn.functional import normalize

from riemb.devices import check_room
from riemb.labelling.passes import Passes, sample_rows
from riemb.labelling.ridge import Features
from riemb.labelling.text_vectors import pooling_words
from riemb.labelling.tf_idf import TfIdf
from riemb.recipes.density import document_tables
from riemb.store.run import Run
from riemb.text.bags import Bags

_TEXTS_FOR_MEAN = 2000


class TextFeatures(NamedTuple):
    words: Run
    tf_idf: TfIdf
    mean: Tensor  # of the dense blocks

    @classmethod
    def fit(cls, run: Run, texts: Passes, threads: int, seed: int) -> "TextFeatures":
        """On all the texts, whether they are labelled or not."""
        words = pooling_words(run, texts)
        tf_idf = TfIdf.fit(_tokens(words, block) for block in texts.blocks("counting words"))
        sample = texts.blocks("centring", sample_rows(texts.size, _TEXTS_FOR_MEAN, seed))
        parts = [torch.cat(_dense(words, words.bags(block), threads), 1) for block in sample]
        total, count = sum(p.sum(0) for p in parts), sum(p.any(1).sum() for p in parts)
        return cls(words, tf_idf, torch.as_tensor(total / max(count, 1)))

    def of(self, block: list, threads: int) -> tuple[Features, np.ndarray]:
        """The features, and which of the texts have a known word."""
        tokens = _tokens(self.words, block)
        bags, sparse = Bags.of_tokens(tokens, self.words.find_token), self.tf_idf(tokens)
        parts = _dense(self.words, bags, threads)
        means = self.mean.split([part.shape[1] for part in parts])
        dense = torch.cat(
            [normalize(p - m, eps=1e-3) for p, m in zip(parts, means, strict=True)], 1
        )
        dense[torch.from_numpy(bags.lengths == 0)] = 0
        return Features(dense, sparse), (bags.lengths > 0) | (sparse.getnnz(1) > 0)

    def of_rows(self, texts: Passes, rows: list[int], threads: int) -> Features:
        check_room(4 * len(rows) * len(self.mean), f"the features of {len(rows):,} labelled texts")
        dense, sparse, start = torch.empty(len(rows), len(self.mean)), [], 0
        for block in texts.blocks("encoding", rows):
            features, _ = self.of(block, threads)
            dense[start : (start := start + len(block))] = features.dense
            sparse.append(features.sparse)
        return Features(dense, vstack(sparse, "csr"))


def _tokens(words: Run, block: list[Any]) -> list[list[str]]:
    return [words.tokenizer.tokens_of(text, words.vocabulary) for text in block]


def _dense(words: Run, bags: Bags, threads: int) -> list[Tensor]:
    factors, vectors = (table.cpu() for table in document_tables(words, bags, threads).values())
    features = words.document_table().manifold.invariant_features
    return [normalize(torch.cat(list(map(features, factors.split(64))))), vectors[..., 0]]
