"""`Model`: what `riemb.train` and `riemb.load` return."""

import math
import os
from pathlib import Path

import torch
from torch import Tensor, nn

from riemb.analysis.analogy import solve_analogies
from riemb.analysis.combination import centred_sum
from riemb.analysis.search import top_scores
from riemb.analysis.senses import Sense, choose_sense, context_rows, decompose, nearest_senses
from riemb.devices import find_device
from riemb.geometry import Bures, LieGroup, ManifoldEmbedding, MatrixManifold, Spectahedron
from riemb.storage.folder import claim, open_run
from riemb.storage.run import Run


class Model(nn.Module):
    """Trained word and document embeddings. Get one from `riemb.train` or `riemb.load`.

    `words`, `contexts` and `documents` are tables: call one with row numbers to get
    `(..., d, r)` points. `documents` is None in a model of words alone.
    """

    words: ManifoldEmbedding
    contexts: ManifoldEmbedding
    documents: ManifoldEmbedding | None
    document_lengths: Tensor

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
        self.documents = None
        shapes = run.geometry.tables(len(run.vocabulary), len(run.document_lengths))
        for name, (manifold, _) in shapes.items():
            setattr(self, name, ManifoldEmbedding(manifold, run.tables[name]))
        self.register_buffer("document_lengths", run.document_lengths, persistent=False)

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
        """The row of a word, as it is or as the tokenizer would spell it; None if it has none."""
        row = self.vocabulary.get(word)
        return self.vocabulary.get(self.tokenizer.normalize(word)) if row is None else row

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
        row = self._row(word)
        return self._named(*self._nearest(self.words, row, self._other_words(row), k))[0]

    def document_neighbors(self, document: int | str, k: int = 10) -> list[tuple[int, float]]:
        """The rows of the k other documents most similar to this row or id, with similarities."""
        if self.documents is None:
            raise ValueError("this model has no documents; train with model.with_documents=true")
        row = self._annotations.find(document) if isinstance(document, str) else document
        if not 0 <= row < len(self.documents):
            raise ValueError(
                f"there is no document {row}; rows run from 0 to {len(self.documents) - 1}"
            )
        if self.document_lengths[row] == 0:
            raise ValueError(f"document {document} has no known words, so it was never trained")
        allowed = self.document_lengths > 0
        allowed[row] = False
        scores, rows = self._nearest(self.documents, row, allowed, k)
        return list(zip(rows[0].tolist(), scores[0].tolist(), strict=True))

    def analogy(self, a: str, b: str, c: str, k: int = 1) -> list[tuple[str, float]]:
        """The k best answers to "a is to b as c is to ?", with their cosines."""
        question = [[self._row(word) for word in (a, b, c)]]
        rows = torch.tensor(question, device=self.words.weight.device)
        return self._named(*solve_analogies(self.words, rows, _positive(k)))[0]

    def element(self, word: str | Tensor) -> Tensor:
        """The group element of a word or of points: a real matrix, on `spd` and `rotation`."""
        group = self.geometry.words
        if not isinstance(group, LieGroup):
            raise ValueError(f"the {group.name} manifold is not a Lie group; use model=lie")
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
            others = self._other_words(self._row(word))
            neighbors = self._named(
                *nearest_senses(vectors.T, self.words.points, _positive(k), others)
            )
        return list(map(Sense, weights.tolist(), vectors.T, neighbors))

    def sense_in(self, word: str, text: str) -> int:
        """Which of `senses(word)` the word has in this text, counting from 0.

        If the text holds the word more than once, `<b>` and `</b>` can mark which is meant.
        """
        factor = self._factor(word)
        nearby = context_rows(self._row(word), text, self.tokenizer, self.vocabulary)
        return choose_sense(
            factor,
            self.contexts.points[nearby],
            self.vocabulary.counts[nearby] / self.vocabulary.counts.sum(),
        )

    def with_vectors(self, vectors: str) -> "Model":
        """A model whose `words` are this one's `words`, its `contexts`, or their centred `sum`."""
        if vectors == "words":
            return self
        run = self._as_run()
        if vectors == "contexts":
            run.tables |= {"words": self.contexts.points, "contexts": self.words.points}
        elif vectors == "sum":
            run.tables["words"] = centred_sum(self.words, self.contexts)
        else:
            raise ValueError(f"vectors must be words, contexts or sum, got {vectors!r}")
        # Saved, it must not pass for the run that it came from.
        run.identity = {"vectors": vectors}
        return Model(run)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a run folder. A run that is already there is replaced only with `overwrite`."""
        with claim(Path(path).expanduser()) as folder:
            if (folder.finished() or folder.unfinished()) and not overwrite:
                raise FileExistsError(
                    f"{path} already holds a run; pass overwrite=True to replace it"
                )
            folder.commit(self._as_run())

    def _as_run(self) -> Run:
        tables = {"words": self.words, "contexts": self.contexts, "documents": self.documents}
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
        )

    def _row(self, word: str) -> int:
        row = self.find(word)
        return self.vocabulary[word] if row is None else row  # the lookup words the error

    def _point(self, item: str | Tensor) -> Tensor:
        return self.words.points[self._row(item)] if isinstance(item, str) else item

    def _factor(self, item: str | Tensor) -> Tensor:
        if not isinstance(self.geometry.words, Spectahedron):
            raise ValueError(
                f"points of the {self.geometry.words.name} manifold are not covariances, and have "
                "no senses; use model=spectahedron"
            )
        return self._point(item)

    def _other_words(self, row: int) -> Tensor:
        return torch.arange(len(self.words), device=self.words.weight.device) != row

    def _nearest(
        self, table: ManifoldEmbedding, row: int, allowed: Tensor, k: int
    ) -> tuple[Tensor, Tensor]:
        score = self.geometry.similarity.pairwise_query
        return top_scores(score, table.points[row][None], table.points, _positive(k), allowed)

    def _named(self, scores: Tensor, rows: Tensor) -> list[list[tuple[str, float]]]:
        words = self.vocabulary.words
        return [
            [(words[row], score) for score, row in zip(*found, strict=True) if score > -math.inf]
            for found in zip(scores.tolist(), rows.tolist(), strict=True)
        ]


def _positive(k: int) -> int:
    if k < 1:
        raise ValueError(f"k must be at least 1, got {k}")
    return k


def load(
    path: str | os.PathLike[str],
    device: str | torch.device = "cpu",
    *,
    manifold: type[MatrixManifold] | None = None,
) -> Model:
    """Open a run folder. A run on a manifold of your own needs that class as `manifold`."""
    target = find_device(device)
    return Model(open_run(Path(path).expanduser(), manifold)).to(target)
