"""Reads tables of scored pairs, of words or of sentences."""

import re
import statistics
import unicodedata
from pathlib import Path
from typing import NamedTuple

from riemb.errors import InputError
from riemb.io.headers import fold_name, listed
from riemb.io.numbers import is_number, read_score
from riemb.io.tables import Expected, Table, open_table

# A column of exactly one of these names is the score, whatever else there is.
_EXACT_SCORES = ("score", "similarity", "sim", "rating")
_SCORE = re.compile(r"^sim$|score|similarity|rating|mean|average")
_SUMMARY = re.compile(r"mean|average")
_SPREAD = re.compile(r"(?<![a-z])(sd|std|stdev|stddev|var|variance|deviation)(?![a-z])")
_ITEM = re.compile(r"#?\s*(word|term|concept|lemma|sent|text|question|w\d|s\d)")
_ABOUT_ITEM = re.compile(r"(?<![a-z])(id|index|pos|tag|lang|freq)s?(?![a-z])")
_NUMBERED = re.compile(r"\S*\d+")
_PART_OF_SPEECH = re.compile(
    r"[nvajrs]|nn[sp]*|vb[dgnpz]?|jj[rs]?|rb|adj|adv|noun|verb|adjective|adverb|propn", re.I
)


class ScoredPair(NamedTuple):
    first: str
    second: str
    score: float
    contexts: tuple[str, str] = ("", "")  # each holds its word between <b> and </b>


def read_word_pairs(path: Path, score_column: str | None = None) -> list[ScoredPair]:
    table = open_table(path, Expected("\t;,|: ", 3, known=_EXACT_SCORES, notes=("# ",)))
    return _read(table, item_columns(table)[:2], score_column, "words")


def read_sentence_pairs(path: Path, score_column: str | None = None) -> list[ScoredPair]:
    table = open_table(path, Expected("\t;,|", 3, known=_EXACT_SCORES))

    def length(column: int) -> float:
        return statistics.fmean(len(row.cell(column)) for row in table.first)

    longest = sorted(item_columns(table), key=length)[-2:] if table.first else []
    return _read(table, sorted(longest), score_column, "sentences", also=("label", "gold"))


def _read(
    table: Table, items: list[int], given: str | None, kind: str, also: tuple[str, ...] = ()
) -> list[ScoredPair]:
    score = table.required(given) if given else _score(table, items, also) if items[1:] else None
    if len(items) < 2 or score is None:
        raise InputError(
            f"{table.path} has no rows of two {kind} and a score, such as: cat,dog,7.5"
        )
    table.announce(first=items[0], second=items[1], score=score)
    pairs = []
    for line, cells in table.rows():
        first, second = (unicodedata.normalize("NFC", cells[at].strip()) for at in items)
        if not (first and second):
            raise InputError(f"{table.path}, line {line}: a pair needs two {kind}")
        pairs.append(ScoredPair(first, second, read_score(cells[score], table.path, line, score)))
    return pairs


def _cells(table: Table, column: int) -> list[str]:
    return [cell for row in table.first if (cell := row.cell(column))]


def item_columns(table: Table) -> list[int]:
    """The columns that may hold the two items: not numbers, ids or parts of speech."""
    names = [fold_name(name) for name in table.names or [""] * table.width]
    columns = [at for at in range(table.width) if _cells(table, at) and not table.is_numeric(at)]
    for is_item in (
        lambda at: not _ABOUT_ITEM.search(names[at]),
        lambda at: _ITEM.match(names[at]),
        lambda at: not all(map(_PART_OF_SPEECH.fullmatch, _cells(table, at))),
        lambda at: not all(map(_NUMBERED.fullmatch, _cells(table, at))),
    ):
        if len(fewer := list(filter(is_item, columns))) >= 2:
            columns = fewer
    return columns


def _score(table: Table, items: list[int], also: tuple[str, ...]) -> int | None:
    """The column that is named as a score, or else the first number after the items."""
    names = [fold_name(name) for name in table.names or ()]
    numeric = [
        at
        for at in range(table.width)
        if at not in items and any(map(is_number, _cells(table, at)))
    ]
    named = [
        at for at in numeric if names and _SCORE.search(names[at]) and not _SPREAD.search(names[at])
    ]
    exact = [at for name in _EXACT_SCORES for at in named if names[at] == name][:1]
    likeliest = exact or [at for at in named if _SUMMARY.search(names[at])] or named
    likeliest = likeliest or [at for at in numeric if names and names[at] in also][:1]
    if len(likeliest) > 1:
        raise InputError(
            f"{table.path} has several columns that may be the score: "
            f"{listed([(table.names or [])[at] for at in likeliest])}; choose with score_column"
        )
    nearest = [at for at in numeric if at > items[1]] or numeric[::-1]
    return next(iter(likeliest or nearest), None)
