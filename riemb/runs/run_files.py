"""The files of a finished run, and how to write and read them."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from riemb import __version__
from riemb.errors import InputError
from riemb.geometry import Geometry
from riemb.geometry.catalog import MANIFOLDS, find_manifold
from riemb.io.safe_files import read_file
from riemb.recipes.losses import Objective
from riemb.runs.migration import FORMAT, migrate_manifest
from riemb.runs.own_parts import OwnParts
from riemb.runs.tensor_files import read_tensors, write_tensors
from riemb.text import Tokenizer, Vocabulary
from riemb.text.annotations import Annotations
from riemb.text.tokenizer import BUILT_IN, Splitter, own_name
from riemb.training.densities import Collection

MANIFEST = "model.json"
LOG = "log.jsonl"
_TENSORS = "model.safetensors"
_VOCABULARY = "vocabulary.txt"
_DOCUMENTS = "documents.json"
METRICS = "metrics.json"
# Only an index has the second: a unit vector beside each density.
DOCUMENT_TABLES = ("documents", "document_vectors")
FILES = (_TENSORS, _VOCABULARY, _DOCUMENTS, METRICS, LOG, MANIFEST)


@dataclass
class Run:
    """What a run folder holds."""

    geometry: Geometry
    tokenizer: Tokenizer
    vocabulary: Vocabulary
    tables: dict[str, Tensor]  # (rows, d, r): words and, where trained, contexts and documents
    document_lengths: Tensor
    annotations: Annotations
    settings: dict[str, Any]
    identity: dict[str, Any]
    metrics: dict[str, dict[str, float]] = field(default_factory=dict)
    log: list[dict[str, Any]] = field(default_factory=list)
    objective: Objective | None = None  # the user's own function, of which only the name is stored
    collection: Collection | None = None  # where the documents are densities

    @property
    def find_token(self) -> Callable[[str], int | None]:
        """Gives a token's row. Imported words may be spelt otherwise than the tokenizer's."""
        if "contexts" in self.tables:
            return self.vocabulary.get
        return partial(self.vocabulary.find, normalize=self.tokenizer.normalize)


def write_run(run: Run, folder: Path) -> None:
    """Write all files but the manifest into an empty folder."""
    tensors = {name: points.detach().float() for name, points in run.tables.items()}
    for name, points in tensors.items():
        if not points.sum((1, 2)).isfinite().all():
            raise InputError(f"the table {name!r} holds values that are not finite")
    tensors["word_counts"] = torch.from_numpy(run.vocabulary.counts)
    tensors["document_lengths"] = run.document_lengths
    if run.collection is not None:
        tensors["word_idf"] = run.collection.idf
    write_tensors(tensors, folder / _TENSORS)
    _write_text(folder / _VOCABULARY, "".join(f"{word}\n" for word in run.vocabulary))
    if columns := run.annotations.columns():
        _write_text(folder / _DOCUMENTS, json.dumps(columns, ensure_ascii=False) + "\n")
    write_metrics(run.metrics, folder / METRICS)
    write_log(run.log, folder / LOG)


def write_manifest(run: Run, path: Path) -> None:
    manifest: dict[str, Any] = {
        "format_version": FORMAT,
        "riemb_version": __version__,
        "geometry": run.geometry.describe(),
        "own_manifold": type(run.geometry.words) not in MANIFOLDS.values(),
        "tokenizer": run.tokenizer.describe(),
        "settings": run.settings,
        "identity": run.identity,
        "files": [name for name in FILES if name != _DOCUMENTS or run.annotations.columns()],
    }
    if run.collection is not None:
        _, documents, mean_length = run.collection
        manifest["densities"] = {"documents": documents, "mean_length": mean_length}
    _write_text(path, json.dumps(manifest, indent=2) + "\n")


def finite_scores(metrics: dict[str, dict[str, float]]) -> dict[str, dict[str, float]]:
    """JSON has no NaN, so a score that could not be computed is left out."""
    return {
        task: {name: value for name, value in scores.items() if math.isfinite(value)}
        for task, scores in metrics.items()
    }


def write_metrics(metrics: dict[str, dict[str, float]], path: Path) -> None:
    _write_text(path, json.dumps(finite_scores(metrics), indent=2) + "\n")


def write_log(log: list[dict[str, Any]], path: Path) -> None:
    _write_text(path, "".join(json.dumps(record) + "\n" for record in log))


def read_manifest(folder: Path) -> dict[str, Any]:
    manifest = read_file(folder / MANIFEST, _parse_manifest)
    check_version(manifest["format_version"], folder / MANIFEST)
    if manifest["format_version"] < FORMAT:
        log = read_log(folder)
        return read_file(folder / MANIFEST, lambda _: migrate_manifest(manifest, log))
    return manifest


def check_version(version: int, path: Path) -> None:
    if version > FORMAT:
        raise InputError(
            f"{path} has format version {version}, and riemb {__version__} reads up to "
            f"{FORMAT}; upgrade riemb"
        )


def read_run(folder: Path, own: OwnParts, tables_only: bool) -> Run:
    """`own` holds the user's own classes and functions, which a run folder only names.

    For its `tables_only`, a run is given its manifold's default similarity.
    """
    manifest, manifold = read_manifest(folder), own.manifold
    name = read_file(folder / MANIFEST, lambda _: manifest["geometry"]["manifold"])
    if manifold is None and (name not in MANIFOLDS or manifest.get("own_manifold")):
        raise InputError(
            f"{folder} was trained on {name!r}, which is not one of riemb's manifolds; give its "
            "class as riemb.load(path, manifold=...) or manifold._target_=..."
        )
    if manifold is not None and find_manifold(manifold).name != name:
        raise InputError(f"{folder} was trained on {name!r}, not on {manifold.name!r}")
    similarity = read_file(folder / MANIFEST, lambda _: str(manifest["geometry"]["similarity"]))
    given = None if tables_only else _similarity(folder, similarity, own)
    chosen = {"manifold": manifold or name, "similarity": given}

    def described(_: Path) -> tuple[Geometry, Tokenizer, dict[str, Any], dict[str, Any]]:
        if "densities" in manifest:
            geometry = Geometry.of_densities(
                manifest["geometry"]["dim"], manifest["geometry"]["r2"]
            )
        else:
            geometry = Geometry.named(**manifest["geometry"] | chosen)
        tokenizer = Tokenizer(**manifest["tokenizer"], split=None)
        return geometry, tokenizer, manifest["settings"], manifest["identity"]

    geometry, tokenizer, settings, identity = read_file(folder / MANIFEST, described)
    tensors = read_file(folder / _TENSORS, lambda path: _parse_tensors(path, geometry))
    counts, lengths = tensors.pop("word_counts"), tensors.pop("document_lengths")
    vocabulary = read_file(folder / _VOCABULARY, lambda path: Vocabulary(_lines(path), counts))
    run = Run(geometry, tokenizer, vocabulary, tensors, lengths, Annotations(), settings, identity)
    if "densities" in manifest:
        idf = read_file(folder / _TENSORS, lambda _: tensors.pop("word_idf"))
        run.collection = read_file(
            folder / MANIFEST, lambda _: Collection(idf, **manifest["densities"])
        )
    # The tables are usable without these, so a user may have left them out of a copy.
    if (folder / _DOCUMENTS).exists():
        run.annotations = read_file(
            folder / _DOCUMENTS, lambda p: _parse_documents(p, len(lengths))
        )
    run.metrics, run.log, run.objective = read_metrics(folder), read_log(folder), own.objective
    return with_tokenizer(run, own.tokenizer)


def with_tokenizer(run: Run, split: Splitter | None) -> Run:
    if split is not None:
        if not callable(split):
            raise InputError(f"tokenizer must be a function from a text to tokens, got {split!r}")
        kind = own_name(split) if run.tokenizer.kind in BUILT_IN else run.tokenizer.kind
        run.tokenizer = replace(run.tokenizer, kind=kind, split=split)
    return run


def _similarity(folder: Path, stored: str, own: OwnParts) -> Any:
    """The stored name, or the user's class if it is the one that the name stands for."""
    kind = own.similarity
    if kind is None and "." in stored:
        raise InputError(
            f"{folder} was trained with the similarity {stored}; give that class, as "
            "riemb.load(path, similarity=...) or model.similarity=MODULE.CLASS"
        )
    # The module may differ: a class that was in __main__ is imported by another program.
    names = [getattr(kind, attribute, None) for attribute in ("__name__", "name")]
    if kind is not None and stored.rpartition(".")[2] not in names:
        raise InputError(f"{folder} was trained with the similarity {stored}, not with {kind!r}")
    return kind if "." in stored else stored


