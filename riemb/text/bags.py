"""Texts as the rows of their known words."""

from array import array
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from riemb.text.source import checked_texts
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
        cls, texts: Texts, tokenizer: Tokenizer, find: Callable[[str], int | None]
    ) -> "Bags":
        """Strings are tokenized; token lists are taken as they are."""
        split = (tokenizer(t) if isinstance(t, str) else t for t in checked_texts(texts))
        return cls.of_rows([row for row in map(find, words) if row is not None] for words in split)
