"""Brings what earlier releases stored up to the present format.

Format 1 holds the first seven manifolds. Format 2 adds the others, densities, subwords, stemmers
and lists of labels. Format 3 records every setting, and holds no text and no untyped path.
"""

from pathlib import Path
from typing import Any

from riemb.geometry.catalog import MANIFOLDS
from riemb.runs.data_paths import remember_path

FORMAT = 3
# In the identity of a run that a callback ended early: its last epoch.
STOPPED = "train.stopped_after"
# Where the data of an older run seems to differ, these keys read it as it was read then.
FORMAT_2_READING = {
    "data.exact_labels": True,
    "data.fold_spellings": False,
    "data.include": "*",
}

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
}
_FORMAT_2_TOKENIZER = {"stemmer": None, "casing": None, "fold_spellings": False}


def migrate_manifest(manifest: dict[str, Any], log: list[dict[str, Any]]) -> dict[str, Any]:
    """`format_version` stays as it was stored."""
    built_in = _FORMAT_1_MANIFOLDS if manifest["format_version"] == 1 else MANIFOLDS
    return manifest | {
        "own_manifold": manifest["geometry"]["manifold"] not in built_in,
        "tokenizer": _FORMAT_2_TOKENIZER | manifest["tokenizer"],
        "settings": migrate_settings(manifest["settings"]),
        "identity": migrate_identity(manifest["identity"], log),
    }


def migrate_pickle(state: dict[str, Any]) -> dict[str, Any]:
    """For the attributes of a pickled `Model`."""
    tables = {"document_vectors", "subwords"} - state["_modules"].keys()
    lacking = dict.fromkeys([*tables, "_objective", "_collection", "_checksum"])
    identity = migrate_identity(state["_identity"], state["log"])
    return (
        lacking | state | {"settings": migrate_settings(state["settings"]), "_identity": identity}
    )


def migrate_identity(identity: dict[str, Any], log: list[dict[str, Any]]) -> dict[str, Any]:
    """`log` is a finished run's, or empty."""
    if "data.content" not in identity:
        return identity
    identity = _UNRECORDED | identity
    if not identity["train.sphere_epochs"]:
        identity["optimizer.lr_after_sphere"] = None
    planned = identity["train.epochs"] + identity["train.sphere_epochs"]
    if log and (reached := round(log[-1]["epoch"])) < planned:
        identity[STOPPED] = reached
    return identity


def migrate_settings(settings: dict[str, Any]) -> dict[str, Any]:
    settings = dict(settings)
    if "train" in settings:
        for key, value in (_UNRECORDED | {"data.fold_spellings": False}).items():
            group, name = key.split(".")
            settings[group] = {name: value} | settings[group]
    if "data" in settings:
        settings["data"] = _migrate_input(settings["data"])
    if "added" in settings:
        settings["added"] = list(map(_migrate_input, settings["added"]))
    return settings


def _migrate_input(stored: dict[str, Any]) -> dict[str, Any]:
    data: dict[str, Any] = {"beir": False, "exact_labels": True} | stored
    # The absolute path moves to the cache, so that a copy of the model does not hold it.
    if (found_at := data.pop("found_at", None)) and Path(found_at).exists():
        remember_path(data, Path(found_at))
    return data
