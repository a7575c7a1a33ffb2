"""The first pass over a corpus: it tokenizes, and numbers the words as they first appear.

Blocks of text are numbered apart, on several processes if there are many, and then renumbered in
order, so the result does not depend on the number of processes.
"""

import logging
from array import array
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, count, islice
from typing import BinaryIO, NamedTuple

import numpy as np

from riemb.errors import InputError
from riemb.text.annotations import Annotator
from riemb.text.source import Document
from riemb.text.tokenizer import BUILT_IN, Tokenizer, lacks_spaces

logger = logging.getLogger(__name__)

_MOST_ROWS = 2**31 - 1
_BLOCK_CHARACTERS = 1 << 22
# A corpus this small is done before other processes would have started.
_BLOCKS_ALONE = 5
# One process reads for all of them, and cannot feed more.
_MOST_PROCESSES = 6
_IDLE_SECONDS = 10

Piece = str | Sequence[str]


class _Block(NamedTuple):
    pieces: list[Piece]
    ends: list[int]  # for each document that ends here, the number of pieces up to its end


class _Numbered(NamedTuple):
    words: list[str]
    tokens: np.ndarray  # places in `words`
    ends: np.ndarray  # for each document that ends here, the number of tokens up to its end


class FirstPass:
    """The `known` words take the first numbers.

    If it `may_choose`, it takes the characters tokenizer where any of the first texts lacks spaces.
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        known: Sequence[str],
        processes: int,
        annotator: Annotator,
        may_choose: bool,
    ) -> None:
        self.tokenizer, self._may_choose = tokenizer, may_choose
        self.numbers: dict[str, int] = defaultdict(count(len(known)).__next__)
        self.numbers.update(zip(known, count()))
        self.offsets = array("q", [0])
        self._processes = min(processes, _MOST_PROCESSES)
        self._annotator = annotator
        self._tokenized: bool | None = None

    def write(self, documents: Iterable[Document], file: BinaryIO) -> None:
        """Write every token's number as an int32."""
        written = 0
        for words, tokens, ends in self._numbered(self._blocks(documents)):
            if max(len(self.offsets) + len(ends), len(self.numbers) + len(words)) > _MOST_ROWS:
                raise InputError(f"riemb takes at most {_MOST_ROWS:,} documents, and as many words")
            numbers = np.fromiter(map(self.numbers.__getitem__, words), np.int32, len(words))
            file.write(numbers[tokens].data)
            self.offsets.frombytes((written + ends).tobytes())
            written += len(tokens)

    def _blocks(self, documents: Iterable[Document]) -> Iterator[_Block]:
        block, size = _Block([], []), 0
        for row, document in enumerate(documents):
            self._annotator.add(document)
            self._check_kind(row, text := document.text)
            for piece in self.tokenizer.pieces(text) if isinstance(text, str) else [text]:
                if size >= _BLOCK_CHARACTERS:
                    yield block
                    block, size = _Block([], []), 0
                block.pieces.append(piece)
                size += 8 + len(piece) * (1 if isinstance(piece, str) else 8)
            block.ends.append(len(block.pieces))
        yield block

    def _check_kind(self, row: int, text: Piece) -> None:
        if text and self._tokenized is None:
            self._tokenized = not isinstance(text, str)
            if self._tokenized:
                self.tokenizer = Tokenizer(
                    "whitespace", False, stemmer=self.tokenizer.stemmer, fold_spellings=False
                )
        if text and self._tokenized == isinstance(text, str):
            raise InputError(
                f"text {row} has another type than the first: give all strings or all token lists"
            )

    def _numbered(self, blocks: Iterator[_Block]) -> Iterator[_Numbered]:
        ahead = list(islice(blocks, _BLOCKS_ALONE))
        if self._may_choose and not self._tokenized:
            starts = (piece[:1000] for block in ahead for piece in block.pieces)
            if any(lacks_spaces(str(start)) for start in starts):
                logger.info("Some texts have no spaces, so data.tokenizer is characters")
                self.tokenizer = replace(self.tokenizer, kind="characters")
        alone = len(ahead) < _BLOCKS_ALONE or self._processes == 1
        blocks = chain(ahead, blocks)
        if alone or self._tokenized or self.tokenizer.kind not in BUILT_IN:
            yield from (_number(self.tokenizer, block) for block in blocks)
            return
        # Unlike multiprocessing's, loky's processes do not run the user's script again.
        from joblib.externals.loky import ProcessPoolExecutor

        # With a time limit, they end by themselves if this process is killed.
        with ProcessPoolExecutor(self._processes, timeout=_IDLE_SECONDS) as pool:
            running: deque = deque()
            for block in blocks:
                running.append(pool.submit(_number, self.tokenizer, block))
                if len(running) > 2 * self._processes:
                    yield running.popleft().result()
            yield from (future.result() for future in running)


def _number(tokenizer: Tokenizer, block: _Block) -> _Numbered:
    places: dict[str, int] = defaultdict(count().__next__)
    tokens, ends = array("i"), [0]
    for piece in block.pieces:
        words = tokenizer(piece) if isinstance(piece, str) else tokenizer.stems(list(piece))
        tokens.fromlist(list(map(places.__getitem__, words)))
        ends.append(len(tokens))
    return _Numbered(list(places), np.array(tokens, np.int32), np.array(ends, np.int64)[block.ends])
