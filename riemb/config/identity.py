"""A run's identity: its data's content, and the settings and code that shape its result."""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any

from riemb.config.settings import Settings, walk

DATA, _WARM_START = "data.content", "warm_start.content"
SIMILARITY, OBJECTIVE = "model.similarity.content", "model.objective.content"
MANIFOLD = "manifold.content"
# In the identity of a run that a callback ended early: its last epoch.
STOPPED = "train.stopped_after"
CONTENTS = {
    MANIFOLD: "the manifold's class differs",
    DATA: "the data differs",
    _WARM_START: "the model of warm_start differs",
    SIMILARITY: "the similarity's code differs",
    OBJECTIVE: "the objective's code differs",
}


def run_identity(settings: Settings, corpus: str, warm_start: str | None) -> dict[str, Any]:
    """The content of the corpus and of any starting model, and the settings that shape a run."""
    shaping = {key: value for key, value, entry in walk(settings) if entry.metadata["in_identity"]}
    return {DATA: corpus, _WARM_START: warm_start, **shaping}


def folder_name(settings: Settings, wanted: dict[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps(wanted, sort_keys=True).encode()).hexdigest()
    return re.sub(r"[^\w.-]+", "_", f"{settings.data.name[:50]}-{settings.model.name}-{digest[:8]}")


def differing_keys(
    stored: Mapping[str, Any], wanted: Mapping[str, Any]
) -> dict[str, tuple[Any, Any]]:
    """Each key in which two identities differ, with its two values."""
    if DATA not in stored:
        return {DATA: (None, wanted[DATA])}
    # A hash that only one of them has cannot be compared.
    shared = (key for key in wanted if key in stored)
    return {key: (stored[key], wanted[key]) for key in shared if stored[key] != wanted[key]}
