"""Gives each use of some words its sense, in texts of any size."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch

from riemb.errors import InputError
from riemb.queries.nearest import best_places
from riemb.queries.refitting import Refitted
from riemb.queries.sense_choice import ByColumns, Chooser
from riemb.runs.run_files import Run
from riemb.text.bags import Bags, spooled

if TYPE_CHECKING:
    from riemb.model import Model

_BLOCK_TOKENS, _BLOCK_USES = 1 << 16, 1 << 13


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

    def __init__(
        self, run: Run, chooser: Chooser, read: Reader, word: int | None, refit: bool
    ) -> None:
        self._run, self._read = run, read
        self.chooser: Chooser | Refitted = chooser
        is_named = np.arange(len(run.vocabulary)) == word
        self._wanted = chooser.has_several().cpu().numpy() if word is None else is_named
        if refit:
            if not isinstance(chooser, ByColumns):
                raise InputError("refit needs signed senses; train with model=senses")
            with spooled(block.bags for block in self._blocks()) as blocks:
                self.chooser = Refitted(
                    chooser.contexts, blocks, self._wanted, run.geometry.words.rank
                )
            self._wanted = self.chooser.has_several().cpu().numpy()

    def __iter__(self) -> Iterator[tuple[Any, list[str], list[Tag]]]:
        """For each text: its note, its tokens and its tags."""
        words = self._run.vocabulary.words
        for notes, tokens, bags, positions in self._blocks():
            places = np.flatnonzero(self._wanted[bags.tokens])
            chances, senses = [], []
            for some in (
                places[at : at + _BLOCK_USES] for at in range(0, len(places), _BLOCK_USES)
            ):
                with torch.no_grad():
                    best = self.chooser.probabilities(self.chooser.contexts.uses(bags, some)).max(1)
                chances += best.values.tolist()
                senses += best.indices.tolist()
            named = map(words.__getitem__, bags.tokens[places].tolist())
            tags = list(map(Tag, positions[places].tolist(), named, senses, chances))
            spans = pairwise(np.searchsorted(places, bags.offsets).tolist())
            yield from zip(notes, tokens, (tags[a:b] for a, b in spans), strict=True)

    def nearest_words(self, model: "Model", word: str, k: int) -> list[list[str]]:
        """For each of the word's senses. Those of a refitted sense are the most typical context."""
        if not isinstance(self.chooser, Refitted):
            return [[name for name, _ in sense.neighbors] for sense in model.senses(word, k)]
        row = model.row(word)
        scores = self.chooser.contexts.likeness(self.chooser.centres(row))
        scores[:, row] = -torch.inf
        best = best_places(scores, min(k, scores.shape[1] - 1))[1].tolist()
        return [[model.vocabulary.words[other] for other in rows] for rows in best]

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
