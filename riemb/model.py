"""`Model`: what `riemb.train` and `riemb.load` return."""

import os
from pathlib import Path

import torch
from torch import Tensor, nn

from riemb.analysis.search import top_scores
from riemb.devices import find_device
from riemb.geometry import ManifoldEmbedding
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
        allowed = torch.ones(len(self.words), dtype=torch.bool, device=self.words.weight.device)
        found = self._nearest(self.words, self._row(word), allowed, k)
        return [(self.vocabulary.words[row], score) for row, score in found]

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
        return self._nearest(self.documents, row, self.document_lengths > 0, k)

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
        """The word's row, found as it is or as the tokenizer would have spelled it."""
        return self.vocabulary[word if word in self.vocabulary else self.tokenizer.normalize(word)]

    def _point(self, item: str | Tensor) -> Tensor:
        return self.words.points[self._row(item)] if isinstance(item, str) else item

    def _nearest(
        self, table: ManifoldEmbedding, row: int, allowed: Tensor, k: int
    ) -> list[tuple[int, float]]:
        if k < 1:
            raise ValueError(f"k must be at least 1, got {k}")
        allowed[row] = False
        score = self.geometry.similarity.pairwise_query
        scores, rows = top_scores(score, table.points[row][None], table.points, k, allowed)
        return list(zip(rows[0].tolist(), scores[0].tolist(), strict=True))


def load(path: str | os.PathLike[str], device: str | torch.device = "cpu") -> Model:
    """Open a run folder."""
    target = find_device(device)
    return Model(open_run(Path(path).expanduser())).to(target)
