"""`Model`: what `riemb.train` and `riemb.load` return."""

import math
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from riemb.devices import find_device
from riemb.errors import ExistingFileError, InputError
from riemb.geometry import (
    Bures,
    ManifoldEmbedding,
    MatrixManifold,
    Similarity,
)
from riemb.io.vector_files import read_vectors
from riemb.queries.analogy import solve_analogies
from riemb.queries.combination import centred_sum
from riemb.queries.search import top_scores
from riemb.queries.senses import Sense, choose_sense, context_rows, decompose, nearest_senses
from riemb.recipes.losses import Objective
from riemb.runs.folder import claim, open_run
from riemb.runs.own_parts import OwnParts
from riemb.runs.run_files import FILES, MANIFEST, Run, with_tokenizer
from riemb.runs.vector_runs import first_words, run_of_vectors
from riemb.text.bags import Bags, Texts
from riemb.text.tokenizer import Splitter, Tokenizer

_TABLES = ("words", "contexts", "documents")


class Model(nn.Module):
    """Trained word and document embeddings. Get one from `riemb.train` or `riemb.load`.

    `words`, `contexts` and `documents` are tables: call one with row numbers to get
    `(..., d, r)` points. `documents` is None in a model of words alone, and `contexts` too in one
    that was made from word vectors.
    """

    words: ManifoldEmbedding
    contexts: ManifoldEmbedding | None
    documents: ManifoldEmbedding | None
    document_lengths: Tensor
    # What was added after the first release has a default here, for that release's pickles.
    _objective: Objective | None = None

    def __init__(self, run: Run) -> None:
        super().__init__()
        self.geometry = run.geometry
        self.tokenizer = run.tokenizer
        self.vocabulary = run.vocabulary
        self.settings = run.settings
        self.metrics = run.metrics
        self.log = run.log
        self._annotations = run.annotations
        self._identity = run.identity
        self._objective = run.objective
        shapes = run.geometry.tables(len(run.vocabulary), len(run.document_lengths))
        for name in _TABLES:
            points = run.tables.get(name)
            setattr(
                self, name, None if points is None else ManifoldEmbedding(shapes[name][0], points)
            )
        self.register_buffer("document_lengths", run.document_lengths, persistent=False)

    @classmethod
    def from_vectors(
        cls, words: Iterable[str], vectors: ArrayLike, tokenizer: Tokenizer | None = None
    ) -> "Model":
        """A model of Euclidean `(words, d)` vectors, whose words come commonest first."""
        return cls(run_of_vectors(words, vectors, tokenizer))

    @property
    def vectors(self) -> Tensor:
        """A signed `(words, d)` vector for each word. Subspaces and covariances have none."""
        return self.geometry.words.vectors(self.words.points)

    @property
    def document_ids(self) -> list[str | None] | None:
        return self._annotations.ids

    @property
    def document_labels(self) -> list[str | None] | None:
        return self._annotations.labels

    @property
    def document_splits(self) -> list[str | None] | None:
        return self._annotations.splits

    def find(self, word: str) -> int | None:
        """The row of a word: as it is, as the tokenizer would spell it, or in lower case."""
        return self.vocabulary.find(word, self.tokenizer.normalize)

    def row(self, word: str) -> int:
        """The same, but a KeyError suggests near spellings where `find` gives None."""
        row = self.find(word)
        return self.vocabulary[word] if row is None else row

    def bags(self, texts: Texts) -> Bags:
        """The rows of the known words of texts or token lists: `tokens`, `offsets`, `lengths`."""
        # A trained model reads a text exactly as it read its corpus.
        return Bags.of_texts(
            texts, self.tokenizer, self.find if self.contexts is None else self.vocabulary.get
        )

    def similarity(self, a: str | Tensor, b: str | Tensor) -> Tensor:
        """The query similarity of two words, or of two broadcastable tensors of points.

        Two words give a plain 0-d tensor; points give a differentiable result.
        """
        return self.geometry.similarity.query(self._point(a), self._point(b))

    def distance(self, a: str | Tensor, b: str | Tensor) -> Tensor:
        """The distance that kNN uses, for the same arguments as `similarity`."""
        return self.geometry.similarity.distance(self._point(a), self._point(b))

    def neighbors(self, word: str, k: int = 10) -> list[tuple[str, float]]:
        """The k other words most similar to this one, with their similarities."""
        row = self.row(word)
        return self._named(
            *self._nearest(self.words, self.words.points[row], self._other_words(row), k)
        )[0]

    def embed(
        self, texts: Texts, *, epochs: int | None = None, threads: int | None = None
    ) -> Tensor:
        """`(n, d, r2)` points for new texts or token lists, fitted with the words frozen.

        A text with no known word gives zeros. On the CPU, a text always gives the same point.
        """
        from riemb.runs.embedding import embed

        self._documents()
        points = embed(self._as_run(), self.bags(texts), epochs, threads)
        return points.to(self.words.weight.dtype)

    def search(self, text: str | Sequence[str], k: int = 10) -> list[tuple[int, float]]:
        """The rows of the k documents most similar to a new text, with their similarities."""
        point = self.embed([text])[0]
        if not point.any():
            raise InputError(f"the text has no known word: {text!r:.80}")
        return self._nearest_documents(point, self.document_lengths > 0, k)

    def document_neighbors(self, document: int | str, k: int = 10) -> list[tuple[int, float]]:
        """The rows of the k other documents most similar to this row or id, with similarities."""
        documents = self._documents()
        row = self._annotations.find(document) if isinstance(document, str) else document
        if not 0 <= row < len(documents):
            raise InputError(f"there is no document {row}; rows run from 0 to {len(documents) - 1}")
        if self.document_lengths[row] == 0:
            raise InputError(f"document {document} has no known words, so it was never trained")
        allowed = self.document_lengths > 0
        allowed[row] = False
        return self._nearest_documents(documents.points[row], allowed, k)

    def analogy(
        self, a: str, b: str, c: str, k: int = 1, *, unit_length: bool = True
    ) -> list[tuple[str, float]]:
        """The k best answers to "a is to b as c is to ?", with their cosines.

        `unit_length` first scales the three vectors or logarithms, as word2vec does.
        """
        question = [[self.row(word) for word in (a, b, c)]]
        rows = torch.tensor(question, device=self.words.weight.device)
        return self._named(*solve_analogies(self.words, rows, _positive(k), None, unit_length))[0]

    def element(self, word: str | Tensor) -> Tensor:
        """The group element of a word or of points: a real matrix, on `spd` and `rotation`."""
        group = self.geometry.words
        if not group.is_group:
            raise InputError(f"the {group.name} manifold is not a Lie group; use model=lie")
        return group.exp(self._point(word))

    def covariance(self, word: str | Tensor) -> Tensor:
        """UUᵀ, `(..., d, d)`, for a word or for points of a spectahedron model."""
        factor = self._factor(word)
        return factor @ factor.mT

    def bures_wasserstein(self, a: str | Tensor, b: str | Tensor) -> Tensor:
        """The 2-Wasserstein distance between the zero-mean Gaussians with these covariances."""
        return Bures().distance(self._factor(a), self._factor(b))

    def senses(self, word: str, k: int = 10) -> list[Sense]:
        """A word's senses, heaviest first, each with the k words that have the nearest senses."""
        weights, vectors = decompose(self._factor(word))
        neighbors: list[list[tuple[str, float]]] = [[] for _ in weights]
        if k != 0:
            others = self._other_words(self.row(word))
            neighbors = self._named(
                *nearest_senses(vectors.T, self.words.points, _positive(k), others)
            )
        return list(map(Sense, weights.tolist(), vectors.T, neighbors))

    def sense_in(self, word: str, text: str) -> int:
        """Which of `senses(word)` the word has in this text, counting from 0.

        If the text holds the word more than once, `<b>` and `</b>` can mark which is meant.
        """
        factor = self._factor(word)
        nearby = context_rows(self.row(word), text, self.tokenizer, self.vocabulary)
        return choose_sense(
            factor,
            self._contexts().points[nearby],
            self.vocabulary.counts[nearby] / self.vocabulary.counts.sum(),
        )

    def with_vectors(self, vectors: str) -> "Model":
        """A model whose `words` are this one's `words`, its `contexts`, or their centred `sum`."""
        if vectors == "words":
            return self
        run = self._as_run()
        if vectors == "contexts":
            run.tables |= {"words": self._contexts().points, "contexts": self.words.points}
        elif vectors == "sum":
            run.tables["words"] = centred_sum(self.words, self._contexts())
        else:
            raise InputError(f"vectors must be words, contexts or sum, got {vectors!r}")
        # Saved, it must not pass for the run that it came from.
        run.identity = {"vectors": vectors}
        return Model(run)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a run folder. A run that is already there is replaced only with `overwrite`."""
        with claim(Path(path).expanduser()) as folder:
            if (folder.finished() or folder.unfinished()) and not overwrite:
                raise ExistingFileError(
                    f"{path} already holds a run; pass overwrite=True to replace it"
                )
            folder.commit(self._as_run())

    def _as_run(self) -> Run:
        tables = {name: getattr(self, name) for name in _TABLES}
        return Run(
            geometry=self.geometry,
            tokenizer=self.tokenizer,
            vocabulary=self.vocabulary,
            tables={name: table.points for name, table in tables.items() if table is not None},
            document_lengths=self.document_lengths,
            annotations=self._annotations,
            settings=self.settings,
            identity=self._identity,
            metrics=self.metrics,
            log=self.log,
            objective=self._objective,
        )

    def _point(self, item: str | Tensor) -> Tensor:
        return self.words.points[self.row(item)] if isinstance(item, str) else item

    def _factor(self, item: str | Tensor) -> Tensor:
        if not self.geometry.words.is_covariance:
            raise InputError(
                f"points of the {self.geometry.words.name} manifold are not covariances, and have "
                "no senses; use model=spectahedron"
            )
        return self._point(item)

    def _other_words(self, row: int) -> Tensor:
        return torch.arange(len(self.words), device=self.words.weight.device) != row

    def _contexts(self) -> ManifoldEmbedding:
        if self.contexts is None:
            raise InputError("this model holds word vectors alone, and no context table")
        return self.contexts

    def _documents(self) -> ManifoldEmbedding:
        if self.documents is None:
            raise InputError("this model has no documents; train with model.with_documents=true")
        return self.documents

    def _nearest_documents(self, point: Tensor, allowed: Tensor, k: int) -> list[tuple[int, float]]:
        scores, rows = self._nearest(self._documents(), point, allowed, k)
        return list(zip(rows[0].tolist(), scores[0].tolist(), strict=True))

    def _nearest(
        self, table: ManifoldEmbedding, point: Tensor, allowed: Tensor, k: int
    ) -> tuple[Tensor, Tensor]:
        score = self.geometry.similarity.pairwise_query
        return top_scores(score, point[None], table.points, _positive(k), allowed)

    def _named(self, scores: Tensor, rows: Tensor) -> list[list[tuple[str, float]]]:
        words = self.vocabulary.words
        return [
            [(words[row], score) for score, row in zip(*found, strict=True) if score > -math.inf]
            for found in zip(scores.tolist(), rows.tolist(), strict=True)
        ]


def _positive(k: int) -> int:
    if k < 1:
        raise InputError(f"k must be at least 1, got {k}")
    return k


def load(
    path: str | os.PathLike[str],
    device: str | torch.device = "cpu",
    *,
    manifold: type[MatrixManifold] | None = None,
    tokenizer: Splitter | None = None,
    limit: int | None = None,
    encoding: str | None = None,
    similarity: type[Similarity] | None = None,
    objective: Objective | None = None,
) -> Model:
    """Open a run folder, or a word2vec, GloVe or fastText `.vec` file, compressed or not.

    A run folder names your own classes and functions, but never imports them. So give its
    `manifold` and `similarity` again to open it, its `tokenizer` to read new text, and its
    `objective` to embed. `limit` takes the first words only. `encoding` is a vector file's, if it
    is not UTF-8.
    """
    target, path = find_device(device), Path(path).expanduser()
    if path.is_file() and path.name in FILES and (path.parent / MANIFEST).exists():
        path = path.parent
    if path.is_file():
        run = with_tokenizer(run_of_vectors(*read_vectors(path, limit, encoding)), tokenizer)
    else:
        own = OwnParts(manifold, tokenizer, similarity, objective)
        run = first_words(open_run(path, own), limit)
    return Model(run).to(target)
