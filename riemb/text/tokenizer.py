"""Splits text into words."""

import re
import unicodedata
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any

from riemb.errors import InputError
from riemb.runtime.public import public
from riemb.text.terms import (
    joined_codes,
    with_apostrophes_hidden,
    with_marks_shown,
    with_symbols_hidden,
    without_accents,
)

# Soft hyphen, zero-width joiners, word joiner, stray BOM and variation selectors: they sit
# inside words without being part of their spelling.
_INVISIBLE = {0xAD, 0x200C, 0x200D, 0x2060, 0xFEFF, *range(0xFE00, 0xFE10)}
_BLANK = re.compile(r"[ \t\n]")
_PIECE_CHARACTERS = 1 << 20
_CACHED_STEMS = 100_000

# Latin ligatures, and the full-width and half-width forms of East Asian text. Other compatibility
# characters stay, because ™ would join the word before it, and ² would become a digit.
_VARIANTS = re.compile("[\u0132\u0133\ufb00-\ufb06\uff01-\uff9f]+")
# Thai, Lao, Myanmar, Khmer, kana and Chinese characters, which are written without spaces.
_SOUTH_EAST, _EAST = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff", "\u3005\u3040-\u30ff\u3400-\u9fff"
_UNSPACED = re.compile(f"[{_SOUTH_EAST}{_EAST}]+")
_PHRASE = re.compile(f"[{_SOUTH_EAST}]{{16,}}|[{_EAST}]{{7,}}")
_PHRASE_SHARE = 0.1

BUILT_IN = ("words", "bigrams", "characters", "terms", "whitespace")
Splitter = Callable[[str], Iterable[str]]


def own_name(part: Callable[..., Any]) -> str:
    """The name under which a user's own function or class is recorded."""
    named = part if hasattr(part, "__qualname__") else type(part)
    return f"{getattr(named, '__module__', None) or 'builtins'}.{named.__qualname__}"


def fold_spelling(word: str) -> str:
    """What spellings share that differ only in case, width, ligatures or invisible marks."""
    if word.isascii():
        return word.lower()
    folded = _plain_letters(word).translate(dict.fromkeys(_INVISIBLE)).casefold()
    return unicodedata.normalize("NFC", folded.replace("i\u0307", "i"))


def _plain_letters(text: str) -> str:
    return _VARIANTS.sub(lambda run: unicodedata.normalize("NFKC", run[0]), text)


def lacks_spaces(text: str) -> bool:
    """Whether much of the text is in runs of letters that are too long to be one word."""
    phrases = 0 if text.isascii() else sum(map(len, _PHRASE.findall(text)))
    return phrases > _PHRASE_SHARE * len(text)


def _bigrams(run: re.Match[str]) -> str:
    return f" {' '.join(run[0][at : at + 2] for at in range(max(1, len(run[0]) - 1)))} "


def _singles(run: re.Match[str]) -> str:
    return f" {' '.join(run[0])} "


