"""Reads the scored sentence pairs of semantic textual similarity (STS) sets."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from riemb.errors import InputError
from riemb.io.lines import read_lines
from riemb.io.numbers import is_number, read_score
from riemb.io.tables import read_rows, split_header

_SCORE_NAMES = {"score", "similarity", "sim", "rating", "label", "gold"}
_HEADER_SEARCH_LINES = 20


class SentencePair(NamedTuple):
    score: float
    first: str
    second: str


def read_benchmark(path: Path) -> Iterator[SentencePair]:
    """The STS Benchmark's layout: unquoted tabs, with the score in column 5."""
    for number, line in enumerate(read_lines(path), 1):
        if not line.strip():
            continue
        cells = line.rstrip("\n").split("\t")
        if len(cells) < 7:
            raise InputError(
                f"{path}, line {number}: expected a score in column 5 and sentences in columns 6 "
                "and 7, separated by tabs"
            )
        yield SentencePair(read_score(cells[4], path, number, 4), cells[5], cells[6])


def read_semeval(inputs: Path, scores: Path) -> Iterator[SentencePair]:
    """SemEval's layout: two files that pair up by line. A blank score means unscored."""
    for number, (line, score) in enumerate(zip_longest(read_lines(inputs), read_lines(scores)), 1):
        if not (score or "").strip():
            continue
        cells = (line or "").rstrip("\n").split("\t")
        if len(cells) < 2:
            raise InputError(
                f"{inputs}, line {number}: {scores.name} scores a pair that is not here"
            )
        yield SentencePair(read_score(score.strip(), scores, number, 0), cells[0], cells[1])


def read_own(path: Path) -> list[SentencePair]:
    """A table with a score and two sentences, or a file in the STS Benchmark's layout."""
    for number, line in zip(range(1, _HEADER_SEARCH_LINES), read_lines(path), strict=False):
        for delimiter in "\t;,":
            cells = split_header(line, delimiter)
            if delimiter == "\t" and len(cells) >= 7 and is_number(cells[4]):
                return list(read_benchmark(path))
            names = [cell.casefold() for cell in cells]
            sentences = [at for at, name in enumerate(names) if name.startswith(("sent", "text"))]
            scores = [at for at, name in enumerate(names) if name in _SCORE_NAMES]
            numbers = [at for at, cell in enumerate(cells) if is_number(cell)]
            if scores and len(sentences) == 2:
                return _read_table(path, number, delimiter, len(cells), scores[0], sentences)
            if len(cells) == 3 and len(scores or numbers) == 1:
                score = (scores or numbers)[0]
                others = [at for at in range(3) if at != score]
                return _read_table(path, number - (not scores), delimiter, 3, score, others)
    raise InputError(f"{path} is not a table with the columns sentence1, sentence2 and score")


def _read_table(
    path: Path, skip: int, delimiter: str, width: int, score: int, sentences: list[int]
) -> list[SentencePair]:
    pairs = []
    for line, cells in read_rows(lambda: read_lines(path), skip, delimiter, width, str(path)):
        first, second = (cells[at].strip() for at in sentences)
        if not (first and second):
            raise InputError(f"{path}, line {line}: a pair needs two sentences")
        pairs.append(SentencePair(read_score(cells[score], path, line, score), first, second))
    return pairs
