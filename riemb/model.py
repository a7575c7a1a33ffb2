"""`Model`: what `riemb.train` and `riemb.load` return."""

import logging
import math
import os
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from riemb.devices import find_device
from riemb.errors import InputError
from riemb.geometry import Bures, ManifoldEmbedding, MatrixManifold, Similarity
from riemb.io.vector_files import read_vectors
from riemb.queries.analogy import solve_analogies
from riemb.queries.combination import centred_sum
from riemb.queries.nearest import top_scores
from riemb.queries.sense_choice import Chooser, chooser_of
from riemb.queries.senses import Sense, marked_uses, nearest_senses, senses_of
from riemb.queries.tagging import Tag, Tagger
from riemb.queries.text_search import hits, read_queries, score_queries
from riemb.recipes.losses import Objective
from riemb.recipes.subwords import Pieces
from riemb.runs.folder import claim, open_run
from riemb.runs.migration import FORMAT, migrate_pickle
from riemb.runs.own_parts import OwnParts
from riemb.runs.run_files import FILES, MANIFEST, Run, with_tokenizer
from riemb.runs.settings import ReadingSettings
from riemb.runs.spelling import spelt_point
from riemb.runs.stored_texts import find_texts
from riemb.runs.vector_runs import commonest_words, run_of_points, run_of_vectors
from riemb.text.bags import Bags, Texts
from riemb.text.bm25 import Bm25
from riemb.text.given import checked_texts
from riemb.text.tokenizer import Splitter, Tokenizer

logger = logging.getLogger(__name__)

_TABLES = ("words", "contexts", "documents", "document_vectors", "subwords")


