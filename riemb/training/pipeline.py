"""Carries a plan out: claims the run's folder, trains or resumes, and commits the run."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol

from riemb.config.custom import CustomCode
from riemb.config.identity import STOPPED, folder_name
from riemb.config.settings import Settings
from riemb.errors import InputError
from riemb.recipes.family import Tables
from riemb.runtime.devices import on_device, using_threads
from riemb.store.folder import RunFolder, Unfinished, claim, open_run
from riemb.store.reuse import decide
from riemb.store.run import Run
from riemb.store.worker_files import WorkerFiles
from riemb.text.source import Source
from riemb.training.loop import Job, Log, checked_finite, fit
from riemb.training.plan import Plan, make_plan
from riemb.training.processes import Processes
from riemb.training.signals import hold_signals
from riemb.training.snapshots import joined_tables, new_files, restore, save_workers
from riemb.training.stages import as_run, set_up
from riemb.training.workers import Team

logger = logging.getLogger(__name__)


class Destination(NamedTuple):
    """Where a run goes: to `output`, or else to a folder of its own in `parent`, or nowhere."""

    output: str | None
    parent: Path | None
    overwrite: bool
    # If `output` is a sweep's folder, this finds the run's own folder in it.
    cell: Callable[[Path, Plan], Path] | None = None


class Watch(Protocol):
    def needs_run(self, plan: Plan, epoch: int) -> bool: ...

    def __call__(self, plan: Plan, run: Run | None, log: Log, folder: Path | None) -> bool:
        """After an epoch, with a copy of the run if it needs one. True ends the run."""


class Outcome(NamedTuple):
    plan: Plan
    run: Run | None  # None in every process but the leader
    folder: RunFolder | None
    trained: bool  # false if the folder already held the run


@contextmanager
def finished_run(
    planning: Callable[[], Plan],
    destination: Destination,
    processes: Processes,
    progress: bool,
    watch: Watch | None = None,
) -> Iterator[Outcome]:
    """The run, trained now unless its folder holds it. The folder stays claimed meanwhile."""
    with ExitStack() as stack:

        def prepare() -> tuple[Plan, RunFolder | None, str]:
            output, parent, overwrite, cell = destination
            if not processes.leads:
                return planning(), None, "train"
            path = Path(output).expanduser() if output else None
            # A folder that cannot be used is refused before the corpus is read.
            folder = stack.enter_context(claim(path)) if path and cell is None else None
            plan = planning()
            if path and cell is not None:
                folder = stack.enter_context(claim(cell(path, plan)))
            elif folder is None and parent is not None:
                name = folder_name(plan.settings, plan.identity)
                folder = stack.enter_context(claim(parent / name))
            return plan, folder, decide(folder, plan.identity, overwrite) if folder else "train"

        plan, folder, action = processes.together(prepare)
        own = action, plan.identity, folder and folder.path.absolute()
        actions, identities, paths = zip(*processes.gather(own), strict=True)
        if any(other != identities[0] for other in identities):
            raise InputError("the processes were started with different data or settings")
        stack.enter_context(on_device(plan.execution.device))
        run, trains = None, actions[0] != "keep"
        if trains:
            job = Job(plan.family, processes, show_progress=progress)
            run = _train(plan, paths[0] and RunFolder(paths[0]), actions[0] == "resume", job, watch)
        # The others wait while the leader scores. If they left, their torchrun would follow five
        # minutes later, and might take the rendezvous store with it, which ends the leader.
        with processes.meeting_afterwards():
            if not trains and folder is not None:
                logger.info(
                    "%s already holds this run; overwrite=true trains it again", folder.path
                )
                run = open_run(folder.path, plan.custom, strict=False)
            yield Outcome(plan, run, folder, trains)


def trained_run(settings: Settings, custom: CustomCode, source: Source, progress: bool) -> Run:
    """In this process alone, with no scores."""
    processes, destination = Processes(), Destination(settings.output, None, settings.overwrite)
    planning = partial(make_plan, settings, source, custom, processes)
    with finished_run(planning, destination, processes, progress) as outcome:
        assert outcome.run is not None
        return outcome.run


def _train(
    plan: Plan, folder: RunFolder | None, resumes: bool, job: Job, watch: Watch | None
) -> Run | None:
    """Only the leader has claimed the folder. The others write their workers' files in it."""
    processes, size, path = (
        job.processes,
        _workers(plan, job.processes),
        folder.path if folder else None,
    )
    unfinished = processes.gather(
        folder.unfinished() if folder and resumes and processes.leads else None
    )[0]
    done, log = (unfinished.tokens, unfinished.log) if unfinished else (0, [])
    if unfinished:
        logger.info("Resuming from the checkpoint in %s", path)
    job.save = partial(_save, plan, folder) if folder else None
    job.after_epoch = partial(_watch, watch, plan, path) if watch else None
    last: list[Tables] = []
    # With one thread of torch's, all that surrounds the workers is repeatable too.
    with ExitStack() as stack, using_threads(1 if size and not plan.execution.on_gpu else None):
        for stage in plan.stages:
            end = stage.epochs.stop * len(plan.corpus.tokens)
            if done > end and stage is not plan.stages[-1]:
                continue
            team = processes.together(partial(set_up, plan, stage, last, processes, size))
            if len(set(processes.gather((team.engine.lock_free, team.engine.chunk_tokens)))) > 1:
                raise InputError(
                    "the processes chose different engines or devices; name them with engine= and "
                    "device="
                )
            if not last:  # from here to the commit, a signal waits for something to be saved
                if path and processes.size > 1:
                    new_files(team, path)  # refuses a folder that some process cannot see
                if folder and unfinished:
                    processes.together(partial(_restore, team, folder, unfinished))
                stack.enter_context(processes.in_step())
                job.signals = stack.enter_context(hold_signals())
            # A run that was ended in its first stage still takes the form of its last.
            fit(team, stage._replace(epochs=range(0)) if job.ended else stage, done, log, job)
            problems, done = [worker.engine.problem for worker in team.workers], end
            last = [{name: table.points for name, table in p.tables.items()} for p in problems]
        flat = [{name: t.weight.detach() for name, t in p.tables.items()} for p in problems]
        # Signals stay held in every process until the run is on disk.
        with processes.meeting_afterwards():
            tables = joined_tables(team, flat, len(plan.corpus.offsets) - 1, path)
            if not processes.leads:
                return None
            run = as_run(plan, team.engine, tables, log)
            if job.ended and (reached := round(log[-1]["epoch"])) < plan.stages[-1].epochs.stop:
                run.provenance.identity = plan.identity | {STOPPED: reached}
            if folder is not None:
                folder.commit(run)
            return run


