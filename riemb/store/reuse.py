"""What to do with a folder that holds a run already: keep it, resume it, or refuse."""

import json
import logging
import shlex
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from riemb.config.identity import CONTENTS, DATA, STOPPED, differing_keys
from riemb.errors import InputError, UserError
from riemb.io.own_files import refuse_replacing
from riemb.store.folder import RunFolder
from riemb.store.migration import FORMAT, format_2_reading

logger = logging.getLogger(__name__)


def default_folder(parent: Path, name: str, wanted: Mapping[str, Any]) -> Path:
    """The folder of this name, unless an earlier release keeps the same run under another hash."""
    if (parent / name).exists():
        return parent / name
    for path in sorted(parent.glob(f"{name[:-8]}{'?' * 8}/")):
        with suppress(UserError):
            folder = RunFolder(path)
            finished, unfinished = folder.finished(), folder.unfinished()
            stored = finished or (unfinished and unfinished.identity)
            if stored and not _differences(stored, wanted):
                return path
            if stored and not finished and folder.format_version() < FORMAT:
                keys = _keys_of(folder, stored, wanted)
                logger.info("%s holds an unfinished run; %s may resume it", path, keys)
    return parent / name


def decide(
    folder: RunFolder, wanted: Mapping[str, Any], overwrite: bool
) -> Literal["keep", "resume", "train"]:
    """Raises a ValueError that names the differences, if the folder holds another run."""
    refuse_replacing(folder.edited_results())
    finished, unfinished = folder.finished(), folder.unfinished()
    if finished is not None and not overwrite and not _differences(finished, wanted):
        return "keep"
    if unfinished is not None and not _differences(unfinished.identity, wanted):
        return "resume"
    other = finished if finished is not None else unfinished and unfinished.identity
    if other is not None and not overwrite:
        keys = _keys_of(folder, other, wanted)
        advice = f" To {'keep' if finished else 'resume'} that run, set {keys}." if keys else ""
        raise InputError(
            f"{folder.path} holds another run: {'; '.join(_differences(other, wanted))}.{advice} "
            "Choose another output, or set overwrite=true to replace it"
        )
    return "train"


def _differences(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> list[str]:
    if DATA not in stored:
        return ["it was not made by training, or was changed since"]
    if STOPPED in stored:
        return [f"a callback stopped it after epoch {stored[STOPPED]}"]
    return [
        CONTENTS.get(key) or f"{key} is {there} there and {here} here"
        for key, (there, here) in differing_keys(stored, wanted).items()
    ]


def _keys_of(folder: RunFolder, stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> str:
    """For a run of an earlier release, the keys that give back its settings and its defaults."""
    if DATA not in stored or STOPPED in stored or folder.format_version() == FORMAT:
        return ""
    values = {key: there for key, (there, _) in differing_keys(stored, wanted).items()}
    if DATA in values and folder.format_version() < 4:
        values |= format_2_reading(stored)
    return " ".join(
        f"{key}={shlex.quote(value) if isinstance(value, str) else json.dumps(value)}"
        for key, value in values.items()
        if key not in CONTENTS
    )