class Model(nn.Module):
    """Trained word and document embeddings. Get one from `riemb.train` or `riemb.load`.

    `words`, `contexts` and `documents` are tables: call one with row numbers to get
    `(..., d, r)` points. `documents` is None in a model of words alone, and `contexts` too in one
    that was made from word vectors. Where the documents are densities, `document_vectors` holds a
    unit vector for each as well. With `model.subwords`, `subwords` holds the n-grams' buckets.
    """

    words: ManifoldEmbedding
    contexts: ManifoldEmbedding | None
    documents: ManifoldEmbedding | None
    document_vectors: ManifoldEmbedding | None
    subwords: ManifoldEmbedding | None
    document_lengths: Tensor
    # These are made on demand, and never pickled.
    _bm25: Bm25 | None = None
    _sense_chooser: Chooser | None = None
    _embedder: Any = None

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
        self._collection = run.collection
        shapes = run.geometry.tables(len(run.vocabulary), len(run.document_lengths))
        shapes["subwords"] = Pieces(run.geometry.words), 0
        for name in _TABLES:
            points = run.tables.get(name)
            setattr(
                self, name, None if points is None else ManifoldEmbedding(shapes[name][0], points)
            )
        self.register_buffer("document_lengths", run.document_lengths, persistent=False)
        self._checksum: int | None = self._present_checksum()  # of the tables as they were given

    @classmethod
    def from_vectors(
        cls,
        words: Iterable[str],
        vectors: ArrayLike,
        tokenizer: Tokenizer | Splitter | None = None,
    ) -> "Model":
        """A model of Euclidean `(words, d)` vectors, whose words come commonest first."""
        if tokenizer is None or isinstance(tokenizer, Tokenizer):
            return cls(run_of_vectors(words, vectors, tokenizer))
        return cls(with_tokenizer(run_of_vectors(words, vectors), tokenizer))

    @classmethod
    def from_points(
        cls, words: Iterable[str], points: ArrayLike, manifold: str | type[MatrixManifold]
    ) -> "Model":
        """A model of `(words, d, r)` points. Points that are off the manifold are refused."""
        return cls(run_of_points(words, points, manifold))

    @property
    def vectors(self) -> Tensor:
        """A copy of the words' signed `(words, d)` vectors. Subspaces and covariances have none."""
        return self.geometry.words.vectors(self.words.points).clone()

    @property
    def document_ids(self) -> list[str | None] | None:
        return self._annotations.ids

    @property
    def document_labels(self) -> list[Any] | None:
        """Each is a string or, in data with several labels, a list; or None."""
        return self._annotations.labels

    @property
    def document_splits(self) -> list[str | None] | None:
        return self._annotations.splits

    def find(self, word: str) -> int | None:
        """A word's row: as it is, as the tokenizer would spell or stem it, or in lower case."""
        row = self.vocabulary.find(word, self.tokenizer.normalize)
        if row is None and self.tokenizer.stemmer:
            return self.vocabulary.get(self.tokenizer.stems([self.tokenizer.normalize(word)])[0])
        return row

    def row(self, word: str) -> int:
        """The same, but a KeyError suggests near spellings where `find` gives None."""
        row = self.find(word)
        return self.vocabulary[word] if row is None else row

    def knows(self, word: str) -> bool:
        """Whether the word has a point: by its row or, with subwords, by its spelling."""
        return self.find(word) is not None or self._spelt(word) is not None

    def points_of(self, words: Iterable[str]) -> Tensor:
        """A copy of these words' `(n, d, r)` points."""
        points = [self._point(word) for word in words]
        return torch.stack(points) if points else self.words.points[:0]

    def bags(self, texts: Texts) -> Bags:
        """The rows of the known words of texts or token lists: `tokens`, `offsets`, `lengths`."""
        return Bags.of_texts(texts, self.tokenizer, self.vocabulary, self._as_run().find_token)

    def similarity(self, a: str | Tensor, b: str | Tensor) -> Tensor:
        """The query similarity of two words, or of two broadcastable tensors of points.

        Two words give a plain 0-d tensor; points give a differentiable result.
        """
        return self._comparing(a, b).query(self._point(a), self._point(b))

    def distance(self, a: str | Tensor, b: str | Tensor) -> Tensor:
        """The distance that kNN uses, for the same arguments as `similarity`."""
        return self._comparing(a, b).distance(self._point(a), self._point(b))

    def neighbors(self, word: str | ArrayLike, k: int = 10) -> list[tuple[str, float]]:
        """The k other words most similar to this one, with their similarities.

        In place of a word, give a `(d, r)` point or a `(d,)` vector; then no word is left out.
        """
        points = self.words.points
        if isinstance(word, str):
            point, allowed = self._point(word), self._other_words(self.find(word))
        else:
            point, allowed = torch.as_tensor(word).detach().to(points), None
            point = point[:, None] if point.ndim == 1 else point
            if point.ndim != 2 or len(point) != points.shape[1] or not point.isfinite().all():
                raise InputError(
                    f"expected a word, or finite numbers of shape ({points.shape[1]},) or "
                    f"({points.shape[1]}, r); got shape {tuple(point.shape)}"
                )
            if self.geometry.words.vectors_only and point.shape[1] > 1 and not self._collection:
                raise InputError(f"this model's words are vectors; got shape {tuple(point.shape)}")
        score = self._comparing(point).pairwise_query
        return self._named(*top_scores(score, point[None], points, _positive(k), allowed))[0]

    def embed(
        self, texts: Texts, *, epochs: int | None = None, threads: int | None = None
    ) -> Tensor:
        """`(n, d, r2)` points for new texts or token lists, fitted with the words frozen.

        Densities are not fitted: a text gets the point that indexing it would give.
        A text with no known word gives zeros. On the CPU, a text always gives the same point.
        """
        self._documents()
        if epochs is not None and self._collection is not None:
            logger.warning("A density is computed, not fitted, so epochs has no effect")
        return self._embed(self.bags(texts), epochs, threads)

    def search(
        self, text: str | Sequence[str], k: int = 10, method: str | None = None
    ) -> list[tuple[int, float]]:
        """The rows of the k documents that best answer a text, with their scores.

        `"words"` scores the text's words against each document, and is the default.
        `"fit"` compares the point that `embed` gives the text.
        `"hybrid"` adds BM25 to `"words"`, for which it reads the documents' file again.
        """
        (found,) = self.search_many([text], k, method)
        if not found:
            raise InputError(f"the text has no known word: {text!r:.80}")
        return found

    def search_many(
        self, texts: Texts, k: int = 10, method: str | None = None
    ) -> list[list[tuple[int, float]]]:
        """What `search` gives for each text, and an empty list for one with no known word."""
        k, queries = _positive(k), read_queries(self, checked_texts(texts))
        return [hits(scores, k) for scores in score_queries(self, queries, method or "words")]

    def document_neighbors(self, document: int | str, k: int = 10) -> list[tuple[int, float]]:
        """The rows of the k other documents most similar to this one, with their similarities.

        An `int` is a row, and a `str` is an id, even if it is made of digits.
        """
        documents = self._documents()
        row = self._annotations.find(document) if isinstance(document, str) else document
        if not 0 <= row < len(documents):
            raise InputError(f"there is no document {row}; rows run from 0 to {len(documents) - 1}")
        if self.document_lengths[row] == 0:
            raise InputError(f"document {document} has no known words, so it was never trained")
        allowed = self.document_lengths > 0
        allowed[row] = False
        score, points = self.geometry.of_documents.pairwise_query, documents.points
        scores, rows = top_scores(score, points[row, None], points, _positive(k), allowed)
        return list(zip(rows[0].tolist(), scores[0].tolist(), strict=True))

    def analogy(
        self, a: str, b: str, c: str, k: int = 1, *, unit_length: bool = True
    ) -> list[tuple[str, float]]:
        """The k best answers to "a is to b as c is to ?", with their cosines.

        `unit_length` first scales the three vectors or logarithms, as word2vec does.
        """
        given = self.points_of((a, b, c))
        question = [[-1 if row is None else row for row in map(self.find, (a, b, c))]]
        rows = torch.tensor(question, device=given.device)
        found = solve_analogies(self.words, rows, _positive(k), unit_length, given[:, None])
        return self._named(*found)[0]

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
        manifold = self.geometry.words
        point = self._point(word) if manifold.has_sense_columns else self._factor(word)
        weights, vectors = senses_of(manifold, point)
        if manifold.has_sense_columns:
            weights, vectors = weights[weights > 0], vectors[:, weights > 0]
        neighbors: list[list[tuple[str, float]]] = [[] for _ in weights]
        if k != 0:
            others = self._other_words(self.find(word))
            neighbors = self._named(
                *nearest_senses(manifold, vectors.T, self.words.points, _positive(k), others)
            )
        return list(map(Sense, weights.tolist(), vectors.T, neighbors))

    def sense_in(self, word: str, text: str) -> int:
        """Which of `senses(word)` the word has in this text, counting from 0.

        If the text holds the word more than once, `<b>` and `</b>` can mark which is meant.
        """
        chooser = self._chooser()
        uses = chooser.contexts.uses(*marked_uses(self.row(word), [text], self._as_run()))
        return int(chooser.probabilities(uses).argmax())

    def tag(self, texts: Texts, refit: bool = False) -> list[list[Tag]]:
        """For each text, `(position, word, sense, probability)` for its words with several senses.

        A position counts the text's tokens, from 0. With `refit`, the senses are first fitted to
        these texts, and are numbered by their share there; the model is not changed.
        """
        given = [(None, text) for text in checked_texts(texts)]
        tagger = Tagger(self._as_run(), self._chooser(), lambda: given, None, refit)
        return [tags for _, _, tags in tagger]

    def with_vectors(self, vectors: str) -> "Model":
        """A model whose `words` are this one's `words`, its `contexts`, or their centred `sum`."""
        if vectors == "words":
            return self
        run = self._as_run()
        run.tables.pop("subwords", None)
        if self.geometry.words.has_sense_columns:
            raise InputError("a word with senses cannot be mixed with its one context vector")
        if vectors == "contexts":
            run.tables |= {"words": self._contexts().points, "contexts": self.words.points}
        elif vectors == "sum":
            run.tables["words"] = centred_sum(self.words, self._contexts())
        else:
            raise InputError(f"vectors must be words, contexts or sum, got {vectors!r}")
        # Saved, it must not pass for the run that it came from.
        run.identity, run.metrics = {"vectors": vectors}, {}
        return Model(run)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a run folder. A run that is already there is replaced only with `overwrite`.

        If the tables were edited, their old scores are dropped.
        """
        if self._checksum not in (None, checksum := self._present_checksum()):
            self.metrics, self._identity, self._checksum = {}, {"edited": True}, checksum
        with claim(Path(path).expanduser()) as folder:
            folder.check_empty(overwrite)
            folder.commit(self._as_run())

    def _present_checksum(self) -> int:
        checksum = 0
        for weight in self.parameters():
            for block in weight.detach().flatten().split(1 << 22):
                checksum = zlib.crc32(block.float().cpu().contiguous().numpy().data, checksum)
        return checksum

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
            collection=self._collection,
        )

    def _point(self, item: str | Tensor) -> Tensor:
        if not isinstance(item, str):
            return item
        spelt = self._spelt(item) if self.find(item) is None else None
        return self.words.points[self.row(item)].clone() if spelt is None else spelt

    def _spelt(self, word: str) -> Tensor | None:
        if (buckets := self.subwords) is None:
            return None
        (token,) = self.tokenizer.stems([self.tokenizer.normalize(word)])
        return spelt_point(token, self.vocabulary, buckets.points, self.geometry.words)

    def _stand_in(self, token: str) -> int | None:
        """For a token outside the vocabulary: the row of the word that is nearest to it."""
        point = self._spelt(token)
        return None if point is None else self.vocabulary[self.neighbors(point, 1)[0][0]]

    def _comparing(self, *items: str | Tensor) -> Similarity:
        """The documents' similarity if any of these points has more columns than a word."""
        ranks = (item.shape[-1] for item in items if isinstance(item, Tensor) and item.ndim)
        is_wider = any(rank > self.geometry.words.rank for rank in ranks)
        return self.geometry.of_documents if is_wider else self.geometry.similarity

    def _factor(self, item: str | Tensor) -> Tensor:
        is_density = self._collection is not None and isinstance(item, Tensor)
        if not (self.geometry.words.is_covariance or is_density):
            raise InputError(
                f"points of the {self.geometry.words.name} manifold are not covariances, and have "
                "no senses; use model=spectahedron or senses"
            )
        return self._point(item)

    def _embed(self, texts: Bags, epochs: int | None = None, threads: int | None = None) -> Tensor:
        from riemb.runs.embedding import Embedder

        run = self._as_run()
        if self._embedder is None or self._embedder.made_for != repr(run.settings):
            self._embedder = Embedder(run)
        return self._embedder(run, texts, epochs, threads).to(self.words.weight.dtype)

    def __getstate__(self) -> dict[str, Any]:
        made_on_demand = ("_bm25", "_sense_chooser", "_embedder")
        state = {k: v for k, v in super().__getstate__().items() if k not in made_on_demand}
        return state | {"format_version": FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state if state.pop("format_version", None) else migrate_pickle(state))

    def _chooser(self) -> Chooser:
        """It holds sums over the whole vocabulary, so it is made only once."""
        device = self.words.weight.device
        if self._sense_chooser is None or self._sense_chooser.contexts.device != device:
            self._sense_chooser = chooser_of(self._as_run())
        return self._sense_chooser

    def _other_words(self, row: int | None) -> Tensor:
        rows = torch.arange(len(self.words), device=self.words.weight.device)
        return rows != (-1 if row is None else row)

    def _contexts(self) -> ManifoldEmbedding:
        if self.contexts is None:
            raise InputError("this model holds word vectors alone, and no context table")
        return self.contexts

    def _documents(self) -> ManifoldEmbedding:
        if self.documents is None:
            raise InputError("this model has no documents; train with model.with_documents=true")
        return self.documents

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
    data_path: str | os.PathLike[str] | None = None,
) -> Model:
    """Open a run folder, or a word2vec, GloVe or fastText `.vec` file, compressed or not.

    A run folder names your own classes and functions, but never imports them. So give its
    `manifold` and `similarity` again to open it, its `tokenizer` to read new text, and its
    `objective` to embed. `limit` takes the commonest words only. `encoding` is a vector file's, if
    it is not UTF-8. `data_path` says where the model's own texts are now, if they have moved.
    """
    target, path = find_device(device), Path(path).expanduser()
    if path.is_file() and path.name in FILES and (path.parent / MANIFEST).exists():
        path = path.parent
    if path.is_file():
        if any(part is not None for part in (manifold, similarity, objective, data_path)):
            raise InputError(
                f"{path} holds word vectors alone, and no manifold, similarity, objective or texts"
            )
        run = with_tokenizer(run_of_vectors(*read_vectors(path, limit, encoding)), tokenizer)
        return Model(run).to(target)
    run = open_run(path, OwnParts(manifold, tokenizer, similarity, objective))
    if encoding is not None:
        raise InputError(
            f"encoding is for a file of word vectors, and {path} is a run folder; the encoding of "
            "texts or queries is data.encoding"
        )
    if objective is not None:
        from riemb.runs.identity import check_objective

        check_objective(run, objective)
    if data_path is not None:
        find_texts(run, ReadingSettings(path=os.fspath(data_path)))
    return Model(commonest_words(run, limit)).to(target)
