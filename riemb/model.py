"""`Model`: what `riemb.train` and `riemb.load` return."""

import numbers
import os
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike
from torch import Tensor

from riemb.analysis.analogy import answer
from riemb.analysis.hierarchy import relatives
from riemb.analysis.neighbors import nearest_documents, nearest_words
from riemb.analysis.selection import with_vectors
from riemb.analysis.sense_tagging import Tag, tag
from riemb.analysis.senses import Sense, senses_of
from riemb.analysis.words import (
    covariance_factor,
    group_element,
    knows,
    point,
    points,
    similarity_for,
)
from riemb.geometry import Bures
from riemb.geometry.catalog import ManifoldChoice
from riemb.ranking.runs import check_known, search
from riemb.runtime.public import public
from riemb.store.folder import claim
from riemb.store.imported import run_of_points, run_of_vectors
from riemb.store.mapped_tables import row_blocks
from riemb.store.pickles import pickled_state, unpickled_run
from riemb.store.run import Run
from riemb.text.bags import Texts
from riemb.text.tokenizer import Splitter, Tokenizer
from riemb.training.embedding import embed
from riemb.training.pair_loss import Pairs, pair_loss


@public
class Model(Run):
    """Trained word and document embeddings. Get one from `riemb.train` or `riemb.load`.

    `words`, `contexts` and `documents` are tables: call one with row numbers to get
    `(..., d, r)` points. `documents` is None in a model of words alone, and `contexts` too in one
    that was made from word vectors. Where the documents are densities, `document_vectors` holds a
    unit vector for each as well. With `model.subwords`, `subwords` holds the n-grams' buckets.
    """

    def __init__(self, *parts: Any, **named: Any) -> None:
        super().__init__(*parts, **named)
        for name in {"document_vectors", "subwords"} - self.tables.keys():
            setattr(self, name, None)
        self._checksum = self._present_checksum()

    @classmethod
    def from_vectors(
        cls, words: Iterable[str], vectors: ArrayLike, tokenizer: Tokenizer | Splitter | None = None
    ) -> "Model":
        """A model of Euclidean `(words, d)` vectors, whose words come most frequent first."""
        return cls.of(run_of_vectors(words, vectors, tokenizer))

    @classmethod
    def from_points(
        cls, words: Iterable[str], points: ArrayLike, manifold: ManifoldChoice
    ) -> "Model":
        """A model of `(words, d, r)` points. Points that are off the manifold are refused."""
        return cls.of(run_of_points(words, points, manifold))

    def knows(self, word: str) -> bool:
        """Whether the word has a point: by its row or, with subwords, by its spelling."""
        return knows(self, word)

    def points_of(self, words: Iterable[str]) -> Tensor:
        """A copy of these words' `(n, d, r)` points."""
        return points(self, words)

    def similarity(self, a: str | Tensor, b: str | Tensor) -> Tensor:
        """The query similarity of two words, or of two broadcastable tensors of points.

        Two words give a plain 0-d tensor; points give a differentiable result.
        """
        return similarity_for(self, a, b).query(point(self, a), point(self, b))

    def distance(self, a: str | Tensor, b: str | Tensor) -> Tensor:
        """The distance that kNN uses, for the same arguments as `similarity`."""
        return similarity_for(self, a, b).distance(point(self, a), point(self, b))

    def neighbors(self, word: str | ArrayLike, k: int = 10) -> list[tuple[str, float]]:
        """The k other words most similar to this one, with their similarities.

        In place of a word, give a `(d, r)` point or a `(d,)` vector; then no word is left out.
        """
        is_node = isinstance(word, numbers.Integral)
        return nearest_words(self, str(word) if is_node else word, k)

    def ancestors(self, node: str | int, k: int = 10) -> list[tuple[str, float]]:
        """The k likeliest ancestors of a node, by a model of edges, with their scores."""
        return relatives(self, node, k, upwards=True)

    def descendants(self, node: str | int, k: int = 10) -> list[tuple[str, float]]:
        """The k likeliest descendants of a node, by a model of edges, with their scores."""
        return relatives(self, node, k, upwards=False)

    def embed(
        self, texts: Texts, *, epochs: int | None = None, threads: int | None = None
    ) -> Tensor:
        """`(n, d, r2)` points for new texts or token lists, fitted with the words frozen.

        Densities are not fitted: a text gets the point that indexing it would give.
        A text with no known word gives zeros. On the CPU, a text always gives the same point.
        """
        return embed(self, self.bags(texts), epochs, threads)

    def loss(self, pairs: Pairs, documents: Tensor | None = None) -> Tensor:
        """The loss that trained this model, as a differentiable mean over a batch of `nn.batches`.

        `documents` are the `(n, d, r2)` points of the pairs' texts, and add the document's term.
        For the model's own texts, they are `model.documents(pairs.documents)`.
        """
        return pair_loss(self, pairs, documents)

    def search(
        self,
        text: str | Sequence[str],
        k: int = 10,
        method: str | None = None,
        *,
        operators: bool = True,
    ) -> list[tuple[int, float]]:
        """The rows of the k documents that best answer a text, with their scores.

        `"words"` scores the text's words against each document. `"hybrid"` adds exact matches. It
        is the default for densities, and other models read their documents' file again for it.
        `"fit"` compares the point that `embed` gives the text. A model of densities takes the
        `operators` of `Index.search`.
        """
        (found,) = self.search_many([text], k, method, operators=operators)
        if not found:
            check_known(self, text, operators)
        return found

    def search_many(
        self, texts: Texts, k: int = 10, method: str | None = None, *, operators: bool = False
    ) -> list[list[tuple[int, float]]]:
        """What `search` gives for each text, and an empty list for one with no known word.

        The texts are plain text, unless `operators` is true.
        """
        return search(self, texts, k, method, operators)

    def document_neighbors(self, document: int | str, k: int = 10) -> list[tuple[int, float]]:
        """The rows of the k other documents most similar to this one, with their similarities.

        An `int` is a row, and a `str` is an id, even if it is made of digits.
        """
        return nearest_documents(self, document, k)

    def analogy(
        self, a: str, b: str, c: str, k: int = 1, *, unit_length: bool = True
    ) -> list[tuple[str, float]]:
        """The k best answers to "a is to b as c is to ?", with their cosines.

        `unit_length` first scales the three vectors or logarithms, as word2vec does.
        """
        return answer(self, (a, b, c), k, unit_length)

    def element(self, word: str | Tensor) -> Tensor:
        """The group element of a word or of points: a real matrix, on `spd` and `rotation`."""
        return group_element(self, word)

    def covariance(self, word: str | Tensor) -> Tensor:
        """UUᵀ, `(..., d, d)`, for a word or for points of a spectahedron model."""
        factor = covariance_factor(self, word)
        return factor @ factor.mT

    def bures_wasserstein(self, a: str | Tensor, b: str | Tensor) -> Tensor:
        """The 2-Wasserstein distance between the zero-mean Gaussians with these covariances."""
        return Bures().distance(covariance_factor(self, a), covariance_factor(self, b))

    def senses(self, word: str, k: int = 10) -> list[Sense]:
        """A word's senses, heaviest first, each with the k words that have the nearest senses."""
        return senses_of(self).of_word(word, k)

    def sense_in(self, word: str, text: str) -> int:
        """Which of `senses(word)` the word has in this text, counting from 0.

        If the text holds the word more than once, `<b>` and `</b>` can mark which is meant.
        """
        return int(senses_of(self).in_texts(self.row(word), [text]).argmax())

    def tag(self, texts: Texts, refit: bool = False) -> list[list[Tag]]:
        """For each text, `(position, word, sense, probability)` for its words with several senses.

        A position counts the text's tokens, from 0. With `refit`, the senses are first fitted to
        these texts, and are numbered by their share there; the model is not changed.
        """
        return tag(self, texts, refit)

    def with_vectors(self, vectors: str) -> "Model":
        """A model whose `words` are this one's `words`, its `contexts`, or their centred `sum`."""
        return with_vectors(self, vectors)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a run folder. A run that is already there is replaced only with `overwrite`.

        If the tables were edited, their old scores are dropped.
        """
        if self._checksum != (checksum := self._present_checksum()):
            self.provenance, self._checksum = self.provenance.derived("edited tables"), checksum
        with claim(Path(path).expanduser()) as folder:
            folder.check_empty(overwrite)
            folder.commit(self)

    def _present_checksum(self) -> int:
        checksum = 0
        for _, weight in sorted(self.named_parameters()):
            for block in row_blocks(weight):
                checksum = zlib.crc32(block.float().cpu().contiguous().numpy().data, checksum)
        return checksum

    def __getstate__(self) -> dict[str, Any]:
        return pickled_state(self) | {"edited": self._checksum != self._present_checksum()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(self.of(unpickled_run(state))))
        if state.get("edited"):
            self.provenance = self.provenance.derived("edited tables")
        for name in state.get("frozen", ()):
            self.get_parameter(name).requires_grad_(False)
