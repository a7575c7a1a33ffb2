"""`riemb.train`: settings and text in; a trained, scored and saved model out."""

import os
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

from riemb.config.custom import CustomCode
from riemb.config.inputs import given_source
from riemb.config.keywords import settings_from_keywords
from riemb.config.settings import Settings
from riemb.devices import moved_if_it_fits
from riemb.errors import InputError
from riemb.evaluation.monitor import Callback, Monitor
from riemb.evaluation.scoring import check_tasks, store_scores
from riemb.model import Model
from riemb.sweeps.grids import Grid, cell_folder
from riemb.text.source import Source
from riemb.text.tokenizer import own_name
from riemb.training.pipeline import Destination, finished_run
from riemb.training.plan import Plan, make_plan
from riemb.training.processes import Processes


def train(
    texts: str | os.PathLike[str] | Iterable[str] | Iterable[Sequence[str]] | None = None,
    *,
    labels: Iterable[Any] | None = None,
    splits: Iterable[str] | None = None,
    ids: Iterable[Any] | None = None,
    progress: bool = True,
    callbacks: Sequence[Callback] = (),
    **settings: Any,
) -> Model:
    """Train a model, as `riemb train` does. Nothing is written unless `output` is given.

    `texts` is the path of a file or folder, or any iterable of strings or of token lists; without
    it, the keyword `data` names a data set. `labels`, `splits` and `ids` go with an iterable. The
    other keywords are the last parts of the command line's keys:

        riemb.train("corpus.txt", model="grassmann", r2=3, epochs=20)

    `manifold`, `similarity` and `family` may also be classes of your own. `tokenizer` may be a
    function from a text to its tokens, and `objective` one from a pair's score and its negatives'
    to the loss.

    Each of the `callbacks` is called after each epoch with a copy of the model and the log's last
    record. If one returns True, the run ends there, and is saved as stopped early.
    """
    if texts is not None and "data" in settings:
        raise InputError("give texts or the name of a data set, not both")
    given = {key: settings[key] for key in CustomCode._fields if callable(settings.get(key))}
    custom = CustomCode(**given)
    settings |= {key: own_name(part) for key, part in given.items()}
    if custom.manifold is not None:
        del settings["manifold"]
    chosen = settings_from_keywords(settings)
    source = given_source(texts, labels, splits, ids, chosen.data)
    model, _, _ = run_training(
        chosen, source, custom=custom, show_progress=progress, callbacks=callbacks
    )
    assert model is not None
    return model


def run_training(
    settings: Settings,
    source: Source | None = None,
    *,
    custom: CustomCode = CustomCode(),  # noqa: B008
    default_parent: Path | None = None,
    show_progress: bool = False,
    processes: Processes | None = None,
    callbacks: Sequence[Callback] = (),
    cell: dict[str, str] | None = None,
) -> tuple[Model | None, Path | None, bool]:
    """Train and score. Gives the leader's model, its folder, and whether it had to be trained.

    With a `cell`'s swept values, the settings' output is the folder of the whole sweep.
    """
    together = processes or Processes()

    def checked_plan() -> Plan:
        plan = make_plan(settings, source, custom, together)
        if settings.evaluate or settings.train.evaluate_every:
            check_tasks(settings.task, plan.corpus if plan.family.has_documents else None)
        return plan

    def find_cell(sweep: Path, plan: Plan) -> Path:
        grid = Grid(sweep, cell or {})
        return cell_folder(grid, plan.identity, asdict(plan.settings), settings.overwrite)

    in_sweep = None if cell is None else find_cell
    destination = Destination(settings.output, default_parent, settings.overwrite, in_sweep)
    callbacks = [callbacks] if callable(callbacks) else list(callbacks)
    monitor = Monitor(settings, callbacks, bool(settings.output or default_parent))
    watch = monitor if monitor.is_needed else None
    with (
        closing(monitor),
        finished_run(checked_plan, destination, together, show_progress, watch) as outcome,
    ):
        plan, run, folder, trained = outcome
        if run is None:
            return None, None, trained
        model = moved_if_it_fits(Model.of(run), plan.execution.device)
        # Scores come after the commit, so that a failure among them cannot cost the training.
        if settings.evaluate:
            store_scores(
                model, folder, settings.task, texts=plan.corpus.bags, threads=plan.execution.threads
            )
        monitor.finish(plan, model)
        return model, folder.path if folder else None, trained
