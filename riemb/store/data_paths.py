"""Where a run's texts lie on this machine.

A run stores only the path that its user typed, and a hash of the texts. The absolute path is kept
in the cache, so that sharing a model does not share it.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from riemb.config.settings import InputSettings, StoredInput, convert
from riemb.io.safe_files import written_aside
from riemb.text.cache import cache_folder

# For this process, in case the cache cannot be written.
_REMEMBERED: dict[Path, bytes] = {}


def stored_input(data: InputSettings, texts_hash: str) -> StoredInput:
    """The record of texts that were just read. The cache remembers where their path leads."""
    stored = convert(data, StoredInput)
    stored.texts_hash = texts_hash
    if data.path is not None:
        remember_path(stored, Path(data.path))
    return stored


def remember_path(data: StoredInput, path: Path) -> None:
    record, where = _record(data), os.fsencode(path.expanduser().resolve())
    _REMEMBERED[record] = where
    with suppress(OSError), written_aside(record) as draft:
        draft.write_bytes(where)


def recall_path(data: StoredInput) -> str | None:
    """Where the texts were last seen, if that place is still there; else the path as typed."""
    record = _record(data)
    with suppress(OSError):
        if Path(where := os.fsdecode(_REMEMBERED.get(record) or record.read_bytes())).exists():
            return where
    return data.path


def _record(data: StoredInput) -> Path:
    key = repr([data.name, data.path, data.texts_hash])
    return cache_folder() / "paths" / hashlib.sha256(key.encode()).hexdigest()[:32]
