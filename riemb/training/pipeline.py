"""Carries a plan out: claims the run's folder, trains or resumes, and commits the run."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from riemb.config.identity import STOPPED, folder_name
from riemb.devices import on_device
from riemb.engines.engine import Engine
from riemb.errors import InputError
from riemb.recipes.family import Tables
from riemb.store.folder import RunFolder, Unfinished, claim, open_run
from riemb.store.reuse import decide, default_folder
from riemb.store.run import Run
from riemb.training.loop import Checkpoint, Job, fit
from riemb.training.plan import Plan
from riemb.training.processes import Processes
from riemb.training.signals import hold_signals
from riemb.training.stages import as_run, set_up

logger = logging.getLogger(__name__)


class Destination(NamedTuple):
    """Where a run goes: to `output`, or else to a folder of its own in `parent`, or nowhere."""

    output: str | None
    parent: Path | None
    overwrite: bool
    # If `output` is a sweep's folder, this finds the run's own folder in it.
    cell: Callable[[Path, Plan], Path] | None = None


# After an epoch it is given the plan, a way to copy the run so far, the log and the folder. It says
# whether the run should end.
Watch = Callable[[Plan, Callable[[], Run], list[dict[str, Any]], Path | None], bool]


class Outcome(NamedTuple):
    plan: Plan
    run: Run | None  # None in every process but the leader
    folder: RunFolder | None
    trained: bool  # false if the folder already held the run


@contextmanager
def finished_run(
    make_plan: Callable[[], Plan],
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
                return make_plan(), None, "train"
            path = Path(output).expanduser() if output else None
            # A folder that cannot be used is refused before the corpus is read.
            folder = stack.enter_context(claim(path)) if path and cell is None else None
            plan = make_plan()
            if path and cell is not None:
                folder = stack.enter_context(claim(cell(path, plan)))
            elif folder is None and parent is not None:
                name = folder_name(plan.settings, plan.identity)
                folder = stack.enter_context(claim(default_folder(parent, name, plan.identity)))
            return plan, folder, decide(folder, plan.identity, overwrite) if folder else "train"

        plan, folder, action = processes.together(prepare)
        actions, identities = zip(*processes.gather((action, plan.identity)), strict=True)
        if any(other != identities[0] for other in identities):
            raise InputError("the processes were started with different data or settings")
        stack.enter_context(on_device(plan.execution.device))
        run, trains = None, actions[0] != "keep"
        if trains:
            job = Job(plan.family, processes, show_progress=progress)
            run = _train(plan, folder, action == "resume", job, watch)
        elif folder is not None:
            logger.info("%s already holds this run; overwrite=true trains it again", folder.path)
            run = open_run(folder.path, plan.custom, strict=False)
        yield Outcome(plan, run, folder, trains)


def _train(
    plan: Plan, folder: RunFolder | None, resumes: bool, job: Job, watch: Watch | None
) -> Run | None:
    start, identity, processes = Checkpoint(), plan.identity, job.processes
    if folder is not None:
        if resumes and (unfinished := folder.unfinished()):
            logger.info("Resuming from the checkpoint in %s", folder.path)
            start = Checkpoint(unfinished.tokens, unfinished.log, folder.checkpoint_tensors())
        job.save = lambda at: folder.checkpoint(Unfinished(identity, at.tokens, at.log), at.tensors)
    corpus = plan.corpus
    tables: Tables = {}
    resumed = processes.gather(start.tokens)[0]
    with ExitStack() as stack:
        for stage in plan.stages:
            end = stage.epochs.stop * len(corpus.tokens)
            if resumed > end and stage is not plan.stages[-1]:
                continue
            engine, sampler = processes.together(partial(set_up, plan, stage, tables, processes))
            if len(set(processes.gather((engine.lock_free, engine.chunk_tokens)))) > 1:
                raise InputError(
                    "the processes chose unlike engines or devices; name them with engine= and "
                    "device="
                )
            if not tables:  # from here to the commit, a signal waits for something to be saved
                stack.enter_context(processes.in_step())
                job.signals = stack.enter_context(hold_signals())
            if watch is not None:
                job.after_epoch = partial(_watch, watch, plan, engine, folder)
            # A run that was ended in its first stage still takes the form of its last.
            stage = stage._replace(epochs=range(0)) if job.ended else stage
            start = Checkpoint(end, fit(engine, sampler, stage, start, job))
            tables = {name: table.points for name, table in engine.problem.tables.items()}
        if not processes.leads:
            return None
        run = as_run(plan, engine, tables, start.log)
        if job.ended and (reached := round(start.log[-1]["epoch"])) < plan.stages[-1].epochs.stop:
            run.provenance.identity = identity | {STOPPED: reached}
        if folder is not None:
            folder.commit(run)
    return run


def _watch(
    watch: Watch, plan: Plan, engine: Engine, folder: RunFolder | None, log: list[dict[str, Any]]
) -> bool:
    def copy_run() -> Run:
        flat = engine.snapshot()
        manifolds = {table.name: table.manifold for table in engine.problem.recipe.tables}
        tables = {name: m.unflatten(m.projx(flat[name]).clone()) for name, m in manifolds.items()}
        run = as_run(plan, engine, tables, list(log))
        run.provenance = run.provenance.derived(f"epoch {log[-1]['epoch']:g} of a run")
        return run

    return watch(plan, copy_run, log, folder.path if folder else None)
