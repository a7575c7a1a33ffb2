"""Brings what earlier releases stored up to the present format.

Format 1 holds the first seven manifolds. Format 2 adds the others, densities, subwords, stemmers
and lists of labels. Format 3 records every setting, and holds no text and no untyped path.
Format 4 lists the run's inputs and torch's version, and only a trained run has an identity.
Format 5 keeps no words in the order of a text, and records all of the sphere's schedule.
Format 6 records a geoopt manifold, and the weights and character n-grams of a classifier's
features.
"""

import copy
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from riemb.config.identity import DATA, STOPPED
from riemb.config.settings import DataSettings, StoredInput, from_stored
from riemb.geometry.catalog import MANIFOLDS
from riemb.store.data_paths import remember_path

FORMAT = 6

_FORMAT_1_MANIFOLDS = {"sphere", "grassmann", "long_matrix", "spectahedron"}
_FORMAT_1_MANIFOLDS |= {"spd", "rotation", "euclidean"}
# Older runs left these out of their identity, and perhaps their settings, at these values.
_UNRECORDED = {
    "data.casing": None,
    "data.stemmer": None,
    "model.densities": False,
    "model.whitening": 0.0,
    "model.pooled": False,
    "model.x_max": 10.0,
    "model.sum_tables": False,
    "model.split_count": 100,
    "model.subwords": False,
    "model.buckets": None,
    "optimizer.lr_after_sphere": 0.01,
    "train.sphere_epochs": 0,
    "train.workers": None,
}
_FORMAT_2_INPUT = {"beir": False, "exact_labels": True}
_FORMAT_2_TOKENIZER = {"stemmer": None, "casing": None, "fold_spellings": False}


def read_as_begun(data: DataSettings, identity: Mapping[str, Any]) -> DataSettings:
    """For going on with a run of format 3 or earlier: the data, as that release read it."""
    older = replace(data, exact_labels=True, fold_spellings=False, include=data.include or "*")
    return replace(older, beir=identity["model.densities"])


def migrate_manifest(manifest: dict[str, Any], log: list[dict[str, Any]]) -> dict[str, Any]:
    """`format_version` stays as it was stored."""
    if manifest["format_version"] < 4:
        manifest = _as_format_4(manifest, log)
    settings = manifest.get("settings", {})
    if "train" not in settings or "added_columns" in settings["train"]:
        return manifest
    schedule = _schedule_of(
        {
            f"{group}.{name}": value
            for group in ("manifold", "model", "optimizer", "train")
            for name, value in settings.get(group, {}).items()
        }
    )
    settings = copy.deepcopy(settings)
    for key, value in schedule.items():
        group, name = key.split(".")
        settings.setdefault(group, {})[name] = value
    identity = manifest["identity"] and migrate_identity(manifest["identity"], [])
    return manifest | {"settings": settings, "identity": identity}


def _schedule_of(old: Mapping[str, Any]) -> dict[str, Any]:
    """Up to format 4, the rank chose the schedule, and `train.sphere_epochs` were extra epochs."""
    epochs, extra = old.get("train.epochs"), old.get("train.sphere_epochs")
    manifold = old.get("manifold.name")
    if epochs and extra:
        return {
            "train.epochs": epochs + extra,
            "train.added_columns": "random",
            "train.column_length": 1.0,
            "train.fitting_epochs": epochs,
            "optimizer.fitting_lr": old["optimizer.lr_after_sphere"],
        }
    if not epochs or extra == 0 or manifold not in ("grassmann", "spectahedron"):
        return {"train.added_columns": None, "train.column_length": None}
    if old["model.r1"] == 1:
        share, columns, length = 0.8, "shifted", 1.0
    elif manifold == "grassmann":
        share, columns, length = 0.9, "shifted", 1.0
    else:
        share, columns, length = 0.7, "random", 0.3
    return {
        "train.sphere_epochs": min(round(epochs * share), epochs - 1),
        "train.added_columns": columns,
        "train.column_length": length,
    }


