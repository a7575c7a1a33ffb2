"""Reads word benchmarks: scored pairs, analogy questions, categories, and pairs in context."""

import csv
import re
import unicodedata
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from riemb.errors import InputError
from riemb.io.lines import read_lines
from riemb.io.numbers import is_number, read_score

_SCORE_NAMES = ("score", "similarity", "sim", "rating")
_WORD_NAMES = ("word", "words", "term", "concept", "noun", "verb", "item")
_CATEGORY_NAMES = ("category", "class", "label", "group")
_MARKED = re.compile(r"<b>.*?</b>")


class Row(NamedTuple):
    line: int
    cells: list[str]


class ScoredPair(NamedTuple):
    first: str
    second: str
    score: float
    contexts: tuple[str, str] = ("", "")  # each holds its word between <b> and </b>


def read_pairs(path: Path) -> list[ScoredPair]:
    """Two adjacent columns of words, and a score: the column so named, or the nearest number."""
    rows = _read_rows(path, 3)
    layouts = [_pair_layout(row.cells) for row in rows]
    # A word such as "2" or a missing score upsets one row's layout, but not most rows'.
    votes = Counter(layout for layout in layouts if layout is not None)
    if not votes:
        raise InputError(f"{path} has no row of two words and a score, such as: cat,dog,7.5")
    word, score = votes.most_common(1)[0][0]
    if rows[0].cells[score] and not any(map(is_number, rows[0].cells[min(word, score) :])):
        names = [name.casefold() for name in rows.pop(0).cells]
        score = next((names.index(name) for name in _SCORE_NAMES if name in names), score)
    for row in rows:
        if not all(row.cells[word : word + 2]):
            raise InputError(f"{path}, line {row.line}: a pair needs two words")
    return [
        ScoredPair(row.cells[word], row.cells[word + 1], _score(path, row, score)) for row in rows
    ]


def read_pairs_in_context(path: Path) -> list[ScoredPair]:
    """The SCWS layout: id, word, tag, word, tag, context, context, score."""
    rows = _read_rows(path, 8, delimiters="\t,;")
    if not is_number(rows[0].cells[7]) and not _MARKED.search(rows[0].cells[5]):
        rows.pop(0)
    for row in rows:
        if not all(map(_MARKED.search, row.cells[5:7])):
            raise InputError(f"{path}, line {row.line}: columns 6 and 7 must mark a <b> word </b>")
    return [
        ScoredPair(row.cells[1], row.cells[3], _score(path, row, 7), (row.cells[5], row.cells[6]))
        for row in rows
    ]


def read_categories(path: Path) -> list[tuple[str, str]]:
    """Words with their categories: the columns so named, or the first two."""
    rows = _read_rows(path, 2)
    names = [name.casefold() for name in rows[0].cells]
    word, category = (
        next((names.index(name) for name in known if name in names), None)
        for known in (_WORD_NAMES, _CATEGORY_NAMES)
    )
    if word is not None and category is not None:
        rows.pop(0)
    elif len(names) > 2:
        raise InputError(f"{path} has {len(names)} columns; head two of them word and category")
    else:
        word, category = 0, 1
    for row in rows:
        if not row.cells[category]:
            raise InputError(f"{path}, line {row.line}: {row.cells[word]!r} has no category")
    return [(row.cells[word], row.cells[category]) for row in rows]


def read_analogies(path: Path) -> dict[str, list[list[str]]]:
    """Questions of four words, under the `: section` lines that precede them."""
    sections: dict[str, list[list[str]]] = {}
    section = "questions"
    for number, line in enumerate(read_lines(path), 1):
        words = [word.strip('"') for word in re.split(r"[\s,;]+", line) if word]
        if not words or words[0].startswith("#"):
            continue
        if words[0].startswith(":"):
            section = " ".join(words).lstrip(": ") or section
        elif len(words) == 4:
            sections.setdefault(section, []).append(words)
        else:
            raise InputError(f"{path}, line {number}: expected four words, or ': section name'")
    if not sections:
        raise InputError(f"{path} holds no questions")
    return sections


def _read_rows(path: Path, least: int, delimiters: str = "\t;,| ") -> list[Row]:
    """The rows of a table with at least `least` columns, without its title or comments."""
    lines = [
        (number, unicodedata.normalize("NFC", line.rstrip("\n")))
        for number, line in enumerate(read_lines(path), 1)
        if line.strip(f"{delimiters}\n ") and not line.startswith("# ")
    ]
    for delimiter in delimiters:
        if 2 * sum(line.count(delimiter) >= least - 1 for _, line in lines) <= len(lines):
            continue
        rows = [Row(number, _split(line, delimiter)) for number, line in lines]
        while rows and sum(map(bool, rows[0].cells)) < least:
            rows.pop(0)
        width = Counter(len(row.cells) for row in rows).most_common(1)[0][0] if rows else 0
        for row in rows:
            if len(row.cells) < max(least, width) or any(row.cells[width:]):
                raise InputError(
                    f"{path}, line {row.line}: {len(row.cells)} cells where other rows have {width}"
                )
        if rows:
            return rows
    raise InputError(f"{path} holds no rows of {least} or more columns")


def _split(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        return line.split()
    if delimiter == "\t":
        # Unquoted, in the published files, and their contexts hold stray quotation marks.
        return [re.sub(r'^"(.*)"$', r"\1", cell.strip()) for cell in line.split("\t")]
    return [
        cell.strip()
        for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    ]


def _pair_layout(cells: list[str]) -> tuple[int, int] | None:
    """The columns of the first word and of the score."""
    kinds = "".join("n" if is_number(cell) else "w" if cell else " " for cell in cells)
    if found := re.search(r"ww[w ]*n", kinds):
        return found.start(), found.end() - 1
    return (found.start() + 1, found.start()) if (found := re.search("nww", kinds)) else None


def _score(path: Path, row: Row, column: int) -> float:
    return read_score(row.cells[column], path, row.line, column)
