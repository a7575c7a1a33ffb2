"""Writes and reads the files of a finished run."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from riemb.errors import InputError
from riemb.io.safe_files import blaming, read_file
from riemb.runtime.public import __version__
from riemb.store.contents import (
    DOCUMENTS,
    LOG,
    MANIFEST,
    METRICS,
    PREDICTIONS,
    TENSORS,
    VOCABULARY,
    Contents,
)
from riemb.store.mapped_tables import row_blocks
from riemb.store.migration import FORMAT, migrate_manifest, migrate_tensors
from riemb.store.tensor_files import read_tensors, write_tensors


def write_content(name: str, content: Any, path: Path) -> None:
    """Write what the file of this name holds."""
    if name == TENSORS:
        tables = {key: points.float() for key, points in content.items() if points.ndim == 3}
        for key, points in tables.items():
            if not all(block.sum((1, 2)).isfinite().all() for block in row_blocks(points)):
                raise InputError(f"the table {key!r} holds values that are not finite")
        write_tensors(content | tables, path)
        return
    if name in (VOCABULARY, LOG):
        lines = content if name == VOCABULARY else map(json.dumps, content)
    elif name in (DOCUMENTS, PREDICTIONS):
        lines = [json.dumps(content, ensure_ascii=False)]
    else:
        lines = [json.dumps(finite_scores(content) if name == METRICS else content, indent=2)]
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8", newline="\n")


def finite_scores(metrics: dict[str, dict[str, float]]) -> dict[str, dict[str, float]]:
    """JSON has no NaN, so a score that could not be computed is left out."""
    return {
        task: {name: value for name, value in scores.items() if math.isfinite(value)}
        for task, scores in metrics.items()
    }


def read_contents(folder: Path) -> Contents:
    manifest, tensors = read_manifest(folder), read_file(folder / TENSORS, read_tensors)
    return {
        MANIFEST: manifest,
        TENSORS: migrate_tensors(tensors, manifest),
        VOCABULARY: read_file(folder / VOCABULARY, _lines),
        DOCUMENTS: _optional(folder / DOCUMENTS, _json, {}),
        METRICS: read_metrics(folder),
        LOG: read_log(folder),
    }


def read_manifest(folder: Path) -> dict[str, Any]:
    manifest = read_file(folder / MANIFEST, _json)
    with blaming(folder / MANIFEST):
        version = int(manifest["format_version"])
    check_version(version, folder / MANIFEST)
    log = read_log(folder) if version < 4 else []
    with blaming(folder / MANIFEST):
        return migrate_manifest(manifest, log)


def check_version(version: int, path: Path) -> None:
    if version > FORMAT:
        raise InputError(
            f"{path} has format version {version}, and riemb {__version__} reads up to "
            f"{FORMAT}; upgrade riemb"
        )


def read_metrics(folder: Path) -> dict[str, dict[str, float]]:
    return _optional(folder / METRICS, _json, {})


def read_predictions(folder: Path) -> dict[str, list[dict[str, Any]]]:
    """For each entry of the scores, the fields of its `Predictions`."""
    return _optional(folder / PREDICTIONS, _json, {})


def read_log(folder: Path) -> list[dict[str, Any]]:
    return _optional(folder / LOG, lambda path: list(map(json.loads, _lines(path))), [])


def _optional(path: Path, parse: Callable[[Path], Any], empty: Any) -> Any:
    """The tables are usable without such a file, so a user may have left it out of a copy."""
    return read_file(path, parse) if path.exists() else empty


def _json(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes()))


def _lines(path: Path) -> list[str]:
    return [line for line in path.read_text("utf-8").split("\n") if line]
