"""Texts as the rows of their known words."""

import tempfile
from array import array
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from riemb.text.given import checked_texts
from riemb.text.tokenizer import Tokenizer

Texts = Iterable[str] | Iterable[Sequence[str]]


class Bags(NamedTuple):
    """Text i is tokens[offsets[i] : offsets[i + 1]]."""

    tokens: np.ndarray
    offsets: np.ndarray

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @classmethod
    def of_rows(cls, texts: Iterable[Iterable[int]]) -> "Bags":
        tokens, offsets = array("i"), array("q", [0])
        for rows in texts:
            tokens.extend(rows)
            offsets.append(len(tokens))
        return cls(np.array(tokens, np.int32), np.array(offsets, np.int64))

    @classmethod
    def of_texts(
        cls,
        texts: Texts,
        tokenizer: Tokenizer,
        vocabulary: Container[str],
        find: Callable[[str], int | None],
    ) -> "Bags":
        return cls.of_tokens(
            (tokenizer.tokens_of(t, vocabulary) for t in checked_texts(texts)), find
        )

    @classmethod
    def of_tokens(cls, texts: Iterable[Iterable[str]], find: Callable[[str], int | None]) -> "Bags":
        return cls.of_rows([row for row in map(find, words) if row is not None] for words in texts)

    @classmethod
    def of_counts(cls, words: np.ndarray, counts: np.ndarray, sizes: np.ndarray) -> "Bags":
        """From each text's distinct words and their counts, end to end, and how many it has."""
        ends = np.append(0, counts.cumsum(dtype=np.int64))
        return cls(np.repeat(words, counts).astype(np.int32), ends[np.append(0, sizes.cumsum())])

    def distinct(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each distinct word of each text: the text, the word, and its count there."""
        texts = np.repeat(np.arange(len(self.lengths)), self.lengths)
        pairs, counts = np.unique(texts << 32 | self.tokens, return_counts=True)
        return pairs >> 32, pairs & 0xFFFFFFFF, counts

    def count_matrix(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct words of all the texts, and their `(texts, words)` counts."""
        texts, rows, counts = self.distinct()
        rows, places = np.unique(rows, return_inverse=True)
        matrix = np.zeros((len(self.lengths), len(rows)))
        matrix[texts, places] = counts
        return rows, matrix

    def blocks(self, tokens: int) -> Iterator["Bags"]:
        """The texts in order, about so many tokens at a time."""
        marks = np.searchsorted(self.offsets, np.arange(0, len(self.tokens), tokens))
        for first, last in pairwise(np.unique([*marks, 0, len(self.offsets) - 1]).tolist()):
            offsets = self.offsets[first : last + 1]
            yield Bags(self.tokens[offsets[0] : offsets[-1]], offsets - offsets[0])


@contextmanager
def spooled(blocks: Iterable[Bags]) -> Iterator[Callable[[], Iterator[Bags]]]:
    """Keep the blocks in a temporary file, and give a function that reads them back."""
    with tempfile.TemporaryFile() as file:
        count = 0
        for block in blocks:
            np.save(file, block.tokens)
            np.save(file, block.offsets)
            count += 1

        def read() -> Iterator[Bags]:
            file.seek(0)
            return (Bags(np.load(file), np.load(file)) for _ in range(count))

        yield read
