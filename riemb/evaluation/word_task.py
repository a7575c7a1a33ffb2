"""Tasks that score a model's words: on benchmark files, or by themselves."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from riemb.analysis.isotropy import isotropy
from riemb.config.settings import TaskSettings
from riemb.datasets.downloads import find_data_file
from riemb.evaluation.task import Request, Scores, Task, available, refuse_data
from riemb.io.lines import plain_name
from riemb.model import Model


@dataclass(frozen=True)
class WordTask(Task):
    data_sets: dict[str, str]  # the file of each
    score: Callable[[Model, Path, TaskSettings], dict[str, Scores]]  # by section; "" is the whole
    options: tuple[str, ...] = ("score_column",)

    def files(self, model: Model, request: Request) -> list[Path]:
        return list(self._paths(request).values())

    def _paths(self, request: Request) -> dict[str, Path]:
        if request.file is not None:
            return {plain_name(request.file).stem: request.file}
        files = self.data_sets
        return available(request, list(files), lambda name: find_data_file(files[name]))

    def scores(self, model: Model, request: Request) -> dict[str, Scores]:
        paths = self._paths(request)
        return {
            f"{name}/{section}" if section else name: scores
            for name, path in paths.items()
            for section, scores in self.score(model, path, request.options).items()
        }


class Isotropy(Task):
    def scores(self, model: Model, request: Request) -> dict[str, Scores]:
        refuse_data(request)
        return {"words": isotropy(model)}
