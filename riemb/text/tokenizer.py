"""Splits text into words."""

import unicodedata
from dataclasses import dataclass

# Soft hyphen, zero-width joiners, word joiner, stray BOM and variation selectors: they sit
# inside words without being part of their spelling.
_INVISIBLE = {0xAD, 0x200C, 0x200D, 0x2060, 0xFEFF, *range(0xFE00, 0xFE10)}


class _WordCharacters(dict[int, int | None]):
    """A `str.translate` table that blanks all but letters, digits and combining marks.

    The `\\w` of `re` would break Hindi, Arabic and Thai words at their marks.
    """

    def __missing__(self, code: int) -> int | None:
        in_words = unicodedata.category(chr(code))[0] in "LMN"
        self[code] = None if code in _INVISIBLE else code if in_words else ord(" ")
        return self[code]


_WORD_CHARACTERS = _WordCharacters()


@dataclass(frozen=True)
class Tokenizer:
    """`words` takes runs of letters, digits and marks; `whitespace` splits tokenized text.

    Both compose accents (NFC) first.
    """

    kind: str = "words"
    lowercase: bool = True

    def __post_init__(self) -> None:
        if self.kind not in ("words", "whitespace"):
            raise ValueError(f"the tokenizer must be words or whitespace, got {self.kind!r}")

    def __call__(self, text: str) -> list[str]:
        text = self.normalize(text)
        if self.kind == "words":
            text = text.translate(_WORD_CHARACTERS)
        return text.split()

    def normalize(self, text: str) -> str:
        """The text with the case and accents that its tokens would have."""
        return unicodedata.normalize("NFC", text.lower() if self.lowercase else text)
