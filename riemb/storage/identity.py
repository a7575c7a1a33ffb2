"""A run's identity, and what to do with a folder that already holds a run."""

import hashlib
import json
import re
from typing import Any, Literal

from riemb.settings import Settings, identity
from riemb.storage.folder import RunFolder

_DATA, _WARM_START = "data.content", "warm_start.content"
_CONTENTS = {_DATA: "the data differs", _WARM_START: "the model of warm_start differs"}


def run_identity(settings: Settings, fingerprint: str, warm_start: str | None) -> dict[str, Any]:
    """The content of the corpus and of any starting model, and the settings that shape a run."""
    return {_DATA: fingerprint, _WARM_START: warm_start, **identity(settings)}


def folder_name(settings: Settings, wanted: dict[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps(wanted, sort_keys=True).encode()).hexdigest()
    return re.sub(r"[^\w.-]+", "_", f"{settings.data.name[:50]}-{settings.model.name}-{digest[:8]}")


def decide(
    folder: RunFolder, wanted: dict[str, Any], overwrite: bool
) -> Literal["keep", "resume", "train"]:
    """Raises a ValueError that names the differences, if the folder holds another run."""
    finished, unfinished = folder.finished(), folder.unfinished()
    if finished is not None and not overwrite and not _differences(finished, wanted):
        return "keep"
    if unfinished is not None and not _differences(unfinished.identity, wanted):
        return "resume"
    other = finished if finished is not None else unfinished and unfinished.identity
    if other and not overwrite:
        raise ValueError(
            f"{folder.path} holds another run: {'; '.join(_differences(other, wanted))}. "
            "Choose another output, or set overwrite=true to replace it"
        )
    return "train"


def _differences(stored: dict[str, Any], wanted: dict[str, Any]) -> list[str]:
    if _DATA not in stored:
        return ["it was not made by training"]
    # A setting that is newer than the stored run had its default there.
    stored = identity(Settings()) | stored
    return [
        _CONTENTS.get(key) or f"{key} is {stored.get(key)} there and {value} here"
        for key, value in wanted.items()
        if stored.get(key) != value
    ]
