"""Texts as densities over a table of word vectors, as `pooling/densities.py` defines them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from riemb.config.custom import CustomCode
from riemb.config.settings import StoredInput
from riemb.encoders.base import Encoded, EncoderState, Opening, TextEncoder, stored_tokenizer
from riemb.encoders.word_tables import pooling_words
from riemb.errors import InputError
from riemb.geometry import MatrixManifold, Similarity
from riemb.model import Model
from riemb.pooling.densities import Collection, write_densities
from riemb.ranking.queries import Text, check_length
from riemb.ranking.runs import nearest_known
from riemb.ranking.scores import WORD_METHODS, QueryVectors
from riemb.recipes.density import document_tables
from riemb.runtime.devices import allowed_cpus
from riemb.store.contents import MANIFEST, TENSORS, VOCABULARY, Contents, contents_of, run_of
from riemb.store.migration import migrate_manifest
from riemb.store.run import Run
from riemb.text.bags import Bags

_MOST_KEPT_VECTORS = 1 << 16


class WordEncoder(TextEncoder):
    """Over a model in memory. If that has trained documents, `points` embeds on their manifold."""

    kind = "words"
    methods = WORD_METHODS
    pools_counts = True

    def __init__(self, words: Run) -> None:
        self._model = words if isinstance(words, Model) else Model.of(words)
        documents = words.geometry.documents or words.geometry.words
        self.tokenizer, self.rank = words.tokenizer, documents.rank
        self.dim = self.vector_dim = documents.dim
        self.device = words.device

    @property
    def model(self) -> Model:
        return self._model

    @property
    def inputs(self) -> list[StoredInput]:
        return self.model.provenance.inputs

    @inputs.setter
    def inputs(self, inputs: list[StoredInput]) -> None:
        self.model.provenance = replace(self.model.provenance, inputs=inputs)

    def fit(self, blocks: Iterable[list[Text]], sample: list[str], threads: int | None) -> Self:
        return type(self)(pooling_words(self.model, blocks))

    def encode(self, texts: list[Any], threads: int | None) -> Encoded:
        tables = document_tables(self.model, self.model.bags(texts), threads or allowed_cpus())
        return Encoded(tables["documents"].cpu(), tables["document_vectors"][..., 0].cpu())

    def points(self, texts: list[Any], threads: int | None) -> Tensor:
        if self.model.geometry.document_similarity:
            return super().points(texts, threads).to(self.model.device)
        return self.model.embed(texts, threads=threads)

    @property
    def point_geometry(self) -> tuple[MatrixManifold, Similarity]:
        geometry = self.model.geometry
        if geometry.document_similarity:
            return geometry.words, geometry.similarity
        return self.model.document_table().manifold, geometry.similarity

    def encode_queries(self, texts: list[Text]) -> Iterator[QueryVectors]:
        for text in texts:
            words = list(dict.fromkeys(self.tokens(text)))
            check_length(len(words))
            yield QueryVectors(self.query_vectors(words))

    def query_vectors(self, tokens: Sequence[str]) -> np.ndarray:
        """`(n, d)`. A token that only its subwords know takes the vector of its nearest word."""
        vectors = np.zeros((len(tokens), self.dim), np.float32)
        for at, token in enumerate(tokens):
            if (row := nearest_known(self.model, token)) is not None:
                vectors[at] = self.model.words.points[row, :, 0].cpu().numpy()
        return vectors

    def __contains__(self, word: object) -> bool:
        return word in self.model.vocabulary

    @property
    def training_tokens(self) -> int | None:
        return int(self.model.vocabulary.counts.sum()) or None

    def word_model(self) -> Model:
        return self.model

    def successor(self) -> None:
        return None

    def state(self) -> EncoderState:
        """For an index. The model has centred words and no documents."""
        origin = replace(self.model.provenance.derived("an index"), inputs=[])
        manifest = contents_of(self.model.replace(provenance=origin))[MANIFEST]
        skipped = self.model.geometry.tables(0, 0).keys() - {"words"}
        tensors = {name: t for name, t in self.model.tables.items() if name not in skipped}
        tensors["word_counts"] = torch.from_numpy(self.model.vocabulary.counts)
        return EncoderState(manifest, tensors, self.model.vocabulary.words)

    def contents(self) -> Contents:
        return contents_of(self.model)

    def pickled(self) -> Model:
        return self.model

    @classmethod
    def restore(cls, state: EncoderState, opening: Opening) -> "StoredWordEncoder":
        if opening.location is not None:
            raise InputError("this index uses word vectors, so it takes no encoder")
        return StoredWordEncoder(migrate_manifest(state.facts, []), opening)


class StoredWordEncoder(WordEncoder):
    """Over the table of an index. It looks words up one by one, so opening it reads none."""

    def __init__(self, manifest: dict[str, Any], opening: Opening) -> None:
        assert opening.words is not None
        self._manifest, self._table, self.device = manifest, opening.words, opening.device
        self.tokenizer, self.rank = stored_tokenizer(manifest, opening), manifest["geometry"]["r2"]
        self.dim = self.vector_dim = manifest["geometry"]["dim"]
        self._has_subwords = self._table.has_subwords()
        self._kept: dict[str, np.ndarray] = {}  # the vectors that queries have had

    @cached_property
    def model(self) -> Model:
        return self.word_model()

    def word_model(self) -> Model:
        words, tensors = self._table.read_words(self.dim)
        tensors["documents"] = torch.zeros(0, self.dim, self.rank)
        tensors["document_vectors"] = torch.zeros(0, self.dim, 1)
        tensors["document_lengths"] = torch.zeros(0, dtype=torch.int64)
        contents = {MANIFEST: self._manifest, TENSORS: tensors, VOCABULARY: words}
        run = run_of(contents, CustomCode(tokenizer=self.tokenizer.split), Path("the index"))
        return Model.of(run).to(self.device)

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and self._table.has_word(word)

    def have_vectors(self, tokens: Sequence[str]) -> np.ndarray:
        return np.asarray(self.query_vectors(tokens).any(1))

    def query_vectors(self, tokens: Sequence[str]) -> np.ndarray:
        if len(self._kept) > _MOST_KEPT_VECTORS:
            self._kept.clear()
        if new := [token for token in tokens if token not in self._kept]:
            vectors = self._table.word_vectors(new, self.dim)
            if self._has_subwords:
                for at in np.flatnonzero(~vectors.any(1)):
                    vectors[at] = super().query_vectors([new[at]])[0]
            self._kept.update(zip(new, vectors, strict=True))
        return np.array([self._kept[token] for token in tokens], np.float32).reshape(-1, self.dim)

    def encode_counts(
        self, terms: list[str], texts: Bags, collection: Collection, threads: int
    ) -> Encoded:
        words = torch.from_numpy(self._table.word_vectors(terms, self.dim)).to(self.device)
        factors = words.new_empty(len(texts.lengths), self.dim, self.rank)
        means = words.new_empty(len(texts.lengths), self.dim)
        write_densities(factors, means, texts, words, collection, threads)
        return Encoded(factors.cpu(), means.cpu())

    def made_with(self) -> dict[str, Any]:
        settings = self._manifest["settings"]
        training = {"epochs": settings["train"]["epochs"], "seed": settings["seed"]}
        return super().made_with() | training | {"whitening": settings["model"]["whitening"]}