def _as_format_4(manifest: dict[str, Any], log: list[dict[str, Any]]) -> dict[str, Any]:
    version = manifest["format_version"]
    settings, identity = dict(manifest["settings"]), manifest["identity"]
    inputs = [settings["data"], *settings.pop("added", [])] if "data" in settings else []
    for key, value in (_UNRECORDED | {"data.fold_spellings": False}).items():
        group, name = key.split(".")
        settings[group] = {name: value} | settings.get(group, {})
    settings["model"]["densities"] = "densities" in manifest
    documents = {"documents": ("spectahedron", "frobenius") if "densities" in manifest else None}
    built_in = _FORMAT_1_MANIFOLDS if version == 1 else MANIFOLDS
    manifest = {"own_manifold": manifest["geometry"]["manifold"] not in built_in} | manifest
    return manifest | {
        "versions": {"riemb": manifest.get("riemb_version"), "torch": None},
        "geometry": manifest["geometry"] | documents,
        "tokenizer": _FORMAT_2_TOKENIZER | manifest["tokenizer"],
        "settings": settings | {"data": _FORMAT_2_INPUT | settings["data"]},
        "inputs": list(map(_migrate_input, inputs)),
        "identity": migrate_identity(identity, log) if DATA in identity else None,
        "derived_from": None if DATA in identity else ", ".join(identity),
    }


def migrate_tensors(tensors: dict[str, Tensor], manifest: dict[str, Any]) -> dict[str, Tensor]:
    if "densities" in manifest:
        mean_length = manifest["densities"]["mean_length"]
        tensors["mean_length"] = torch.tensor([mean_length], dtype=torch.float64)
    return tensors


def migrate_identity(identity: dict[str, Any], log: list[dict[str, Any]]) -> dict[str, Any]:
    """`log` is a finished run's, or empty."""
    if "train.added_columns" in identity:
        return identity
    identity = _UNRECORDED | identity
    # A built-in similarity that was given as a class was named by its file.
    similarity = re.sub(r"^(riemb\.geometry\.)\w+\.", r"\1", identity["model.similarity"])
    identity["model.similarity"] = similarity
    if identity["train.sphere_epochs"] == 0:
        identity["optimizer.lr_after_sphere"] = None
    planned = identity["train.epochs"] + (identity["train.sphere_epochs"] or 0)
    if log and (reached := round(log[-1]["epoch"])) < planned:
        identity[STOPPED] = reached
    schedule = _schedule_of(identity)
    return identity | {key: value for key, value in schedule.items() if "fitting" not in key}


def migrate_head(
    facts: dict[str, Any], tensors: dict[str, Tensor]
) -> tuple[dict[str, Any], dict[str, Tensor]]:
    if facts["kind"] != "classifier" or "block_weights" in facts:
        return facts, tensors
    if "folds" not in facts:
        facts, tensors = _sorted_words(facts, tensors)
    # Up to format 5, four blocks had length 1, whatever was known of a text.
    blocks = {"density": 1, "vector": 1, "words": 1, "pairs": 1, "characters": 0}
    facts = facts | {"block_weights": blocks, "new_idf": 0.0, "smoothing": [0.0] * 3}
    return facts, tensors | {"grams": torch.zeros(0, dtype=torch.int64), "other": torch.zeros(0)}


def _sorted_words(
    facts: dict[str, Any], tensors: dict[str, Tensor]
) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """A classifier of format 4 had words of equal frequency in the order in which they came."""
    words, idf, weights = facts["words"], tensors["idf"].clone(), tensors["weights"].clone()
    order = sorted(range(len(words)), key=words.__getitem__)
    word_weights = weights[len(tensors["mean"]) :][: len(words)]
    idf[: len(words)], word_weights[:] = idf[order], word_weights[order]
    facts = facts | {"words": sorted(words), "folds": 5, "abstain": True}
    return facts, tensors | {"idf": idf, "weights": weights}


def migrate_pickle(state: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The manifest and the tensors, from the attributes of a `Model` that was pickled whole."""
    manifest = {name: state[name].describe() for name in ("geometry", "tokenizer")}
    manifest |= {"format_version": 2, "settings": state["settings"], "identity": state["_identity"]}
    manifest["own_manifold"] = type(state["geometry"].words) not in MANIFOLDS.values()
    tensors = {name: table.points for name, table in state["_modules"].items() if table is not None}
    tensors |= state["_buffers"] | {"word_counts": torch.from_numpy(state["vocabulary"].counts)}
    if state.get("_collection") is not None:
        tensors["word_idf"], _, mean_length = state["_collection"]
        manifest["densities"] = {"mean_length": mean_length}
    return migrate_manifest(manifest, state["log"]), migrate_tensors(tensors, manifest)


def _migrate_input(stored: dict[str, Any]) -> dict[str, Any]:
    data = from_stored(_FORMAT_2_INPUT | stored, StoredInput)
    # The absolute path moves to the cache, so that a copy of the model does not hold it.
    if (found_at := stored.get("found_at")) and Path(found_at).exists():
        remember_path(data, Path(found_at))
    return vars(data)
