"""The score of an index, as a loss for sentence-transformers."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize, one_hot
from torch.nn.utils.rnn import pad_sequence

import riemb.nn
from riemb.encoders.pretrained import DENSITY_FILE, silenced
from riemb.encoders.token_densities import TransformerEncoder, token_weights
from riemb.encoders.transformer import TokenVectors
from riemb.errors import InputError
from riemb.geometry.spectahedron import Spectahedron
from riemb.runtime.extras import needing

with needing("transformers", "riemb.sentence_transformers"):
    from sentence_transformers.base.modules import Module

__all__ = ["DensityLoss"]

IGNORED = -1  # the label of a passage that is neither a query's positive nor a negative
_DENSITY_SCALE, _VECTOR_SCALE = 30.0, 20.0


class DensityLoss(nn.Module):
    """A softmax over the passages' density scores, plus one over their vectors' cosines.

    The columns are the queries, their positives, and any negatives. Every other passage of the
    batch is a negative too. `index` is one over the same encoder, and gives the idf and the first
    projection. The loss learns that projection, and a gate on each token's weight.
    """

    def __init__(self, model: Any, index: Any, *, density_weight: float = 1.0) -> None:
        super().__init__()
        if not isinstance(fitted := getattr(index, "text_encoder", None), TransformerEncoder):
            raise InputError("the loss needs an index that was made with the model as its encoder")
        self.model, self.density_weight, self.head = model, density_weight, _Head(fitted)
        self._own_model = [model]  # the trainer may wrap `model` for several processes
        self._special = torch.tensor(model.tokenizer.all_special_ids)

    def forward(self, columns: Iterable[dict[str, Any]], labels: Tensor | None = None) -> Tensor:
        """`labels` may mark each query's positive by 1, and by -1 the passages to ignore."""
        queries, *others = map(self._texts, columns)
        passages = [text for column in others for text in column]
        if labels is None or labels.ndim != 2:
            labels = torch.eye(len(queries), len(passages), device=self.head.gates.device)
        vectors = [torch.stack([text.text_vector for text in own]) for own in (queries, passages)]
        scores = (
            _VECTOR_SCALE * vectors[0] @ vectors[1].T,
            _DENSITY_SCALE * self.head(queries, passages),
        )
        of_vectors, of_densities = (
            cross_entropy(own.masked_fill(labels == IGNORED, -torch.inf), labels.argmax(1))
            for own in scores
        )
        return of_vectors + self.density_weight * of_densities

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model with what the loss has learnt, as a folder that `encoder=` takes."""
        with silenced():
            self._own_model[0].save(os.fspath(path), create_model_card=False)
        save_file(self.head.learnt(), Path(path, DENSITY_FILE))

    def _texts(self, features: dict[str, Any]) -> list[TokenVectors]:
        """As `Encoder.encode` gives them.

        `Encoder.features` says what `owners` and `own_mask` are.
        """
        ids, present = features["input_ids"], features["attention_mask"].bool()
        owners = features.get("owners", torch.arange(len(ids), device=ids.device))
        if (own := features.get("own_mask")) is None:
            own = present & ~torch.isin(ids, self._special.to(ids))
            own &= present.cumsum(1) > features.get("prompt_length", 0)
        found, own = self.model(dict(features)), own.bool()
        members = one_hot(owners).T.float()
        vectors = normalize((members * present.sum(1)) @ found["sentence_embedding"].float())
        sizes = (members.long() * own.sum(1)).sum(1).tolist()
        tokens = found["token_embeddings"].float()[own].split(sizes)
        parts = zip(tokens, ids[own].cpu().split(sizes), vectors, strict=True)
        return [TokenVectors(t, i.numpy(), np.zeros((0, 2)), vector) for t, i, vector in parts]


class _Head(nn.Module):
    """The density's part of an index's score, with gradients."""

    def __init__(self, fitted: TransformerEncoder) -> None:
        super().__init__()
        first, width = fitted.statistics, fitted.pretrained.width
        self.pooling = riemb.nn.DensityPooling(width, fitted.dim, fitted.rank)
        self.pooling.projection.weight.data = first["token_axes"].T.contiguous()
        self.pooling.projection.bias.data = -first["token_mean"] @ first["token_axes"]
        self.gates = nn.Parameter(first.get("token_gates", torch.zeros(width, 2)).clone())
        self._idf = first["token_idf"]
        for weight in self.parameters():
            weight.register_hook(_mean_over_processes)

    def forward(self, queries: list[TokenVectors], passages: list[TokenVectors]) -> Tensor:
        tokens, weights = self._padded(queries, True)
        factors = self.pooling(*self._padded(passages, False))
        return riemb.nn.density_score(self.pooling.project(tokens), factors, weights)

    def learnt(self) -> dict[str, Tensor]:
        """In the form of an index's statistics, whose projection subtracts a mean."""
        linear = self.pooling.projection
        axes, bias = linear.weight.detach().T.cpu().double(), linear.bias.detach().cpu().double()
        found = {"token_axes": axes, "token_mean": -bias @ torch.linalg.pinv(axes)}
        found["token_gates"] = self.gates.detach().cpu()
        return {name: tensor.float().contiguous() for name, tensor in found.items()}

    def _padded(self, texts: list[TokenVectors], is_query: bool) -> tuple[Tensor, Tensor]:
        statistics = {"token_idf": self._idf, "token_gates": self.gates}
        weights = [token_weights(text, statistics, is_query) for text in texts]
        tokens = pad_sequence([text.vectors for text in texts], True)
        return normalize(tokens, dim=-1), pad_sequence(weights, True)


def _mean_over_processes(gradient: Tensor) -> Tensor:
    """The trainer does this only for the model's own weights."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        gradient = gradient.contiguous() / torch.distributed.get_world_size()
        torch.distributed.all_reduce(gradient)
    return gradient


class DensityPooling(Module):
    """Opens a model that was saved with this in place of `Pooling`."""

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
