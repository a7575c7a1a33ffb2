"""Where a run's texts lie on this machine.

A run stores only the path that its user typed, and a hash of the texts. The absolute path is kept
in the cache, so that sharing a model does not share it.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from riemb.io.safe_files import written_aside
from riemb.text.cache import cache_folder

# For this process, in case the cache cannot be written.
_REMEMBERED: dict[Path, bytes] = {}


def remember_path(data: dict[str, Any], path: Path) -> None:
    """`data` is the run's stored `data` settings."""
    record, where = _record(data), os.fsencode(path.expanduser().resolve())
    _REMEMBERED[record] = where
    with suppress(OSError), written_aside(record) as draft:
        draft.write_bytes(where)


def recall_path(data: dict[str, Any]) -> str | None:
    """Where the texts were last seen, if that place is still there; else the path as typed."""
    record = _record(data)
    with suppress(OSError):
        if Path(where := os.fsdecode(_REMEMBERED.get(record) or record.read_bytes())).exists():
            return where
    return data.get("path")


def _record(data: dict[str, Any]) -> Path:
    key = repr([data.get(name) for name in ("name", "path", "texts_hash")])
    return cache_folder() / "paths" / hashlib.sha256(key.encode()).hexdigest()[:32]