def read_metrics(folder: Path) -> dict[str, dict[str, float]]:
    path = folder / METRICS
    return read_file(path, lambda _: dict(_json(path))) if path.exists() else {}


def read_log(folder: Path) -> list[dict[str, Any]]:
    path = folder / LOG
    return read_file(path, lambda _: list(map(json.loads, _lines(path)))) if path.exists() else []


def _parse_manifest(path: Path) -> dict[str, Any]:
    manifest = _json(path)
    if not isinstance(manifest["format_version"], int):
        raise InputError(f"its format_version is {manifest['format_version']!r}")
    return manifest


def _parse_tensors(path: Path, geometry: Geometry) -> dict[str, Tensor]:
    tensors = read_tensors(path)
    words, documents = len(tensors["word_counts"]), len(tensors["document_lengths"])
    for name, (manifold, rows) in geometry.tables(words, documents).items():
        expected = (rows, manifold.dim, manifold.rank)
        if (name in tensors or name != "contexts") and tensors[name].shape != expected:
            raise InputError(f"{name!r} has shape {tuple(tensors[name].shape)}, not {expected}")
    if "subwords" in tensors and tensors["subwords"].shape[1:] != tensors["words"].shape[1:]:
        raise InputError(f"'subwords' has shape {tuple(tensors['subwords'].shape)}")
    return tensors


def _parse_documents(path: Path, documents: int) -> Annotations:
    annotations = Annotations(**_json(path))
    for name, column in annotations.columns().items():
        if len(column) != documents:
            raise InputError(f"it has {len(column)} {name} for {documents} documents")
    return annotations


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _lines(path: Path) -> list[str]:
    lines = path.read_text("utf-8").split("\n")
    return [line for line in lines if line]


def _write_text(path: Path, text: str) -> None:
    path.write_text(text, "utf-8", newline="\n")
