"""Gives each use of some words its sense, in texts of any size."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch

from riemb.analysis.sense_refitting import Refitted
from riemb.analysis.senses import Columns, WordSenses, senses_of
from riemb.errors import InputError
from riemb.ranking.nearest import best_places
from riemb.runtime.public import public
from riemb.store.run import Run
from riemb.text.bags import Bags, Texts, spooled
from riemb.text.given import checked_texts

_BLOCK_TOKENS, _BLOCK_USES = 1 << 16, 1 << 13


@public
class Tag(NamedTuple):
    """One use of a word."""

    position: int  # among the text's tokens, from 0
    word: str
    sense: int  # from 0
    probability: float


class _Block(NamedTuple):
    notes: list[Any]
    tokens: list[list[str]]
    bags: Bags  # the known tokens
    positions: np.ndarray  # of each of those in its text


# Reads the texts, each with whatever the caller wants to get back beside it.
Reader = Callable[[], Iterable[tuple[Any, str | Sequence[str]]]]


class Tagger:
    """For one `word`'s row, or else all words that have several senses."""

    def __init__(self, run: Run, read: Reader, word: int | None, refit: bool) -> None:
        self._run, self._read, senses = run, read, senses_of(run)
        self.senses: WordSenses | Refitted = senses
        is_named = np.arange(len(run.vocabulary)) == word
        self._wanted = senses.has_several().cpu().numpy() if word is None else is_named
        if refit:
            if not isinstance(senses, Columns):
                raise InputError("refit needs signed senses; train with model=senses")
            with spooled(block.bags for block in self._blocks()) as blocks:
                rank = run.geometry.words.rank
                self.senses = Refitted(senses.contexts, blocks, self._wanted, rank)
            self._wanted = self.senses.has_several().cpu().numpy()

    def __iter__(self) -> Iterator[tuple[Any, list[str], list[Tag]]]:
        """For each text: its note, its tokens and its tags."""
        words = self._run.vocabulary.words
        for notes, tokens, bags, positions in self._blocks():
            places = np.flatnonzero(self._wanted[bags.tokens])
            chances, senses = [], []
            for some in (places[a : a + _BLOCK_USES] for a in range(0, len(places), _BLOCK_USES)):
                with torch.no_grad():
                    best = self.senses.probabilities(self.senses.contexts.uses(bags, some)).max(1)
                chances += best.values.tolist()
                senses += best.indices.tolist()
            named = map(words.__getitem__, bags.tokens[places].tolist())
            tags = list(map(Tag, positions[places].tolist(), named, senses, chances))
            spans = pairwise(np.searchsorted(places, bags.offsets).tolist())
            yield from zip(notes, tokens, (tags[a:b] for a, b in spans), strict=True)

    def nearest_words(self, word: str, k: int) -> list[list[str]]:
        """For each of the word's senses. Those of a refitted sense are the most typical context."""
        if not isinstance(self.senses, Refitted):
            return [[name for name, _ in sense.neighbors] for sense in self.senses.of_word(word, k)]
        row = self._run.row(word)
        scores = self.senses.contexts.likeness(self.senses.centres(row))
        scores[:, row] = -torch.inf
        best = best_places(scores, min(k, scores.shape[1] - 1))[1].tolist()
        return [[self._run.vocabulary.words[other] for other in rows] for rows in best]

    def _blocks(self) -> Iterator[_Block]:
        run, notes, texts, size = self._run, [], [], 0
        for note, text in self._read():
            notes.append(note)
            texts.append(run.tokenizer.tokens_of(text, run.vocabulary))
            if (size := size + len(texts[-1]) + 1) >= _BLOCK_TOKENS:
                yield self._block(notes, texts)
                notes, texts, size = [], [], 0
        if notes:
            yield self._block(notes, texts)

    def _block(self, notes: list[Any], texts: list[list[str]]) -> _Block:
        find, starts = self._run.find_token, np.cumsum([0, *map(len, texts)])
        found = (find(token) for tokens in texts for token in tokens)
        rows = np.fromiter((-1 if row is None else row for row in found), np.int32, starts[-1])
        known = np.flatnonzero(rows >= 0)
        bags = Bags(rows[known], np.searchsorted(known, starts))
        return _Block(notes, texts, bags, known - np.repeat(starts[:-1], bags.lengths))


def tag(run: Run, texts: Texts, refit: bool) -> list[list[Tag]]:
    given = [(None, text) for text in checked_texts(texts)]
    return [tags for _, _, tags in Tagger(run, lambda: given, None, refit)]
