"""Chooses a Snowball stemmer by the language of some texts."""

from collections import Counter
from collections.abc import Iterable

_STEMMERS = {
    **{"ar": "arabic", "ca": "catalan", "da": "danish", "de": "german", "el": "greek"},
    **{"en": "english", "es": "spanish", "eu": "basque", "fi": "finnish", "fr": "french"},
    **{"ga": "irish", "hi": "hindi", "hu": "hungarian", "hy": "armenian", "id": "indonesian"},
    **{"it": "italian", "lt": "lithuanian", "nb": "norwegian", "ne": "nepali", "nl": "dutch"},
    **{"no": "norwegian", "pt": "portuguese", "ro": "romanian", "ru": "russian", "sr": "serbian"},
    **{"sv": "swedish", "ta": "tamil", "tr": "turkish"},
}
# A few words often pass for another language, so short texts are judged together.
_CHARACTERS_TOGETHER = 300


def stemmer_for(texts: Iterable[str]) -> str | None:
    """That of the language of at least half of the texts, if it has one and they are enough."""
    import py3langid

    votes: Counter[str | None] = Counter()
    part = ""
    for text in texts:
        part += f" {text[:_CHARACTERS_TOGETHER]}"
        if len(part) >= _CHARACTERS_TOGETHER:
            votes[_STEMMERS.get(py3langid.classify(part.lower())[0])] += 1
            part = ""
    if not votes:
        return None
    ((stemmer, count),) = votes.most_common(1)
    return stemmer if 2 * count >= votes.total() else None
