"""What the `terms` tokenizer adds to words, so that a search finds them however they are typed."""

import re
import unicodedata
from functools import lru_cache

# Two letters that no text is likely to hold stand for marks that belong to a word.
_PLUS, _SHARP, _APOSTROPHE = "\ua7fb", "\ua7fc", "\ua7fd"
_BACK = str.maketrans({_PLUS: "+", _SHARP: "#", _APOSTROPHE: "'"})
_SYMBOLS = re.compile(r"(?<=[^\W\d_])\+\+(?!\+)|(?<=\b[^\W\d_])#(?!\w)")
_INNER_APOSTROPHE = re.compile(r"(?<=[^\W\d_])['’](?=[^\W\d_])")
_JOINED = re.compile(r"(?<![a-zA-Z0-9])[a-zA-Z0-9]++(?:[-_./][a-zA-Z0-9]++)+")
_CODE_LENGTHS, _LEAST_CODE, _LEAST_NUMBER = range(3, 25), 5, 6
_ACCENTS = re.compile("(?<=[a-zA-Z\u0370-\u03ff\u0435])[\u0300-\u036f]+")
_STROKES = str.maketrans({"ß": "ss", "ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "ı": "i"})


def with_symbols_hidden(text: str) -> str:
    """The marks of C++ and C# become letters, which `with_marks_shown` turns back."""
    if "++" not in text and "#" not in text:
        return text
    return _SYMBOLS.sub(lambda found: _SHARP if found[0] == "#" else f"{2 * _PLUS} ", text)


def with_apostrophes_hidden(text: str) -> str:
    return _INNER_APOSTROPHE.sub(_APOSTROPHE, text)


def with_marks_shown(text: str) -> str:
    has_marks = _PLUS in text or _SHARP in text or _APOSTROPHE in text
    return text.translate(_BACK) if has_marks else text


def joined_codes(text: str) -> list[str]:
    """Each code such as EZ-XS88 without its punctuation. A decimal number is no code."""
    codes = []
    for written in _JOINED.findall(text):
        code = "".join(filter(str.isalnum, written))
        is_number = code.isdecimal() and ("." in written or len(code) < _LEAST_NUMBER)
        if len(code) in _CODE_LENGTHS and not code.isalpha() and not is_number:
            codes.append(code)
    return codes


def is_code(token: str) -> bool:
    """Such as ezxs88 or 25334, but not a year."""
    return len(token) >= _LEAST_CODE and token.isascii() and any(map(str.isdigit, token))


@lru_cache(maxsize=1 << 16)
def without_accents(word: str) -> str:
    """In Latin and Greek letters, and on ё. The marks of other scripts are part of the spelling."""
    bare = _ACCENTS.sub("", unicodedata.normalize("NFD", word))
    return unicodedata.normalize("NFC", bare).translate(_STROKES)
