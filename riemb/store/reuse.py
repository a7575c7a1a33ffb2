"""What to do with a folder that holds a run already: keep it, resume it, or refuse."""

import json
import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from riemb.config.identity import CONTENTS, DATA, STOPPED, differing_keys
from riemb.config.settings import Settings
from riemb.errors import InputError, UserError
from riemb.io.own_files import refuse_replacing
from riemb.store.folder import RunFolder
from riemb.store.migration import FORMAT, read_as_begun


def as_begun(settings: Settings) -> Settings:
    """If the output holds a run of format 3 or earlier, the data is read as it was then."""
    if not settings.output or settings.overwrite:
        return settings
    folder = RunFolder(Path(settings.output).expanduser())
    with suppress(UserError, OSError):  # claiming the folder says what is wrong with it
        unfinished = folder.unfinished()
        identity = unfinished.identity if unfinished else folder.finished()
        if identity and folder.format_version() < 4:
            return replace(settings, data=read_as_begun(settings.data, identity))
    return settings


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
    return " ".join(
        f"{key}={shlex.quote(value) if isinstance(value, str) else json.dumps(value)}"
        for key, value in values.items()
        if key not in CONTENTS
    )
