"""A pretrained encoder that is fitted to some texts, for a classifier or clusters to stand on."""

import hashlib
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from riemb.config.settings import StoredInput, from_stored
from riemb.devices import using_threads
from riemb.encoders.token_densities import (
    SAMPLED_TEXTS,
    Statistics,
    TokenPooler,
    checked_shape,
    fit_statistics,
    text_vectors,
)
from riemb.encoders.transformer import Encoder, TokenVectors
from riemb.io.bars import bar
from riemb.io.safe_files import blaming, read_file
from riemb.labelling.passes import Passes, sample_rows
from riemb.store.contents import MANIFEST, TENSORS, Contents, with_splitter
from riemb.store.migration import FORMAT
from riemb.store.run import Provenance
from riemb.store.run_files import read_manifest
from riemb.store.tensor_files import read_tensors
from riemb.text.rows import whole_text
from riemb.text.tokenizer import Splitter, Tokenizer

# The projection is fitted to the starts of texts.
_SAMPLED_CHARACTERS = 2000
# The token vectors of so many characters are held at once, or of two of a GPU's batches.
_CHARACTERS_AT_ONCE, _CHARACTERS_PER_TOKEN = 1 << 17, 4
# Fitting passes over the texts several times, so it remembers this many vectors and densities.
_REMEMBERED_VECTORS, _REMEMBERED_FACTORS = 1 << 16, 4096


class EncoderModel:
    """`tokenizer` splits the words of TF-IDF and of keywords."""

    vocabulary = ()

    def __init__(
        self, encoder: Encoder, pooler: TokenPooler, tokenizer: Tokenizer, origin: Provenance
    ) -> None:
        self.encoder, self.pooler, self.tokenizer = encoder, pooler, tokenizer
        self.provenance, self.progress = origin, False
        self._vectors: dict[bytes, Tensor] = {}
        self._factors: dict[bytes, Tensor] = {}
        self._remembers = False

    @classmethod
    def fit(
        cls, encoder: Encoder, tokenizer: Tokenizer, texts: Passes, settings: dict[str, Any]
    ) -> Self:
        dim, rank = checked_shape(encoder.width, settings.get("dim"), None)
        rows = sample_rows(texts.size, SAMPLED_TEXTS, settings.get("seed") or 0)
        (block,) = texts.blocks("sampling", rows)
        sample = [whole_text(text)[:_SAMPLED_CHARACTERS] for text in block]
        with using_threads(settings.get("threads")):
            encoded = encoder.encode(sample)
            statistics = fit_statistics(encoder, texts.blocks("counting tokens"), encoded, dim)
        origin = Provenance(None, "a pretrained encoder")
        model = cls(encoder, TokenPooler(statistics, rank), tokenizer, origin)
        model._remembers, model.progress = True, texts.progress
        model._pool(sample, encoded, {}, {})
        return model

    @property
    def data(self) -> StoredInput:
        return next(iter(self.provenance.inputs), StoredInput(name="texts"))

    def vectors(self, block: list, threads: int | None) -> Tensor:
        """`(n, width)` unit vectors, and zeros for a text without tokens."""
        keys, vectors = self._encode(block, threads, None)
        return torch.stack([vectors[key] for key in keys])

    def factors_and_vectors(self, block: list, threads: int | None) -> tuple[Tensor, Tensor]:
        factors = dict(self._factors)
        keys, vectors = self._encode(block, threads, factors)
        return torch.stack([factors[k] for k in keys]), torch.stack([vectors[k] for k in keys])

    def contents(self) -> Contents:
        statistics, origin = self.pooler.statistics, self.provenance
        shape = {"dim": statistics.token_axes.shape[1], "rank": self.pooler.rank}
        manifest = {
            "format_version": FORMAT,
            "versions": origin.versions,
            "encoder": {"record": self.encoder.record(), **shape},
            "tokenizer": self.tokenizer.describe(),
            "inputs": list(map(asdict, origin.inputs)),
            "identity": None,
            "derived_from": origin.derived_from,
            "files": [TENSORS, MANIFEST],
        }
        return {TENSORS: statistics._asdict(), MANIFEST: manifest}

    @classmethod
    def open(cls, folder: Path, device: torch.device, split: Splitter | None, given: Any) -> Self:
        """`given` is the encoder, or where it is now, or None."""
        manifest, tensors = read_manifest(folder), read_file(folder / TENSORS, read_tensors)
        model = cls.__new__(cls)
        with blaming(folder):
            model.__setstate__({MANIFEST: manifest, TENSORS: tensors, "split": split})
        model.encoder = Encoder.of_record(model.encoder.record(), device, given)
        return model

    def _encode(
        self, block: list, threads: int | None, factors: dict[bytes, Tensor] | None
    ) -> tuple[list[bytes], dict[bytes, Tensor]]:
        """Each text's key, and the vectors by key. Any `factors` are filled in too."""
        texts = list(map(whole_text, block))
        keys = list(map(_key, texts))
        vectors = {key: self._vectors[key] for key in keys if key in self._vectors}
        known = vectors if factors is None else factors
        new = list({k: t for k, t in zip(keys, texts, strict=True) if k not in known}.values())
        shown = bar("transformer", "texts", self.progress, total=len(new), leave=False)
        with using_threads(threads), shown:
            most = max(_CHARACTERS_AT_ONCE, 2 * _CHARACTERS_PER_TOKEN * self.encoder.batch_tokens)
            for some in _in_parts(sorted(new, key=len), most):
                self._pool(some, self.encoder.encode(some), vectors, factors)
                shown.update(len(some))
        return keys, vectors

    def _pool(
        self,
        texts: list[str],
        encoded: list[TokenVectors],
        vectors: dict[bytes, Tensor],
        factors: dict[bytes, Tensor] | None,
    ) -> None:
        for found, make, memory, most in (
            (vectors, text_vectors, self._vectors, _REMEMBERED_VECTORS),
            (factors, self.pooler.factors, self._factors, _REMEMBERED_FACTORS),
        ):
            if found is not None:
                found |= (made := dict(zip(map(_key, texts), make(encoded), strict=True)))
                memory |= made if self._remembers and len(memory) < most else {}

    def __getstate__(self) -> dict[str, Any]:
        return self.contents() | {"split": self.tokenizer.split}

    def __setstate__(self, state: dict[str, Any]) -> None:
        manifest = state[MANIFEST]
        encoder = Encoder.of_record(manifest["encoder"]["record"], torch.device("cpu"))
        pooler = TokenPooler(Statistics(**state[TENSORS]), manifest["encoder"]["rank"])
        tokenizer = with_splitter(Tokenizer(**manifest["tokenizer"]), state["split"])
        inputs = [from_stored(data, StoredInput) for data in manifest["inputs"]]
        origin = Provenance(None, manifest["derived_from"], inputs, versions=manifest["versions"])
        EncoderModel.__init__(self, encoder, pooler, tokenizer, origin)


def _key(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()


def _in_parts(texts: list[str], characters: int) -> Iterator[list[str]]:
    start = size = 0
    for end, text in enumerate(texts, 1):
        if (size := size + len(text)) >= characters or end == len(texts):
            yield texts[start:end]
            start, size = end, 0
