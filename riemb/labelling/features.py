"""A text's features, for classifying and clustering: five blocks, each with a weight.

They are its density's invariant features and its vector, both centred, and the three of
`tf_idf.py`.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.sparse import hstack, vstack
from torch import Tensor
from torch.nn.functional import normalize

from riemb.encoders.base import TextEncoder
from riemb.geometry.spectahedron import Spectahedron
from riemb.labelling.linear import Features
from riemb.labelling.tf_idf import TfIdf, Tokenized, text_key
from riemb.ranking.queries import Text
from riemb.runtime.devices import check_memory_for
from riemb.store.heads import Head
from riemb.text.passes import Passes, sample_rows

_TEXTS_FOR_MEAN = 2000
_KNOWN_GRAMS = 0.4  # with n-grams of this length, a text of new words is spelt like known ones
_HALF_TOKENS = 300_000  # words that learnt from so many get half of their full weight


class BlockWeights(NamedTuple):
    """Each block's share of the kernel, which is its squared length. 0 leaves a block out."""

    density: float
    vector: float
    words: float
    pairs: float
    characters: float


class Encoding(NamedTuple):
    features: Features
    known: np.ndarray  # (texts,), false for a text with no known word


class TextFeatures(NamedTuple):
    encoder: TextEncoder
    tf_idf: TfIdf
    mean: Tensor  # of the dense blocks
    weights: BlockWeights

    @classmethod
    def fit(
        cls,
        encoder: TextEncoder,
        texts: Passes,
        weights: BlockWeights,
        threads: int | None,
        seed: int,
    ) -> "TextFeatures":
        """On all the texts, whether they are labelled or not."""
        blocks = (_tokenized(encoder, block) for block in texts.blocks("counting words"))
        tf_idf = TfIdf.fit(blocks, with_grams=weights.characters > 0)
        sample = texts.blocks("centring", sample_rows(texts.size, _TEXTS_FOR_MEAN, seed))
        parts = [torch.cat(_dense(encoder, block, weights, threads), 1) for block in sample]
        total, count = sum(p.sum(0) for p in parts), sum(p.any(1).sum() for p in parts)
        return cls(encoder, tf_idf, torch.as_tensor(total / max(count, 1)), weights)

    @classmethod
    def of_head(cls, encoder: TextEncoder, head: Head) -> "TextFeatures":
        facts, tensors = head
        pairs, grams, idf = (tensors[name].numpy() for name in ("pairs", "grams", "idf"))
        tf_idf = TfIdf(facts["words"], pairs, grams, idf, facts["new_idf"], facts["smoothing"])
        return cls(encoder, tf_idf, tensors["mean"], BlockWeights(**facts["block_weights"]))

    def head(self) -> Head:
        tf_idf = self.tf_idf
        facts: dict[str, Any] = {"block_weights": self.weights._asdict(), "words": tf_idf.words}
        facts |= {"new_idf": tf_idf.new_idf, "smoothing": tf_idf.smoothing}
        tensors = {
            name: torch.from_numpy(getattr(tf_idf, name)) for name in ("pairs", "grams", "idf")
        }
        return Head(facts, tensors | {"mean": self.mean})

    def plain_tf_idf(self, features: Features) -> Any:
        """As scikit-learn would give it: words with pairs, and n-grams, each of length 1."""
        from sklearn.preprocessing import normalize as unit_rows

        split = len(self.tf_idf.words) + len(self.tf_idf.pairs)
        parts = features.sparse[:, :split], features.sparse[:, split:]
        return hstack([unit_rows(part) for part in parts if part.shape[1]], "csr")

    def of(self, block: list[Text], threads: int | None) -> Encoding:
        return self._of_tokens(block, _tokenized(self.encoder, block), threads)

    def _of_tokens(
        self, block: list[Text], tokens: list[Tokenized], threads: int | None
    ) -> Encoding:
        parts, sparse = _dense(self.encoder, block, self.weights, threads), self.tf_idf(tokens)
        means = self.mean.split([part.shape[1] for part in parts])
        dense = torch.cat(
            [
                normalize(part - mean, eps=1e-3) * weight**0.5
                for part, mean, weight in zip(parts, means, self.weights, strict=False)
            ],
            1,
        )
        has_vector = parts[1].any(1)
        dense[~has_vector] = 0
        evidence, of_grams = (_lengths(sparse[at]) for at in (0, 2))
        # Trained words say as little of a text as its known words do. A pretrained model knows
        # more.
        if self.tf_idf.new_idf and self.encoder.training_tokens is not None:
            dense *= torch.from_numpy(np.maximum(evidence, evidence == 0))[:, None]
        scaled = [part * weight**0.5 for part, weight in zip(sparse, self.weights[2:], strict=True)]
        features = Features(dense, hstack(scaled, "csr", np.float32))
        is_misspelt = (of_grams > _KNOWN_GRAMS) & [bool(text.words) for text in tokens]
        return Encoding(features, has_vector.numpy() | (evidence > 0) | is_misspelt)

    def of_rows(
        self, texts: Passes, rows: list[int], threads: int | None
    ) -> tuple[Encoding, np.ndarray]:
        """Their encoding, and a number for each row that copies of a text share."""
        check_memory_for(4 * len(rows) * len(self.mean), f"the features of {len(rows):,} texts")
        dense, parts = torch.empty(len(rows), len(self.mean)), []
        keys: list[int] = []
        for block in texts.blocks("encoding", rows):
            tokens = _tokenized(self.encoder, block)
            features, known = self._of_tokens(block, tokens, threads)
            dense[len(keys) : len(keys) + len(block)] = features.dense
            keys += (text_key(text.words) for text in tokens)
            parts.append((features.sparse, known))
        sparse, masks = zip(*parts, strict=True)
        features = Features(dense, vstack(sparse, "csr"))
        return Encoding(features, np.concatenate(masks)), np.array(keys)


def by_experience(encoder: TextEncoder, least: float, most: float) -> float:
    """A weight for trained words, which rises with the amount of text that they learnt from."""
    tokens = encoder.training_tokens
    return most if tokens is None else least + (most - least) * tokens / (tokens + _HALF_TOKENS)


def _lengths(rows: Any) -> np.ndarray:
    return np.asarray(rows.power(2).sum(1), np.float32).ravel() ** 0.5


def _tokenized(encoder: TextEncoder, block: list[Text]) -> list[Tokenized]:
    return [Tokenized.of(text, encoder.tokens(text)) for text in block]


def _dense(
    encoder: TextEncoder, block: list[Text], weights: BlockWeights, threads: int | None
) -> list[Tensor]:
    if not weights.density:
        return [torch.zeros(len(block), 0), encoder.points(block, threads)[..., 0].cpu()]
    factors, vectors = encoder.encode(block, threads)
    features = Spectahedron(*factors.shape[1:]).invariant_features
    return [normalize(torch.cat(list(map(features, factors.split(64))))), vectors]
