"""Density pooling as a module of sentence-transformers."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import nn
from torch.nn.functional import normalize

import riemb.nn
from riemb.encoders.token_densities import checked_shape
from riemb.errors import InputError
from riemb.geometry.spectahedron import Spectahedron
from riemb.pooling.projection import Projection
from riemb.runtime.extras import needing
from riemb.text.bm25 import inverse_frequency

with needing("transformers", "riemb.sentence_transformers"):
    from sentence_transformers.base.modules import Module

__all__ = ["DensityPooling"]

_SAMPLED_TEXTS, _BATCH_TEXTS = 256, 16


class DensityPooling(Module):
    """Takes the place of `Pooling` after a `Transformer`, with a learnt weight for each token id.

    Its `sentence_embedding` is the density's dim (dim + 1) / 2 invariant features, of length 1.
    """

    config_keys = ["in_features", "vocabulary_size", "dim", "rank"]  # noqa: RUF012

    def __init__(
        self, in_features: int, vocabulary_size: int, dim: int = 128, rank: int = 32
    ) -> None:
        super().__init__()
        self.in_features, self.vocabulary_size = in_features, vocabulary_size
        self.dim, self.rank = dim, rank
        self.pooling = riemb.nn.DensityPooling(in_features, dim, rank)
        self.log_weights = nn.Parameter(torch.zeros(vocabulary_size))
        self.features = riemb.nn.InvariantFeatures(Spectahedron(dim, rank))

    @classmethod
    def from_texts(
        cls, transformer: Any, texts: Sequence[str], dim: int | None = None, rank: int | None = None
    ) -> Self:
        """One for a `Transformer` module, which is useful before any training.

        A token's weight starts as √idf in the texts, and the projection as the principal
        components of their token vectors. By default `dim` is 128 and `rank` is 32.
        """
        width, size = transformer.get_embedding_dimension(), len(transformer.tokenizer)
        if isinstance(texts, str) or not len(texts):
            raise InputError("expected a list of texts, with at least one")
        dim, rank = checked_shape(width, dim, rank)
        texts, device = list(texts), next(transformer.parameters()).device
        module, containing, tokens = cls(width, size, dim, rank), np.zeros(size), []
        for start in range(0, len(texts), _SAMPLED_TEXTS):
            for ids in transformer.tokenizer(
                texts[start:][:_SAMPLED_TEXTS], verbose=False
            ).input_ids:
                containing[ids] += 1
        sample, was_training = texts[:: -(-len(texts) // _SAMPLED_TEXTS)], transformer.training
        transformer.eval()
        with torch.no_grad():
            for start in range(0, len(sample), _BATCH_TEXTS):
                batch = transformer.preprocess(sample[start:][:_BATCH_TEXTS]).items()
                found = transformer(
                    {k: v.to(device) if torch.is_tensor(v) else v for k, v in batch}
                )
                tokens.append(found["token_embeddings"][found["attention_mask"].bool()])
            mean, axes = Projection.fit(torch.cat(tokens), dim)
            module.pooling.projection.weight.copy_(axes.T)
            module.pooling.projection.bias.copy_(-mean @ axes)
            idf = torch.from_numpy(inverse_frequency(containing, len(texts)))
            module.log_weights.copy_(idf.log() / 2)
        transformer.train(was_training)
        return module.to(device)

    def forward(self, features: dict[str, Any], **_: Any) -> dict[str, Any]:
        if "attention_mask" not in features:
            raise InputError(
                "density pooling needs padded batches; set the Transformer's unpad_inputs to False"
            )
        weights = self.log_weights[features["input_ids"]].exp() * features["attention_mask"]
        tokens = normalize(features["token_embeddings"], dim=-1)
        factors = self.pooling(tokens.to(self.log_weights), weights)
        with torch.autocast(factors.device.type, enabled=False):
            features["sentence_embedding"] = normalize(self.features(factors))
        return features

    def get_embedding_dimension(self) -> int:
        return self.features.out_features

    def save(self, output_path: str, *_: Any, safe_serialization: bool = True, **__: Any) -> None:
        self.save_config(output_path)
        self.save_torch_weights(output_path, safe_serialization)

    @classmethod
    def load(cls, model_name_or_path: str, subfolder: str = "", **options: Any) -> Self:
        keys = ("token", "cache_folder", "revision", "local_files_only")
        where = {key: options[key] for key in keys if key in options}
        module = cls(**cls.load_config(model_name_or_path, subfolder, **where))
        return cls.load_torch_weights(model_name_or_path, subfolder, model=module, **where)
