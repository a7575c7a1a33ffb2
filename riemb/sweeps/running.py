"""Trains, scores and saves one run, by itself or as a cell of a sweep."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from riemb.config.custom import CustomCode
from riemb.config.settings import Settings
from riemb.evaluation.monitor import Callback, Monitor
from riemb.evaluation.scoring import check_tasks, store_scores
from riemb.graphs.edges import EdgeSource
from riemb.model import Model
from riemb.runtime.devices import moved_if_it_fits
from riemb.store.reuse import as_begun
from riemb.sweeps.grids import Grid, cell_folder
from riemb.text.source import Source
from riemb.training.pipeline import Destination, finished_run
from riemb.training.plan import Plan, make_plan
from riemb.training.processes import Processes


def run_training(
    settings: Settings,
    source: Source | EdgeSource | None = None,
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
        plan = make_plan(as_begun(settings), source, custom, together)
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
