"""Words and their rows."""

import difflib
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from riemb.errors import InputError, UnknownNameError
from riemb.runtime.public import public
from riemb.text.tokenizer import fold_spelling


@public
class Vocabulary(Mapping[str, int]):
    """Maps each word to its row. `words[row]` is the word and `counts[row]` its frequency."""

    def __init__(self, words: Iterable[str], counts: ArrayLike) -> None:
        self.words = list(words)
        self.counts = np.asarray(counts, np.int64)
        self._rows = {word: row for row, word in enumerate(self.words)}
        if not len(self._rows) == len(self.words) == len(self.counts):
            raise InputError(
                f"a vocabulary needs one count for each distinct word, got {len(self.counts)} "
                f"counts for {len(self.words)} words, {len(self._rows)} of them distinct"
            )

    def __getitem__(self, word: str) -> int:
        if word not in self._rows:
            near = self._near_spellings(str(word).lower())
            hint = f"; near spellings: {', '.join(near)}" if near else ""
            raise UnknownNameError(f"{word!r} is not in the vocabulary{hint}")
        return self._rows[word]

    def _near_spellings(self, word: str) -> list[str]:
        """The five likeliest: difflib alone ranks a word with two letters swapped too low."""
        near = difflib.get_close_matches(word, self.words, n=100, cutoff=0.7)
        return sorted(near, key=lambda other: sorted(other) != sorted(word))[:5]

    # Mapping's own versions of these two would search for near spellings.
    def __contains__(self, word: object) -> bool:
        return word in self._rows

    def get(self, word: str, default: int | None = None) -> int | None:  # type: ignore[override]
        return self._rows.get(word, default)

    def find(self, word: str, normalize: Callable[[str], str]) -> int | None:
        """The row of a word: as it is, as normalized, in lower case, or in another spelling."""
        row = self._rows.get(word)
        if row is not None:
            return row
        plain, folded = normalize(word), fold_spelling(word)
        # The capital of Turkish ı is I.
        for spelling in plain, plain.lower(), folded, fold_spelling(word.replace("I", "ı")):
            if (row := self._rows.get(spelling)) is not None:
                return row
        return self._respelt.get(folded)

    @property
    def known_counts(self) -> np.ndarray:
        """Imported words have no counts but come most frequent first, so they get Zipf's law's."""
        return self.counts if self.counts.any() else 10**9 // np.arange(1, len(self) + 1)

    def most_frequent_first(self) -> list[int]:
        """The rows by falling count. After a warm start, that is not their own order."""
        return np.argsort(-self.counts, kind="stable").tolist()

    @cached_property
    def _respelt(self) -> dict[str, int]:
        """The first row of each folded spelling that is not a word's own."""
        pairs = ((fold_spelling(word), row) for row, word in enumerate(self.words))
        return dict(reversed([(folded, row) for folded, row in pairs if folded != self.words[row]]))

    def __reduce__(self) -> tuple[type, tuple]:
        return type(self), (self.words, self.counts)

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __len__(self) -> int:
        return len(self.words)

    def __repr__(self) -> str:
        return f"Vocabulary({len(self)} words)"
