"""Splits a long text into passages, at paragraphs or else at sentences."""

import re
from bisect import bisect_left
from collections.abc import Container, Iterator, Sequence
from itertools import accumulate

from riemb.text import Tokenizer

# In characters. A text of up to twice this size stays whole.
PASSAGE_SIZE = 1000
# Where a passage may end, the best first: a paragraph, a sentence, a line, a word.
_BREAKS = [r"\n[^\S\n]*\n", r"[.!?…][\"'”’)\]]*\s|[。！？؟।]", r"\n", r"\s"]
_PATTERNS = list(map(re.compile, _BREAKS))


def split_passages(text: str, size: int = PASSAGE_SIZE) -> list[tuple[int, int]]:
    """The start and end of each passage. They leave out only blanks, and there is at least one."""
    start, end = _trimmed(text, 0, len(text))
    spans, longest = [], 2 * size
    while end - start > longest:
        cut = _best_break(text, start, size)
        spans.append(_trimmed(text, start, cut))
        start, longest = _trimmed(text, cut, end)[0], 3 * size // 2
    return [*spans, (start, end)]


def _best_break(text: str, start: int, size: int) -> int:
    for pattern in _PATTERNS:
        found = pattern.finditer(text, start + size // 2, start + 4 * size // 3)
        if places := [match.end() for match in found]:
            return min(places, key=lambda place: abs(place - start - size))
    return start + size


def _trimmed(text: str, start: int, end: int) -> tuple[int, int]:
    while start < end and text[start].isspace():
        start += 1
    while end > start and text[end - 1].isspace():
        end -= 1
    return start, end


def tokenized_passages(
    text: str | Sequence[str], tokenizer: Tokenizer, known: Container[str]
) -> Iterator[tuple[int, int, list[str]]]:
    """Each passage's start, end and tokens. A list of tokens counts as joined by blanks."""
    if isinstance(text, str):
        yield from ((a, b, tokenizer(text[a:b])) for a, b in split_passages(text))
        return
    starts = list(accumulate((len(token) + 1 for token in text), initial=0))[:-1]
    for a, b in split_passages(" ".join(text)):
        yield (
            a,
            b,
            tokenizer.tokens_of(text[bisect_left(starts, a) : bisect_left(starts, b)], known),
        )
