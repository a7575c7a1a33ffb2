"""Reads word benchmarks other than plain pairs: analogies, categories, and pairs in context."""

import re
import unicodedata
from bisect import bisect
from pathlib import Path

from riemb.datasets.pairs import ScoredPair, item_columns, read_word_pairs
from riemb.errors import InputError
from riemb.io.lines import read_lines
from riemb.io.numbers import read_score
from riemb.io.tables import Dialect, Expected, open_table

_WORD_NAMES = ("word", "words", "term", "concept", "noun", "verb", "item")
_CATEGORY_NAMES = ("category", "class", "label", "group")
_TRUTHS = dict.fromkeys(("true", "yes", "1", "1.0"), 1.0)
_TRUTHS |= dict.fromkeys(("false", "no", "0", "0.0"), 0.0)
_BROAD = re.compile(r"2$|hyper|broad", re.IGNORECASE)
_MARKED = re.compile(r"<b>.*?</b>")


def read_pairs_in_context(path: Path) -> list[ScoredPair]:
    """The SCWS layout: id, word, tag, word, tag, context, context, score."""
    table, pairs = open_table(path, Expected("\t,;", 8, notes=("# ",))), []
    table.announce(first=1, second=3, score=7)
    for line, cells in table.rows():
        if not all(map(_MARKED.search, cells[5:7])):
            raise InputError(f"{path}, line {line}: columns 6 and 7 must mark a <b> word </b>")
        score = read_score(cells[7], path, line, 7)
        pairs.append(ScoredPair(cells[1].strip(), cells[3].strip(), score, (cells[5], cells[6])))
    return pairs


def read_entailment(path: Path, score_column: str | None) -> dict[str, list[ScoredPair]]:
    """Pairs by fold, narrow word first, with a score or with a `label` that is true or false."""
    lines = enumerate(map(str.split, read_lines(path, has_key=False)), 1)
    if (head := next(lines, (1, []))[1])[-1:] == ["SCORES.."] and "AVG_SCORE" in head:
        # HyperLex's lines end in each rater's score, however many there were.
        at = head.index("AVG_SCORE")
        rows = (
            (cells, read_score("".join(cells[at : at + 1]), path, n, at))
            for n, cells in lines
            if cells
        )
        return {"": [ScoredPair(cells[0], cells[1], score) for cells, score in rows]}
    table = open_table(path, Expected("\t;,| ", 3, known=("label", "score"), notes=("# ",)))
    label, fold = table.column("label"), table.column("fold")
    if label is None and all(row.cell(2).casefold() in _TRUTHS for row in table.first):
        label = 2
    items = [at for at in item_columns(table) if at not in (label, fold)][:2]
    if len(items) < 2:
        raise InputError(f"{path} has no rows of two words and a label, such as: cat,animal,true")
    is_reversed = bool(table.names and _BROAD.search(table.names[items[0]].strip()))
    if label is None or score_column:
        pairs = read_word_pairs(path, score_column)
        return {"": [ScoredPair(p.second, p.first, p.score) if is_reversed else p for p in pairs]}
    first, second = items[::-1] if is_reversed else items
    table.announce(first=first, second=second, label=label)
    folds: dict[str, list[ScoredPair]] = {}
    for line, cells in table.rows():
        if (truth := _TRUTHS.get(cells[label].strip().casefold())) is None:
            raise InputError(
                f"{path}, line {line}: the label {cells[label]!r} is not true or false"
            )
        a, b = (unicodedata.normalize("NFC", cells[at].strip()) for at in (first, second))
        name = "" if fold is None else cells[fold].strip().casefold()
        folds.setdefault(name, []).append(ScoredPair(a, b, truth))
    return folds


def read_sense_uses(path: Path) -> dict[str, list[tuple[str, str]]]:
    """For each word, its uses: the true sense, and a text that may mark it with <b> and </b>."""
    names = ("word", "sense", "context")
    table = open_table(path, Expected("\t;,|", 3, known=names), Dialect(header=True))
    word, sense, context = map(table.required, names)
    table.announce(word=word, sense=sense, context=context)
    uses: dict[str, list[tuple[str, str]]] = {}
    for line, cells in table.rows():
        name, truth = (unicodedata.normalize("NFC", cells[at].strip()) for at in (word, sense))
        if not (name and truth):
            raise InputError(f"{path}, line {line}: a use needs its word and its sense")
        uses.setdefault(name, []).append((truth, cells[context]))
    return uses


def read_categories(path: Path) -> list[tuple[str, str]]:
    """Words with their categories: the columns so named, or the only two."""
    expected = Expected("\t;,| ", 2, known=(*_WORD_NAMES, *_CATEGORY_NAMES), notes=("# ",))
    table = open_table(path, expected, Dialect(header=True))
    word, category = (
        next((at for at in map(table.column, names) if at is not None), None)
        for names in (_WORD_NAMES, _CATEGORY_NAMES)
    )
    if word is None or category is None:
        if table.width > 2:
            raise InputError(
                f"{path} has {table.width} columns; name two of them word and category in a header"
            )
        table, word, category = open_table(path, expected, Dialect(header=False)), 0, 1
    table.announce(word=word, category=category)
    entries = []
    for line, cells in table.rows():
        if not cells[category].strip():
            raise InputError(f"{path}, line {line}: {cells[word]!r} has no category")
        first, second = (unicodedata.normalize("NFC", cells[at].strip()) for at in (word, category))
        entries.append((first, second))
    return entries


def read_analogies(path: Path) -> dict[str, list[list[str]]]:
    """Questions of four words, under the `: section` lines that precede them."""
    table = open_table(
        path, Expected("\t,; ", 4, known=("word1", "word 1", "w1"), notes=(":", "#"))
    )
    table.announce(a=0, b=1, c=2, answer=3)
    heads = {
        number: name
        for number, line in enumerate(read_lines(path, has_key=False), 1)
        if line.lstrip('" ').startswith(":") and (name := " ".join(re.findall(r'[^\s,;":]+', line)))
    }
    starts, names = list(heads), ["questions", *heads.values()]
    sections: dict[str, list[list[str]]] = {}
    for line, cells in table.rows():
        if len(words := [cell.strip() for cell in cells if cell.strip()]) != 4:
            raise InputError(f"{path}, line {line}: expected four words, or ': section name'")
        sections.setdefault(names[bisect(starts, line)], []).append(words)
    return sections
