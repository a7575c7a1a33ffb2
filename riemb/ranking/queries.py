"""A query's operators: -word and NOT word exclude documents, and "a phrase" must occur in them."""

import logging
import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from riemb.errors import InputError
from riemb.ranking.collection import Passages
from riemb.ranking.scores import Ranked

logger = logging.getLogger(__name__)

Text = str | Sequence[str]
Tokens = Sequence[str]

# Memory grows with a query's words times its candidates.
MOST_WORDS = 10_000

_PHRASE = r"""["“„](?P<phrase>[^"“”„]+)["”“](?!\w)"""
# A hyphen is an operator only at the start of a word, and before a letter.
_OPERATOR = re.compile(
    rf"(?<![^\s(])(?:(?P<minus>-)|(?P<not>(?:AND\s+)?NOT\s+))?"
    rf"(?:{_PHRASE}|(?P<word>(?(minus)[^\W\d_]|(?(not)\w|(?!)))\S*))"
)


class Query(NamedTuple):
    text: Text  # what is scored
    phrases: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()


def parse_query(text: Text, operators: bool) -> Query:
    if not (operators and isinstance(text, str)):
        return Query(text)
    phrases, excluded = [], []
    # In a question, or among capitals, NOT is only a word.
    is_not_a_word = text.rstrip().endswith("?") or text.isupper()

    def take(found: re.Match[str]) -> str:
        if found["minus"] or (found["not"] and not is_not_a_word):
            excluded.append(found["phrase"] or found["word"])
            return ""
        if found["phrase"]:
            phrases.append(found["phrase"])
        return found[0]

    rest = _OPERATOR.sub(take, text)
    if excluded and not rest.strip():
        raise InputError(
            f"the query {text!r:.80} only excludes words; add some to look for, or set "
            "operators=false"
        )
    return Query(rest, tuple(phrases), tuple(excluded))


def check_length(words: int) -> None:
    if words > MOST_WORDS:
        raise InputError(
            f"a query may have at most {MOST_WORDS:,} different words, or as many tokens over a "
            f"pretrained encoder; this one has {words:,}"
        )


def rank_with_operators(
    passages: Passages,
    query: Query,
    k: int,
    allowed: np.ndarray | None,
    rank: Callable[[int, np.ndarray | None], Ranked],
    tokenize: Callable[[str], Tokens],
    text_of: Callable[[int], str | None],
) -> Ranked:
    """`rank` gives so many hits among the allowed slots, and `text_of` a row's text, if it is kept.

    Without its text, a document counts as having a phrase if it has all the phrase's words.
    """
    phrases, excluded = (list(filter(None, map(tokenize, part))) for part in query[1:])
    if not (phrases or excluded):
        return rank(k, allowed)
    allowed = passages.owners >= 0 if allowed is None else allowed.copy()
    for words in (words for words in excluded if len(words) == 1):
        allowed &= ~_holders(passages, words)[1]
    if phrases:
        slots, documents = zip(*(_holders(passages, words) for words in phrases), strict=True)
        allowed &= np.all(documents, 0)
        # A hit shows a passage that has a phrase's words, if its document has one.
        showing = np.any(slots, 0)
        allowed &= showing | ~np.isin(passages.owners, passages.owners[showing])
    suspects = [(words, _holders(passages, words)[1]) for words in excluded if len(words) > 1]

    @cache
    def fits(row: int) -> bool:
        unwanted = [words for words, mask in suspects if mask[passages.owners == row].any()]
        if (text := text_of(row) if phrases or unwanted else None) is None:
            return not unwanted
        whole = _joined(tokenize(text))
        has_phrases = all(_joined(words) in whole for words in phrases)
        return has_phrases and not any(_joined(words) in whole for words in unwanted)

    depth = k
    while True:  # reading every document that has the words would take long
        ranked = rank(depth, allowed)
        rows = ranked.documents().rows[:depth].tolist()
        kept = list(filter(fits, rows))
        if len(kept) >= k or len(rows) < depth:
            is_kept = np.isin(ranked.rows, kept)
            return Ranked(*(part[is_kept] for part in ranked))
        depth *= 4


def _holders(passages: Passages, words: Tokens) -> tuple[np.ndarray, np.ndarray]:
    """Two masks of the slots: whose passage has all the words, and whose document has."""
    in_passage, in_document = np.ones((2, len(passages.owners)), bool)
    for term in passages.terms(words):
        has_term = np.zeros(len(passages.owners), bool)
        if term.passages:
            has_term[passages.entries(term)["slot"]] = True
        in_passage &= has_term
        in_document &= np.isin(passages.owners, passages.owners[has_term])
    return in_passage, in_document


def _joined(tokens: Tokens) -> str:
    return "\0" + "\0".join(tokens) + "\0"