def _workers(plan: Plan, processes: Processes) -> int | None:
    """None where threads share the tables. Several processes have a worker for each core or GPU."""
    given, execution = plan.settings.train.workers, plan.execution
    if given is not None and given < processes.size:
        raise InputError(
            f"train.workers is {given}, which is too few for {processes.size} processes"
        )
    each = min(processes.gather(1 if execution.on_gpu else execution.threads))
    size = plan.settings.train.workers = given or (
        each * processes.size if processes.size > 1 else None
    )
    return size


def _save(plan: Plan, folder: RunFolder, team: Team, tokens: int, log: Log) -> None:
    tensors, files = save_workers(
        team, folder.path, partial(checked_finite, problem=team.engine.problem)
    )
    state = Unfinished(plan.identity, tokens, log, (files.name, files.workers) if files else None)
    team.processes.together(
        lambda: folder.checkpoint(state, tensors) if team.processes.leads else None
    )


def _restore(team: Team, folder: RunFolder, unfinished: Unfinished) -> None:
    files = WorkerFiles(folder.path, *unfinished.workers) if unfinished.workers else None
    restore(team, folder.checkpoint_tensors(), files)


def _watch(watch: Watch, plan: Plan, folder: Path | None, team: Team, log: Log) -> bool:
    run, specs = None, team.engine.problem.recipe.tables
    if watch.needs_run(plan, epoch := round(log[-1]["epoch"])):
        parts: list[Tables] = []
        for worker in team.workers:
            flat = worker.engine.snapshot()
            wanted = (t for t in specs if not parts or t.rows == "documents")
            parts.append({t.name: t.manifold.projx(flat[t.name]).clone() for t in wanted})
        tables = joined_tables(team, parts, len(plan.corpus.offsets) - 1, folder)
        if team.processes.leads:
            run = as_run(plan, team.engine, tables, list(log))
            run.provenance = run.provenance.derived(f"epoch {epoch} of a run")
    return team.processes.leads and watch(plan, run, log, folder)
