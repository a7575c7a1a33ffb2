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

from riemb.devices import check_memory_for
from riemb.geometry.spectahedron import Spectahedron
from riemb.labelling.encoded_texts import EncoderModel
from riemb.labelling.passes import Passes, sample_rows
from riemb.labelling.ridge import Features
from riemb.labelling.text_vectors import pooling_words
from riemb.labelling.tf_idf import TfIdf, text_key
from riemb.recipes.density import document_tables
from riemb.store.run import Run
from riemb.text.bags import Bags

_TEXTS_FOR_MEAN = 2000


class TextFeatures(NamedTuple):
    words: Run | EncoderModel
    tf_idf: TfIdf
    mean: Tensor  # of the dense blocks

    @classmethod
    def fit(cls, run: Run | EncoderModel, texts: Passes, threads: int, seed: int) -> "TextFeatures":
        """On all the texts, whether they are labelled or not."""
        words = run if isinstance(run, EncoderModel) else pooling_words(run, texts)
        tf_idf = TfIdf.fit(_tokens(words, block) for block in texts.blocks("counting words"))
        sample = texts.blocks("centring", sample_rows(texts.size, _TEXTS_FOR_MEAN, seed))
        parts = [
            torch.cat(_dense(words, block, _tokens(words, block), threads), 1) for block in sample
        ]
        total, count = sum(p.sum(0) for p in parts), sum(p.any(1).sum() for p in parts)
        return cls(words, tf_idf, torch.as_tensor(total / max(count, 1)))

    def of(self, block: list, threads: int) -> tuple[Features, np.ndarray]:
        """The features, and which of the texts have a known word."""
        return self._of_tokens(block, _tokens(self.words, block), threads)

    def _of_tokens(
        self, block: list, tokens: list[list[str]], threads: int
    ) -> tuple[Features, np.ndarray]:
        parts, sparse = _dense(self.words, block, tokens, threads), self.tf_idf(tokens)
        means = self.mean.split([part.shape[1] for part in parts])
        dense = torch.cat(
            [normalize(p - m, eps=1e-3) for p, m in zip(parts, means, strict=True)], 1
        )
        dense[~(known := parts[0].any(1))] = 0
        return Features(dense, sparse), known.numpy() | (sparse.getnnz(1) > 0)

    def of_rows(self, texts: Passes, rows: list[int], threads: int) -> tuple[Features, np.ndarray]:
        """The features, and a number for each row that copies of a text share."""
        check_memory_for(
            4 * len(rows) * len(self.mean), f"the features of {len(rows):,} labelled texts"
        )
        dense, sparse = torch.empty(len(rows), len(self.mean)), []
        keys: list[int] = []
        for block in texts.blocks("encoding", rows):
            tokens = _tokens(self.words, block)
            features, _ = self._of_tokens(block, tokens, threads)
            dense[len(keys) : len(keys) + len(block)] = features.dense
            keys += map(text_key, tokens)
            sparse.append(features.sparse)
        return Features(dense, vstack(sparse, "csr")), np.array(keys)


def _tokens(words: Run | EncoderModel, block: list[Any]) -> list[list[str]]:
    return [words.tokenizer.tokens_of(text, words.vocabulary) for text in block]


def _dense(
    words: Run | EncoderModel, block: list, tokens: list[list[str]], threads: int
) -> list[Tensor]:
    if isinstance(words, EncoderModel):
        factors, vectors = words.factors_and_vectors(block, threads)
    else:
        tables = document_tables(words, Bags.of_tokens(tokens, words.find_token), threads)
        factors, vectors = tables["documents"].cpu(), tables["document_vectors"][..., 0].cpu()
    features = Spectahedron(*factors.shape[1:]).invariant_features
    return [normalize(torch.cat(list(map(features, factors.split(64))))), vectors]
