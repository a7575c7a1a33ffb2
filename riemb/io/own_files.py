"""Tells the files that riemb wrote from those that a user has written or edited since.

A model card's last line is a hash of the rest. Other outputs have their hashes stored.
"""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from riemb.errors import ExistingFileError

CARD = "README.md"
_LARGEST_CARD = 1 << 20


def signed(text: str) -> str:
    digest = hashlib.sha256(text.encode()).hexdigest()[:16]
    return f"{text}<!-- riemb keeps this card up to date until you edit it. {digest} -->\n"


def is_own_card(path: Path) -> bool:
    if path.name != CARD or not path.is_file() or path.stat().st_size > _LARGEST_CARD:
        return False
    text = path.read_text("utf-8", "replace")
    return text == signed(text.rpartition("<!--")[0])


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def edited_files(folder: Path, checksums: Mapping[str, str]) -> list[Path]:
    """The files that no longer have the checksums with which they were written."""
    paths = (folder / name for name in checksums)
    return [path for path in paths if path.is_file() and checksum(path) != checksums[path.name]]


def refuse_replacing(edited: list[Path]) -> None:
    if edited:
        raise ExistingFileError(
            f"{edited[0]} was edited after riemb wrote it, and would be lost; move or delete it, "
            "or choose another output"
        )
