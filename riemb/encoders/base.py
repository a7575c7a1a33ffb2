"""`TextEncoder`: what an index, a classifier and clusters need of a way to encode texts.

A new kind is one subclass with a `kind` of its own. It defines `fit`, `encode`, `encode_queries`
and `restore`, and an instance of it can then be given as `encoder=`.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
import torch
from torch import Tensor

from riemb.config.settings import StoredInput, from_stored
from riemb.encoders.transformer import Encoder
from riemb.errors import InputError
from riemb.geometry import Cosine, MatrixManifold, Similarity, Sphere
from riemb.model import Model
from riemb.pooling.densities import Collection
from riemb.ranking.queries import Text
from riemb.ranking.scores import TOKEN_METHODS, QueryVectors, ScoreWeights
from riemb.store.contents import MANIFEST, TENSORS, Contents, with_splitter
from riemb.store.migration import FORMAT
from riemb.store.run import Provenance
from riemb.text.bags import Bags
from riemb.text.tokenizer import Splitter, Tokenizer

# What is stored names its kind, unless it is this one.
_UNNAMED_KIND = "transformer"
_KINDS: dict[str, type["TextEncoder"]] = {}


class Encoded(NamedTuple):
    """On the CPU. Both are zero for a text with no known token."""

    factors: Tensor  # (texts, dim, rank): a factor U of each density UUᵀ
    vectors: Tensor  # (texts, vector_dim), of length 1


class EncoderState(NamedTuple):
    """What is stored of an encoder."""

    facts: dict[str, Any]  # as JSON holds them
    tensors: dict[str, Tensor]
    words: list[str] | None = None  # for a table that is looked up by word


class WordTable(Protocol):
    """A stored table of word vectors. An index reads only the rows that it needs."""

    def has_word(self, word: str) -> bool: ...

    def has_subwords(self) -> bool: ...

    def word_vectors(self, words: Sequence[str], dim: int) -> np.ndarray: ...

    def read_words(self, dim: int) -> tuple[list[str], dict[str, Tensor]]: ...


class Opening(NamedTuple):
    """What is given when a stored encoder is opened, because no file can hold it."""

    device: torch.device = torch.device("cpu")
    split: Splitter | None = None  # the user's own tokenizer
    location: Encoder | str | os.PathLike[str] | None = None  # where pretrained weights are now
    earlier: "TextEncoder | None" = None  # it may hold the same weights already
    words: WordTable | None = None


class TextEncoder(ABC):
    """Gives each text a density and a vector. `tokenizer` splits the words that match exactly."""

    kind: ClassVar[str]
    methods: ClassVar[Mapping[str, ScoreWeights]] = TOKEN_METHODS
    # If it ignores the order of words, an index hands it counts; see `encode_counts`.
    pools_counts: ClassVar[bool] = False

    pretrained: Encoder | None = None
    device = torch.device("cpu")
    block_texts = 256  # how many an index encodes at once

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            _KINDS[cls.kind] = cls

    def __init__(self, tokenizer: Tokenizer, dim: int, rank: int, vector_dim: int) -> None:
        self.tokenizer, self.dim, self.rank, self.vector_dim = tokenizer, dim, rank, vector_dim
        self.statistics: dict[str, Tensor] = {}  # what `fit` has found
        self.inputs: list[StoredInput] = []  # how the texts that it was fitted to were read

    @abstractmethod
    def fit(self, blocks: Iterable[list[Text]], sample: list[str], threads: int | None) -> Self:
        """A copy that is fitted to a collection, which comes in blocks, and to a sample of it."""

    @abstractmethod
    def encode(self, texts: list[Text], threads: int | None) -> Encoded: ...

    @abstractmethod
    def encode_queries(self, texts: list[Text]) -> Iterator[QueryVectors]: ...

    @classmethod
    @abstractmethod
    def restore(cls, state: EncoderState, opening: Opening) -> Self:
        """The reverse of `state`."""

    def encode_counts(
        self, terms: list[str], texts: Bags, collection: Collection, threads: int
    ) -> Encoded:
        """For texts as numbers of `terms`, weighted by the present statistics of an index."""
        raise NotImplementedError

    def points(self, texts: list[Text], threads: int | None) -> Tensor:
        """The `(texts, d, r)` points that clusters and maps use."""
        return self.encode(texts, threads).vectors[..., None]

    @property
    def point_geometry(self) -> tuple[MatrixManifold, Similarity]:
        return Sphere(self.vector_dim), Cosine()

    def tokens(self, text: Text) -> list[str]:
        return self.tokenizer.tokens_of(text, self)

    def __contains__(self, word: object) -> bool:
        """Whether a token of a user's own list is taken as it is, and not stemmed."""
        return False

    def have_vectors(self, tokens: Sequence[str]) -> np.ndarray:
        return np.ones(len(tokens), bool)

    @property
    def training_tokens(self) -> int | None:
        """How much text its vectors learnt from, or None for a pretrained model."""
        return None

    def remember_results(self, progress: bool) -> None:
        """Its caller will pass over the same texts several times."""
        return

    def word_model(self) -> Model:
        raise InputError(f"this uses the encoder {self.name}, so it has no word vectors or tables")

    @property
    def name(self) -> str:
        return self.kind

    @property
    def model(self) -> "Model | TextEncoder":
        """What a classifier or clusters show as their `model_`."""
        return self

    @property
    def data(self) -> StoredInput:
        return next(iter(self.inputs), StoredInput(name="texts"))

    def made_with(self) -> dict[str, Any]:
        """The keywords of `riemb.index` that it has fixed."""
        spelling = self.tokenizer.describe() | {"tokenizer": self.tokenizer.kind}
        spelling["stemmer"] = self.tokenizer.stemmer or "none"
        return spelling | {"dim": self.dim, "rank": self.rank, "whitening": 0.0}

    def successor(self) -> "TextEncoder | Encoder | None":
        """The `encoder=` of a renewed index. None trains words again."""
        return self

    def state(self) -> EncoderState:
        facts = {"tokenizer": self.tokenizer.describe(), "dim": self.dim, "rank": self.rank}
        return EncoderState({"kind": self.kind} | facts, self.statistics)

    def contents(self) -> Contents:
        """The files of a classifier's or clusters' folder, without the head."""
        state, origin = self.state(), Provenance(None, "a pretrained encoder")
        manifest = {
            "format_version": FORMAT,
            "versions": origin.versions,
            "encoder": {key: value for key, value in state.facts.items() if key != "tokenizer"},
            "tokenizer": self.tokenizer.describe(),
            "inputs": list(map(asdict, self.inputs)),
            "identity": None,
            "derived_from": origin.derived_from,
            "files": [TENSORS, MANIFEST],
        }
        return {TENSORS: state.tensors, MANIFEST: manifest}

    def pickled(self) -> "Model | Contents":
        """What a pickle holds in its place, so that it names no inner module."""
        return self.contents() | {"split": self.tokenizer.split}


def stored_tokenizer(facts: Mapping[str, Any], opening: Opening) -> Tokenizer:
    return with_splitter(Tokenizer(**facts["tokenizer"]), opening.split)


def restored(state: EncoderState, opening: Opening) -> TextEncoder:
    kind = state.facts.get("kind", _UNNAMED_KIND)
    if kind not in _KINDS:
        raise InputError(f"this was made with an encoder of the kind {kind!r}; import its module")
    return _KINDS[kind].restore(state, opening)


def from_contents(contents: Contents, opening: Opening) -> TextEncoder:
    """The reverse of `TextEncoder.contents`."""
    manifest = contents[MANIFEST]
    facts = manifest["encoder"] | {"tokenizer": manifest["tokenizer"]}
    encoder = restored(EncoderState(facts, contents[TENSORS]), opening)
    encoder.inputs = [from_stored(data, StoredInput) for data in manifest["inputs"]]
    return encoder
