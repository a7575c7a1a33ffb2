"""Tells riemb's own README.md from a user's.

Its last line is a hash of the rest. One that was edited no longer matches it, and is the user's.
"""

import hashlib
from pathlib import Path

CARD = "README.md"
_LARGEST = 1 << 20


def signed(text: str) -> str:
    digest = hashlib.sha256(text.encode()).hexdigest()[:16]
    return f"{text}<!-- riemb keeps this card up to date until you edit it. {digest} -->\n"


def is_own_card(path: Path) -> bool:
    if path.name != CARD or not path.is_file() or path.stat().st_size > _LARGEST:
        return False
    text = path.read_text("utf-8", "replace")
    return text == signed(text.rpartition("<!--")[0])
