"""Goes on training a saved model on new text."""

import hashlib
from pathlib import Path
from typing import Any

from torch import Tensor

from riemb.errors import InputError
from riemb.geometry import Geometry
from riemb.geometry.catalog import MANIFOLDS
from riemb.runs.folder import open_run
from riemb.runs.own_parts import OwnParts
from riemb.runs.settings import Settings
from riemb.text import Vocabulary

_TABLES = ("words", "contexts")


class WarmStart:
    """The saved words keep their rows and points, and new words follow them."""

    def __init__(self, settings: Settings, geometry: Geometry) -> None:
        path = Path(settings.warm_start or "").expanduser()
        if settings.output and Path(settings.output).expanduser().resolve() == path.resolve():
            raise InputError(
                f"output must not be the warm_start folder {path}, which a resumed run needs"
            )
        kind = type(geometry.words)
        self._run = open_run(
            path, OwnParts(manifold=None if kind in MANIFOLDS.values() else kind), tables_only=True
        )
        if "contexts" not in self._run.tables or "train" not in self._run.settings:
            raise InputError(
                f"{path} holds word vectors alone; warm_start needs a run that riemb trained"
            )
        for stored in self._run.settings["model"], vars(settings.model):
            if stored.get("subwords") or stored.get("sum_tables"):
                raise InputError(
                    "with model.subwords or model.sum_tables, the saved words are not the rows "
                    "that training moves, so there is no warm start"
                )
        if geometry.words.has_sense_columns:
            raise InputError(
                "the senses manifold has no warm start; riemb tag can refit its senses"
            )
        saved = _essentials(self._run.geometry, self._run.settings["model"]["negatives_from"])
        wanted = _essentials(geometry, settings.model.negatives_from)
        if unlike := [
            f"{key} is {saved[key]} there and {wanted[key]} here"
            for key in saved
            if saved[key] != wanted[key]
        ]:
            raise InputError(f"cannot go on from {path}: {'; '.join(unlike)}")

    @property
    def words(self) -> list[str]:
        return self._run.vocabulary.words

    @property
    def settings(self) -> dict[str, Any]:
        return self._run.settings

    @property
    def points(self) -> dict[str, Tensor]:
        return {name: self._run.tables[name] for name in _TABLES}

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for points in self.points.values():
            digest.update(points.contiguous().numpy().data)
        return digest.hexdigest()

    def with_counts(self, vocabulary: Vocabulary) -> Vocabulary:
        """The new text's vocabulary, counting the old text too."""
        counts = vocabulary.counts.copy()
        counts[: len(self.words)] += self._run.vocabulary.counts
        return Vocabulary(vocabulary.words, counts)


def _essentials(geometry: Geometry, negatives_from: str) -> dict[str, Any]:
    described = geometry.describe()
    return {key: described[key] for key in ("manifold", "dim", "r1")} | {
        "negatives_from": negatives_from
    }