def _singles_and_bigrams(run: re.Match[str]) -> str:
    grams = (run[0][at // 2 : at // 2 + 1 + at % 2] for at in range(2 * len(run[0]) - 1))
    return f" {' '.join(grams)} "


class _WordCharacters(dict[int, int | None]):
    """A `str.translate` table that blanks all but letters, digits and combining marks.

    The `\\w` of `re` would break Hindi, Arabic and Thai words at their marks.
    """

    def __missing__(self, code: int) -> int | None:
        in_words = unicodedata.category(chr(code))[0] in "LMN"
        self[code] = None if code in _INVISIBLE else code if in_words else ord(" ")
        return self[code]


_WORD_CHARACTERS = _WordCharacters()
_ASCII_WORD_BYTES = bytes(
    code if code > 127 or chr(code).isalnum() else ord(" ") for code in range(256)
)
_BEYOND_ASCII = re.compile(r"[^\0-\x7f][^!-~]*")


def _blank_non_words(text: str) -> str:
    # Translating bytes is many times faster than translating characters.
    encoded = text.encode(errors="surrogatepass").translate(_ASCII_WORD_BYTES)
    text = encoded.decode(errors="surrogatepass")
    if text.isascii():
        return text
    return _BEYOND_ASCII.sub(lambda run: run[0].translate(_WORD_CHARACTERS), text)


@cache
def _stemmer(language: str) -> Any:
    import Stemmer

    if language not in Stemmer.algorithms():
        known = ", ".join(Stemmer.algorithms())
        raise InputError(f"data.stemmer must be one of {known}, got {language!r}")
    return Stemmer.Stemmer(language, _CACHED_STEMS)


@public
@dataclass(frozen=True)
class Tokenizer:
    """`words` takes runs of letters, digits and marks; `whitespace` splits tokenized text.

    `bigrams` is `words`, but cuts scripts without spaces into overlapping pairs of characters,
    and `characters` into single ones too. `terms` is `characters` for search: it keeps C++ and C#,
    drops accents, and adds each accented word as it is, and each code without its punctuation.
    Any other `kind` names a user's own function, which is never stored, and is given as `split`.
    All compose accents (NFC) first. `stemmer` names the language of a Snowball stemmer.
    """

    kind: str = "words"
    lowercase: bool = True
    split: Splitter | None = field(default=None, compare=False)
    stemmer: str | None = None
    casing: str | None = None  # "turkish" keeps the dotted and the dotless i apart
    fold_spellings: bool = True  # ligatures, full-width letters and İ become plain letters

    def __post_init__(self) -> None:
        if self.kind not in BUILT_IN and "." not in self.kind:
            raise InputError(
                f"the tokenizer must be {', '.join(BUILT_IN)} or a function's import path, "
                f"got {self.kind!r}"
            )
        self.stems([])  # refuses an unknown language

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A tokenizer that an earlier release pickled goes on spelling words as it did."""
        vars(self).update({"fold_spellings": False} | state)

    def __call__(self, text: str) -> list[str]:
        if self.kind != "terms":
            return self.stems(self._words(text))
        text = self.normalize(text)
        words = self._cut(text, _singles_and_bigrams)
        if text.isascii():
            return self.stems(words) + joined_codes(text)
        tokens = self.stems(list(map(without_accents, words)))
        accented = [stem for stem in self.stems(words) if stem != without_accents(stem)]
        return tokens + accented + joined_codes(text)

    def in_sequence(self, text: str) -> list[str]:
        """For a phrase: the tokens that follow one another, without those that overlap them."""
        if self.kind != "terms":
            return self(text)
        return self.stems(list(map(without_accents, self._cut(self.normalize(text), _singles))))

    def whole_words(self, text: str) -> list[str]:
        """For a reader: with their endings, accents and apostrophes."""
        if self.kind not in BUILT_IN or self.kind == "whitespace":
            return self._words(text)
        return self._cut(with_apostrophes_hidden(self.normalize(text)), _bigrams)

    def _cut(self, text: str, unspaced: Callable[[re.Match[str]], str]) -> list[str]:
        text = _blank_non_words(with_symbols_hidden(text))
        return (text if text.isascii() else with_marks_shown(_UNSPACED.sub(unspaced, text))).split()

    def stems(self, tokens: list[str]) -> list[str]:
        if self.stemmer is None:
            return tokens
        found = _stemmer(self.stemmer).stemWords(tokens)
        return found if all(found) else [a or b for a, b in zip(found, tokens, strict=True)]

    def tokens_of(self, text: str | Sequence[str], vocabulary: Container[str]) -> list[str]:
        """A string's tokens. Of a list's, only those that the vocabulary lacks are stemmed."""
        if isinstance(text, str):
            return self(text)
        if self.stemmer is None:
            return list(text)
        pairs = zip(text, self.stems(list(text)), strict=True)
        return [token if token in vocabulary else stem for token, stem in pairs]

    def _words(self, text: str) -> list[str]:
        text = self.normalize(text)
        if self.kind == "words":
            return _blank_non_words(text).split()
        if self.kind == "bigrams":
            return _UNSPACED.sub(_bigrams, _blank_non_words(text)).split()
        if self.kind == "characters":
            return _UNSPACED.sub(_singles_and_bigrams, _blank_non_words(text)).split()
        if self.kind == "whitespace":
            return text.split()
        if self.split is None:
            raise InputError(
                f"this model's text was split by {self.kind}; give that function again, as "
                "riemb.load(path, tokenizer=...) or tokenizer=MODULE.FUNCTION"
            )
        found = self.split(text)
        tokens = list(found) if isinstance(found, Iterable) and not isinstance(found, str) else [0]
        if not all(isinstance(token, str) for token in tokens):
            raise InputError(f"the tokenizer {self.kind} must give strings, not {found!r:.80}")
        return [str(token).strip() for token in tokens if str(token).strip()]

    def pieces(self, text: str) -> Iterator[str]:
        """Parts that give the same tokens, so that a huge line's are never all in memory."""
        start = 0
        while self.kind in BUILT_IN and (blank := _BLANK.search(text, start + _PIECE_CHARACTERS)):
            yield text[start : blank.start()]
            start = blank.start()
        yield text[start:]

    def normalize(self, text: str) -> str:
        """The text with the case and accents that its tokens would have."""
        folds = self.fold_spellings and not text.isascii()
        text = _plain_letters(text) if folds else text
        if self.lowercase and self.casing:
            text = unicodedata.normalize("NFC", text).replace("İ", "i").replace("I", "ı")
        text = text.lower() if self.lowercase else text
        # Python lower-cases İ to an i and a second dot.
        return unicodedata.normalize("NFC", text.replace("i\u0307", "i") if folds else text)

    def describe(self) -> dict[str, Any]:
        """What is stored with a model."""
        return {key.name: getattr(self, key.name) for key in fields(self) if key.name != "split"}
