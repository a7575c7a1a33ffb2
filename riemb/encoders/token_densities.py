"""Texts as densities over a transformer's token vectors.

A token that occurs n times in a text is pooled with the weight √idf · √n · 2.2 / (n + 1.2) at each
place. Together its places then weigh what a word does in `pooling/densities.py`.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize
from torch.nn.utils.rnn import pad_sequence

from riemb.encoders.base import Encoded, EncoderState, Opening, TextEncoder, stored_tokenizer
from riemb.encoders.transformer import Encoder, TokenVectors
from riemb.errors import InputError
from riemb.io.bars import bar
from riemb.pooling.pool import pool
from riemb.pooling.projection import Projection, shrunk_mean
from riemb.ranking.queries import Text, check_length
from riemb.ranking.scores import QueryVectors
from riemb.runtime.devices import using_threads
from riemb.text.bm25 import SATURATION, inverse_frequency
from riemb.text.rows import whole_text
from riemb.text.tokenizer import Tokenizer

_DIM, _RANK = 128, 32
_BATCH_TOKENS, _GPU_BATCH_TOKENS = 1 << 13, 1 << 17
# The token vectors of so many characters are held at once, or of two of a GPU's batches.
_CHARACTERS_AT_ONCE, _CHARACTERS_PER_TOKEN, _USUAL_TEXT_TOKENS = 1 << 18, 4, 256
_MOST_REMEMBERED_VECTORS, _MOST_REMEMBERED_FACTORS = 1 << 16, 4096


def checked_shape(width: int, dim: int | None, rank: int | None) -> tuple[int, int]:
    dim = min(_DIM, width) if dim is None else dim
    rank = min(_RANK, max(1, dim // 4)) if rank is None else rank
    if not 1 <= rank <= dim <= width:
        raise InputError(
            f"expected 1 ≤ rank ≤ dim ≤ the encoder's width, {width}; got rank={rank} and dim={dim}"
        )
    return dim, rank


class TransformerEncoder(TextEncoder):
    """Its statistics are `token_mean`, `token_axes`, `token_idf` and `text_mean`.

    A fine-tuned encoder brings the first two itself, and `token_gates`.
    """

    kind = "transformer"
    pretrained: Encoder

    def __init__(
        self, pretrained: Encoder, tokenizer: Tokenizer, dim: int | None, rank: int | None
    ) -> None:
        dim, rank = checked_shape(pretrained.width, dim, rank)
        super().__init__(tokenizer, dim, rank, pretrained.vector_width)
        self.pretrained, self.device = pretrained, pretrained.device
        # A GPU's block is large enough for two batches.
        self.block_texts = max(self.block_texts, 2 * pretrained.batch_tokens // _USUAL_TEXT_TOKENS)
        self._vectors: dict[bytes, Tensor] = {}  # by the hash of a text
        self._factors: dict[bytes, Tensor] = {}
        self._remembers = self._shows_progress = False

    @property
    def name(self) -> str:
        return self.pretrained.name

    def fit(self, blocks: Iterable[list[Text]], sample: list[str], threads: int | None) -> Self:
        """The idf is that of all the blocks, and the rest is fitted to the sample."""
        containing, count = np.zeros(self.pretrained.vocabulary_size), 0
        for block in blocks:
            count += len(block)
            for ids in self.pretrained.token_ids(block):
                containing[ids] += 1
        fitted = type(self)(self.pretrained, self.tokenizer, self.dim, self.rank)
        with using_threads(threads):
            outputs = self.pretrained.encode(sample)
            vectors = _text_vectors(outputs)
            projection = Projection.fit(torch.cat([text.vectors for text in outputs]), self.dim)
            fitted.statistics = {
                "token_mean": projection.mean,
                "token_axes": projection.axes,
                "token_idf": torch.from_numpy(inverse_frequency(containing, count)).float(),
                "text_mean": shrunk_mean(vectors[vectors.any(1)]),
            }
            if learnt := self.pretrained.learnt:
                if (dim := learnt["token_axes"].shape[1]) != self.dim:
                    raise InputError(f"{self.name} was tuned for {dim} dimensions, not {self.dim}")
                fitted.statistics |= learnt
            keys = list(map(_key, sample))
            fitted._vectors = dict(zip(keys, vectors, strict=True))
            fitted._factors = dict(zip(keys, fitted.factors(outputs), strict=True))
        return fitted

    def remember_results(self, progress: bool) -> None:
        self._remembers, self._shows_progress = True, progress

    def encode(self, texts: list[Text], threads: int | None) -> Encoded:
        vectors, factors = self._results(texts, threads, with_factors=True)
        return Encoded(torch.stack(factors), torch.stack(vectors))

    def points(self, texts: list[Text], threads: int | None) -> Tensor:
        return torch.stack(self._results(texts, threads, with_factors=False)[0])[..., None]

    def encode_queries(self, texts: list[Any]) -> Iterator[QueryVectors]:
        for ids in self.pretrained.token_ids(texts):
            check_length(len(ids))
        for query in self.pretrained.encode(texts, query=True):
            # It is above 1 for a model whose vectors all lie close together, so that they count.
            scale = max(1, 0.5 / (1 - float(self.statistics["text_mean"].square().sum())))
            weights = token_weights(query, self.statistics, is_query=True).cpu()
            yield QueryVectors(
                tokens=self._projected(query.vectors).cpu().numpy(),
                weights=(weights / weights.sum()).numpy(),
                vector=scale * query.text_vector.cpu().numpy(),
            )

    def factors(self, texts: Sequence[TokenVectors]) -> Tensor:
        """The `(n, d, r)` factor U of each text's density UUᵀ, on the CPU."""
        factors = torch.zeros(len(texts), self.dim, self.rank)
        sizes = np.array([len(text.ids) for text in texts])
        waiting = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        while len(waiting):
            most = _GPU_BATCH_TOKENS if texts[0].vectors.is_cuda else _BATCH_TOKENS
            batch, waiting = np.split(waiting, [max(1, most // sizes[waiting[0]])])
            tokens = self._projected(pad_sequence([texts[at].vectors for at in batch], True))
            weights = pad_sequence(
                [token_weights(texts[at], self.statistics) for at in batch], True
            )
            factors[batch.tolist()] = pool(tokens, weights.to(tokens), self.rank).cpu()
        return factors

    def made_with(self) -> dict[str, Any]:
        return super().made_with() | self.pretrained.record()

    def successor(self) -> Encoder:
        return self.pretrained.renewed()

    def state(self) -> EncoderState:
        facts = {key: value for key, value in super().state().facts.items() if key != "kind"}
        return EncoderState({"record": self.pretrained.record()} | facts, self.statistics)

    @classmethod
    def restore(cls, state: EncoderState, opening: Opening) -> Self:
        facts, location = state.facts, opening.location
        loaded = opening.earlier and opening.earlier.pretrained
        if location is None and loaded and loaded.record() == facts["record"]:
            location = loaded
        pretrained = Encoder.of_record(facts["record"], opening.device, location)
        encoder = cls(pretrained, stored_tokenizer(facts, opening), facts["dim"], facts["rank"])
        encoder.statistics = state.tensors
        return encoder

    def _results(
        self, texts: list[Text], threads: int | None, with_factors: bool
    ) -> tuple[list[Tensor], list[Tensor]]:
        """Each text's vector, and its factor if that is wanted."""
        by_key = {_key(text): text for text in map(whole_text, texts)}
        vectors = {key: self._vectors[key] for key in by_key if key in self._vectors}
        factors = {key: self._factors[key] for key in by_key if key in self._factors}
        known = factors if with_factors else vectors
        new = sorted((text for key, text in by_key.items() if key not in known), key=len)
        most = max(_CHARACTERS_AT_ONCE, 2 * _CHARACTERS_PER_TOKEN * self.pretrained.batch_tokens)
        shown = bar("transformer", "texts", self._shows_progress, total=len(new), leave=False)
        with using_threads(threads), shown:
            for part in _in_parts(new, most):
                outputs, part_keys = self.pretrained.encode(part), list(map(_key, part))
                vectors.update(zip(part_keys, _text_vectors(outputs), strict=True))
                if with_factors:
                    factors.update(zip(part_keys, self.factors(outputs), strict=True))
                shown.update(len(part))
        if self._remembers and len(self._vectors) < _MOST_REMEMBERED_VECTORS:
            self._vectors |= vectors
            if len(self._factors) < _MOST_REMEMBERED_FACTORS:
                self._factors |= factors
        keys = [_key(whole_text(text)) for text in texts]
        return [vectors[key] for key in keys], [factors[key] for key in keys if with_factors]

    def _projected(self, tokens: Tensor) -> Tensor:
        return Projection(self.statistics["token_mean"], self.statistics["token_axes"])(tokens)


def token_weights(
    text: TokenVectors, statistics: Mapping[str, Tensor], is_query: bool = False
) -> Tensor:
    """A query's tokens weigh their idf. A fine-tuned encoder multiplies each weight by a gate."""
    weights = statistics["token_idf"][torch.from_numpy(text.ids)]
    if not is_query:
        _, places, counts = np.unique(text.ids, return_inverse=True, return_counts=True)
        scales = (counts**0.5 * (SATURATION + 1) / (counts + SATURATION))[places]
        weights = weights.sqrt() * torch.from_numpy(scales)
    if (gates := statistics.get("token_gates")) is None:
        return weights
    logits = normalize(text.vectors) @ gates[:, int(is_query)].to(text.vectors)
    return weights.to(text.vectors) * logits.exp()


def _text_vectors(texts: Sequence[TokenVectors]) -> Tensor:
    return torch.stack([text.text_vector for text in texts]).cpu()


def _key(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()


def _in_parts(texts: list[str], characters: int) -> Iterator[list[str]]:
    start = size = 0
    for end, text in enumerate(texts, 1):
        size += len(text)
        if size >= characters or end == len(texts):
            yield texts[start:end]
            start, size = end, 0
