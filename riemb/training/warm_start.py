"""Goes on training a saved model on new text."""

import hashlib
from pathlib import Path

from riemb.config.custom import CustomCode
from riemb.config.settings import Settings, trains_on_edges
from riemb.engines.problem import Problem
from riemb.errors import InputError
from riemb.geometry import Geometry
from riemb.recipes.family import Family
from riemb.recipes.registry import family_of
from riemb.store.folder import open_run
from riemb.text import Vocabulary

_TABLES = ("words", "contexts")


class WarmStart:
    """The saved words keep their rows and points, and new words follow them."""

    def __init__(self, family: Family, geometry: Geometry, custom: CustomCode) -> None:
        settings = family.settings
        path = Path(settings.warm_start or "").expanduser()
        if settings.output and Path(settings.output).expanduser().resolve() == path.resolve():
            raise InputError(
                f"output must not be the warm_start folder {path}, which a resumed run needs"
            )
        self.run = open_run(path, CustomCode(custom.manifold), strict=False)
        if self.run.contexts is None and not family_of(self.run).trains_on_edges:
            raise InputError(
                f"{path} holds word vectors alone; warm_start needs a run that riemb trained"
            )
        if reason := family.no_warm_start or family_of(self.run).no_warm_start:
            raise InputError(f"this model has no warm start: {reason}")
        saved = _essentials(self.run.geometry, self.run.settings)
        wanted = _essentials(geometry, settings)
        if unlike := [key for key in saved if saved[key] != wanted[key]]:
            reasons = (f"{key} is {saved[key]} there and {wanted[key]} here" for key in unlike)
            raise InputError(f"cannot warm-start from {path}: {'; '.join(reasons)}")

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for name in filter(self.run.tables.__contains__, _TABLES):
            digest.update(self.run.tables[name].contiguous().numpy().data)
        return digest.hexdigest()

    def copy_into(self, problem: Problem) -> None:
        for name in filter(self.run.tables.__contains__, _TABLES):
            problem.tables[name].points[: len(self.run.vocabulary)] = self.run.tables[name]

    def with_counts(self, vocabulary: Vocabulary) -> Vocabulary:
        """The new text's vocabulary, counting the old text too."""
        counts = vocabulary.counts.copy()
        counts[: len(self.run.vocabulary)] += self.run.vocabulary.counts
        return Vocabulary(vocabulary.words, counts)


def _essentials(geometry: Geometry, settings: Settings) -> dict[str, object]:
    described = geometry.describe() | {"negatives_from": settings.model.negatives_from}
    described["the data"] = "edges" if trains_on_edges(settings.model) else "text"
    return {key: described[key] for key in ("manifold", "dim", "r1", "negatives_from", "the data")}
