"""The runs in a sweep's folder, and which of them a cell is."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from riemb.config.identity import differing_keys
from riemb.errors import UserError
from riemb.store.contents import MANIFEST
from riemb.store.folder import RunFolder
from riemb.store.run_files import read_manifest
from riemb.sweeps.cells import cell_name


class Grid(NamedTuple):
    folder: Path
    values: dict[str, str]  # the cell's, of the keys that this command sweeps


def finished_runs(folder: Path) -> list[Path]:
    found = (manifest.parent for manifest in folder.rglob(MANIFEST))
    return sorted(run for run in found if not run.name.startswith(".riemb"))


def cell_folder(
    grid: Grid, identity: Mapping[str, Any], settings: Mapping[str, Any], overwrite: bool
) -> Path:
    """The folder that holds this cell already, under any name, or else a name that is free.

    A new cell is named after the swept keys. If another run has that name, the keys in which the
    two differ are added.
    """
    named, runs = grid.folder / cell_name(grid.values), dict(_runs(grid.folder))
    for folder in sorted(runs, key=lambda folder: folder != named):
        there, stored = runs[folder]
        # A sweep may be over what shapes no run, such as the engine. Its cells are still apart.
        agrees = stored is None or all(_at(stored, k) == _at(settings, k) for k in grid.values)
        if not differing_keys(there, identity) and (agrees or folder == named):
            return folder
    values = dict(grid.values)
    rival = runs.get(named) or (None if values else next(iter(runs.values()), None))
    while rival is not None and not (overwrite and named in runs):
        keys = [key for key in differing_keys(rival[0], identity) if not key.endswith(".content")]
        # Margins follow from other keys, and need no mention beside them.
        keys = [key for key in keys if "margin" not in key] or keys
        added = {key: str(_at(settings, key)) for key in keys if key not in values}
        if not added and rival[1] and _at(rival[1], "data") != _at(settings, "data"):
            added = {} if "data" in values else {"data": str(_at(settings, "data"))}
        if not added:
            break  # the same keys on changed data, which the folder's own check refuses
        values = dict(sorted((values | added).items()))
        named = grid.folder / cell_name(values)
        rival = runs.get(named)
    return named


def _runs(sweep: Path) -> Iterator[tuple[Path, tuple[dict[str, Any], dict[str, Any] | None]]]:
    """The identity of each run, and its settings if it is finished."""
    for folder in [sweep, *sorted(sweep.glob("[!.]*/"))]:
        # A damaged run is no reason to stop another cell.
        with suppress(UserError, KeyError):
            if (folder / MANIFEST).exists():
                manifest = read_manifest(folder)
                yield folder, (manifest["identity"] or {}, manifest["settings"])
            elif unfinished := RunFolder(folder).unfinished():
                yield folder, (unfinished.identity, None)


def _at(settings: Any, key: str) -> Any:
    """A dotted key's value. That of a group is the name of its choice."""
    for part in key.lstrip("+").split("."):
        settings = settings.get(part) if isinstance(settings, Mapping) else None
    return settings.get("name") if isinstance(settings, Mapping) else settings
