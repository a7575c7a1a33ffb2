"""Collects the settings and scores of runs, from their folders or from an earlier report's file."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from riemb.config.settings import from_stored, walk
from riemb.errors import InputError, MissingFileError
from riemb.io.lines import read_lines
from riemb.io.safe_files import blaming, read_file
from riemb.store.contents import LOG, MANIFEST, PREDICTIONS, TENSORS
from riemb.store.run_files import read_log, read_manifest, read_metrics, read_predictions
from riemb.store.tensor_files import count_parameters
from riemb.sweeps import cells
from riemb.sweeps.grids import finished_runs
from riemb.sweeps.resampling import resampled_scores

_GROUPS = ("data", "model", "manifold", "optimizer")
# These are no part of a run's identity, and may still move its scores or its time.
_OPTIONS = (
    "engine",
    "device",
    "train.threads",
    "task.validation",
    "task.repeats",
    "task.penalty",
    "task.kernel",
    "task.gamma",
    "task.method",
    "task.encoder",
    "task.rank",
    "task.split",
)


@dataclass
class RunSummary:
    """One run, or one cell of a sweep that has none."""

    swept: list[str]
    settings: dict[str, Any]  # by dotted key
    metrics: dict[str, dict[str, float]] = field(default_factory=dict)
    status: str = cells.DONE
    log: list[dict[str, Any]] = field(default_factory=list)
    launch: str = ""  # the runs of one command share it
    select: str | None = None
    options: dict[str, Any] = field(default_factory=dict)
    parameters: int | None = None
    seconds: float | None = None
    sphere_scores: dict[str, dict[str, float]] = field(default_factory=dict)
    resampled: dict[str, dict[str, list[float]]] = field(default_factory=dict)

    def to_json(self) -> str:
        kept = {name: value for name, value in vars(self).items() if value and name != "log"}
        return json.dumps({"swept": [], "settings": {}} | kept, ensure_ascii=False)


def collect(paths: list[Path]) -> list[RunSummary]:
    """With several folders or files, each record has the name of its own as `source`."""
    sources = [source for path in paths for source in _sources(path)]
    names = [source.resolve().name.removesuffix(".jsonl") for source in sources]
    records = []
    for source, name in zip(sources, names, strict=True):
        for record in _read_file(source) if source.is_file() else _read_folder(source):
            if len(sources) > 1:
                record.settings["source"] = name if names.count(name) == 1 else str(source)
            records.append(record)
    if not any(record.status == cells.DONE for record in records):
        raise InputError(f"there is no finished run in {', '.join(map(str, paths))}")
    return records


def _sources(path: Path) -> list[Path]:
    if not path.exists():
        raise MissingFileError(f"{path} does not exist")
    if path.is_file() or any(path.rglob(MANIFEST)):
        return [path]
    return sorted(set(path.glob("*.jsonl")) - {path / LOG})


def _read_file(path: Path) -> Iterator[RunSummary]:
    for number, line in enumerate(read_lines(path, has_key=False), 1):
        try:
            if line.strip():
                record = RunSummary(**json.loads(line))
                metrics = {
                    t: {m: float(v) for m, v in s.items()} for t, s in record.metrics.items()
                }
                yield replace(
                    record,
                    swept=list(record.swept),
                    settings=dict(record.settings),
                    metrics=metrics,
                )
        except (ValueError, TypeError, AttributeError):
            raise InputError(
                f"{path}, line {number}: this is not a line of a report's runs.jsonl"
            ) from None


def _read_folder(path: Path) -> Iterator[RunSummary]:
    known = {
        folder.parent / cell.name: cell
        for folder in sorted(path.rglob(cells.FOLDER))
        # Several commands may have met a cell. What counts is one that finished it.
        for cell in sorted(cells.read_cells(folder.parent), key=_is_done)
    }
    records = []
    for folder in finished_runs(path):
        cell = known.pop(folder, None)
        values = cell.values if cell else dict(re.findall(r"([a-z][\w.]*)=([^,]*)", folder.name))
        if (record := _read_run(folder, values)) is not None:
            records.append(replace(record, launch=cell.launch if cell else ""))
    yield from records
    for cell in known.values():
        if not _is_done(cell):
            settings = _shared_settings(records, cell)
            settings |= {key: typed(value) for key, value in cell.values.items()}
            yield RunSummary(list(cell.values), settings, status=cell.status, launch=cell.launch)


def _shared_settings(records: list[RunSummary], cell: cells.Cell) -> dict[str, Any]:
    """A cell with no run has the settings that the finished runs of its sweep all have."""
    alike = [record for record in records if set(record.swept) == cell.values.keys()]
    alike = [record for record in alike if record.launch == cell.launch] or alike
    if not alike:
        return {}
    first = alike[0].settings
    return {
        key: first[key] for key in first if all(o.settings.get(key) == first[key] for o in alike)
    }


def _is_done(cell: cells.Cell) -> bool:
    return cell.status in (cells.DONE, cells.KEPT)


def _read_run(folder: Path, swept: dict[str, str]) -> RunSummary | None:
    manifest = read_manifest(folder)
    metrics = read_metrics(folder)
    with blaming(folder / MANIFEST):
        if manifest["identity"] is None and not metrics:  # such as imported word vectors
            return None
        stored, identity = from_stored(manifest["settings"]), manifest["identity"] or {}
        found = {group: getattr(stored, group).name for group in _GROUPS}
        found["data"] = next((data["name"] for data in manifest["inputs"]), "")
    found |= {key: value for key, value in identity.items() if not key.endswith(".name")}
    for key, value in swept.items():
        found.setdefault(key, typed(value))
    # A path or an unset key, as the sweep gave it.
    found |= {key: None for key, value in swept.items() if value == "None"}
    log = read_log(folder)
    on_sphere = (step for step in log if step["epoch"] == stored.train.sphere_epochs)
    predictions = read_predictions(folder)
    with blaming(folder / PREDICTIONS):
        resampled = {entry: resampled_scores(own) for entry, own in predictions.items()}
    has_tables = (folder / TENSORS).exists()
    return RunSummary(
        list(swept),
        found,
        metrics,
        log=log,
        select=stored.select,
        options={key: value for key, value, _ in walk(stored) if key in _OPTIONS},
        parameters=read_file(folder / TENSORS, count_parameters) if has_tables else None,
        seconds=log[-1].get("seconds") if log else None,
        sphere_scores=next(on_sphere, {}).get("scores", {}),
        resampled=resampled,
    )


def typed(value: str) -> Any:
    for kind in int, float:
        try:
            return kind(value)
        except ValueError:
            pass
    return {"True": True, "False": False, "None": None}.get(value, value)
