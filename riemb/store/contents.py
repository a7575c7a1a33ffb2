"""A run in its stored format, as plain data and tensors. A folder and a pickle both hold this."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from geoopt import Manifold

from riemb.config.custom import CustomCode
from riemb.config.settings import StoredInput, from_stored
from riemb.errors import InputError
from riemb.geometry import Geometry
from riemb.geometry.catalog import MANIFOLDS, find_manifold, is_geoopt_class
from riemb.geometry.geoopt_manifolds import WrappedManifold
from riemb.geometry.geoopt_records import Record, built_from
from riemb.io.safe_files import blaming
from riemb.store.migration import FORMAT
from riemb.store.run import Provenance, Run
from riemb.text import Tokenizer, Vocabulary
from riemb.text.annotations import Annotations
from riemb.text.tokenizer import BUILT_IN, Splitter, own_name

MANIFEST, TENSORS, VOCABULARY = "model.json", "model.safetensors", "vocabulary.txt"
DOCUMENTS, METRICS, LOG = "documents.json", "metrics.json", "log.jsonl"
FILES = (TENSORS, VOCABULARY, DOCUMENTS, METRICS, LOG, MANIFEST)
PREDICTIONS = "test-predictions.json"  # they belong to the scores, and only a report reads them
# A classifier or a clustering adds a head to its run, and its command adds results for the user.
HEAD, HEAD_TENSORS = "head.json", "head.safetensors"
ADDED_FILES = {HEAD, HEAD_TENSORS, "map.html", "map.png"}
ADDED_FILES |= {"predictions.csv", "scores.csv", "doubts.csv", "documents.csv", "clusters.csv"}
# A predictions.csv in which the user typed labels is kept under this name, with a number.
TYPED_LABELS = "labels-{}.csv"
Contents = dict[str, Any]  # by file name


def contents_of(run: Run) -> Contents:
    origin, counts = run.provenance, torch.from_numpy(run.vocabulary.counts)
    tensors = {"word_counts": counts, "document_lengths": run.document_lengths}
    contents: Contents = {TENSORS: run.tables | run.statistics | tensors}
    contents |= {VOCABULARY: run.vocabulary.words, METRICS: origin.metrics, LOG: origin.log}
    if columns := run.annotations.columns():
        contents[DOCUMENTS] = columns
    contents[MANIFEST] = {
        "format_version": FORMAT,
        "versions": origin.versions,
        "geometry": run.geometry.describe(),
        "own_manifold": type(run.geometry.words) not in MANIFOLDS.values(),
        "geoopt_manifold": getattr(run.geometry.words, "record", None),
        "tokenizer": run.tokenizer.describe(),
        "settings": asdict(run.settings),
        "inputs": list(map(asdict, origin.inputs)),
        "identity": origin.identity,
        "derived_from": origin.derived_from,
        "files": [*contents, MANIFEST],
    }
    return contents


def run_of(contents: Contents, custom: CustomCode, folder: Path, strict: bool = True) -> Run:
    """`custom` holds the user's own classes and functions, which a stored run only names.

    Unless it is `strict`, a class that the run does not need is ignored, and a missing similarity
    is replaced by the manifold's default.
    """
    manifest, tensors = contents[MANIFEST], dict(contents[TENSORS])
    with blaming(folder / MANIFEST):
        name, similarity = (str(manifest["geometry"][key]) for key in ("manifold", "similarity"))
        recorded = _recorded(manifest.get("geoopt_manifold"), custom.manifold)
    kind: Any = name
    if recorded is not None and (not strict or not isinstance(custom.manifold, Manifold)):
        kind = recorded
    elif name not in MANIFOLDS or manifest.get("own_manifold") or (strict and custom.manifold):
        kind = _manifold(folder, name, custom)
    lenient = custom.similarity if "." in similarity else similarity
    given = _similarity(folder, similarity, custom) if strict else lenient
    with blaming(folder / MANIFEST):
        geometry = Geometry.named(**manifest["geometry"] | {"manifold": kind, "similarity": given})
        tokenizer, settings = Tokenizer(**manifest["tokenizer"]), from_stored(manifest["settings"])
        inputs = [from_stored(data, StoredInput) for data in manifest["inputs"]]
        notes = contents.get(METRICS, {}), contents.get(LOG, []), manifest["versions"]
        origin = Provenance(manifest["identity"], manifest["derived_from"], inputs, *notes)
    with blaming(folder / TENSORS):
        counts, lengths = tensors.pop("word_counts"), tensors.pop("document_lengths")
        for name, (manifold, rows) in geometry.tables(len(counts), len(lengths)).items():
            expected = (rows, manifold.dim, manifold.rank)
            if (name in tensors or name != "contexts") and tensors[name].shape != expected:
                raise InputError(f"{name!r} has shape {tuple(tensors[name].shape)}, not {expected}")
    with blaming(folder / VOCABULARY):
        vocabulary = Vocabulary(contents[VOCABULARY], counts.cpu())
    with blaming(folder / DOCUMENTS):
        annotations = Annotations(**contents.get(DOCUMENTS, {}))
        for name, column in annotations.columns().items():
            if len(column) != len(lengths):
                raise InputError(f"it has {len(column)} {name} for {len(lengths)} documents")
    tables = {name: tensor for name, tensor in tensors.items() if tensor.ndim == 3}
    statistics = {name: tensors[name].cpu() for name in tensors.keys() - tables.keys()}
    words = geometry, with_splitter(tokenizer, custom.tokenizer), vocabulary
    return Run(*words, tables, lengths, annotations, statistics, settings, origin, custom)


def custom_code(geometry: Geometry, tokenizer: Tokenizer, given: CustomCode) -> CustomCode:
    """What opens the stored form of a run with these parts."""
    manifold, similarity = type(geometry.words), type(geometry.similarity)
    own: Any = None if manifold in MANIFOLDS.values() else manifold
    if issubclass(manifold, WrappedManifold):
        own = manifold.given if manifold.needs_own_code else None
    return given._replace(
        manifold=own,
        similarity=None if similarity in manifold.similarities else similarity,
        tokenizer=tokenizer.split,
    )


def with_splitter(tokenizer: Tokenizer, split: Splitter | None) -> Tokenizer:
    if split is None:
        return tokenizer
    if not callable(split):
        raise InputError(f"tokenizer must be a function from a text to tokens, got {split!r}")
    kind = own_name(split) if tokenizer.kind in BUILT_IN else tokenizer.kind
    return replace(tokenizer, kind=kind, split=split)


def _recorded(record: Record | None, given: Any) -> Any:
    """The run's geoopt manifold, if geoopt's classes and any that is `given` can make it."""
    return record and built_from(record, given if is_geoopt_class(given) else None)


def _manifold(folder: Path, name: str, custom: CustomCode) -> Any:
    if custom.manifold is None:
        raise InputError(
            f"{folder} was trained on {name!r}, which is not one of riemb's manifolds; give its "
            "class as riemb.load(path, manifold=...) or manifold._target_=..."
        )
    kind = find_manifold(custom.manifold)
    if kind.name != name:
        raise InputError(f"{folder} was trained on {name!r}, not on {kind.name!r}")
    return kind


def _similarity(folder: Path, stored: str, custom: CustomCode) -> Any:
    """The stored name, or the user's class if it is the one that the name stands for."""
    kind = custom.similarity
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
