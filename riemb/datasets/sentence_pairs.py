"""Reads the scored sentence pairs of semantic textual similarity (STS) sets."""

from collections.abc import Iterator
from itertools import islice, zip_longest
from pathlib import Path
from typing import NamedTuple

from riemb.datasets.pairs import read_sentence_pairs
from riemb.errors import InputError
from riemb.io.lines import read_lines
from riemb.io.numbers import is_number, read_score

_TITLE_LINES = 20


class SentencePair(NamedTuple):
    score: float
    first: str
    second: str


def read_benchmark(path: Path) -> Iterator[SentencePair]:
    """The STS Benchmark's layout: unquoted tabs, with the score in column 5."""
    for number, line in enumerate(read_lines(path, has_key=False), 1):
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


def read_own(path: Path, score_column: str | None = None) -> list[SentencePair]:
    """A table with a score and two sentences, or a file in the STS Benchmark's layout."""
    for line in islice(read_lines(path, has_key=False), _TITLE_LINES):
        cells = line.split("\t")
        if len(cells) >= 3:
            if (
                len(cells) >= 7
                and is_number(cells[4])
                and not (is_number(cells[5]) or score_column)
            ):
                return list(read_benchmark(path))
            break
    return [SentencePair(p.score, *p[:2]) for p in read_sentence_pairs(path, score_column)]
