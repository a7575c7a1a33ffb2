"""Carries a plan out: claims the run's folder, trains or resumes, and commits the run."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from riemb.devices import on_device
from riemb.engines.engine import Engine
from riemb.errors import InputError
from riemb.geometry import Geometry
from riemb.runs.finishing import finished_tables
from riemb.runs.folder import RunFolder, Unfinished, claim, open_run
from riemb.runs.grids import Grid, cell_folder
from riemb.runs.identity import decide, default_folder
from riemb.runs.indexing import as_densities
from riemb.runs.migration import STOPPED
from riemb.runs.own_parts import OwnParts
from riemb.runs.plan import Plan
from riemb.runs.run_files import Run
from riemb.runs.stages import set_up
from riemb.training.loop import Checkpoint, Job, fit
from riemb.training.processes import Processes
from riemb.training.signals import hold_signals

logger = logging.getLogger(__name__)


class Destination(NamedTuple):
    """Where a run goes: to `output`, or else to a folder of its own in `parent`, or nowhere."""

    output: str | None
    parent: Path | None
    overwrite: bool
    cell: dict[str, str] | None = None  # its swept values, if `output` is a sweep's folder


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
                path = cell_folder(Grid(path, cell), plan.identity, plan.settings, overwrite)
                folder = stack.enter_context(claim(path))
            elif folder is None and parent is not None:
                folder = stack.enter_context(
                    claim(default_folder(parent, plan.folder_name, plan.identity))
                )
            return plan, folder, decide(folder, plan.identity, overwrite) if folder else "train"

        plan, folder, action = processes.together(prepare)
        actions, identities = zip(*processes.gather((action, dict(plan.identity))), strict=True)
        if any(other != identities[0] for other in identities):
            raise InputError("the processes were started with different data or settings")
        stack.enter_context(on_device(plan.execution.device))
        run, trains = None, actions[0] != "keep"
        if trains:
            run = _train(
                plan, folder, action == "resume", Job(processes, show_progress=progress), watch
            )
        elif folder is not None:
            logger.info("%s already holds this run; overwrite=true trains it again", folder.path)
            own = OwnParts(tokenizer=plan.own.tokenizer) if plan.densities.rank else plan.own
            run = open_run(folder.path, own)
        yield Outcome(plan, run if processes.leads else None, folder, trains)


def _train(
    plan: Plan, folder: RunFolder | None, resumes: bool, job: Job, watch: Watch | None
) -> Run:
    start, identity, processes = Checkpoint(), dict(plan.identity), job.processes
    if folder is not None:
        if resumes and (unfinished := folder.unfinished()):
            logger.info("Resuming from the checkpoint in %s", folder.path)
            start = Checkpoint(unfinished.tokens, unfinished.log, folder.checkpoint_tensors())
        job.save = lambda at: folder.checkpoint(Unfinished(identity, at.tokens, at.log), at.tensors)
    corpus = plan.corpus
    tables: dict[str, Tensor] = {}
    resumed = processes.gather(start.tokens)[0]
    with ExitStack() as stack:
        for stage in plan.stages:
            end = stage.schedule.epochs.stop * len(corpus.tokens)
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
            as_run = partial(_as_run, plan, engine)
            if watch is not None:
                job.after_epoch = partial(_watch, watch, plan, engine, as_run, folder)
            # A run that was ended in its first stage still takes the form of its last.
            schedule = replace(stage.schedule, epochs=range(0)) if job.ended else stage.schedule
            start = Checkpoint(end, fit(engine, sampler, schedule, start, job))
            tables = {name: table.points for name, table in engine.problem.tables.items()}
        run = as_run(tables, start.log, processes.leads)
        reached = round(start.log[-1]["epoch"]) if job.ended and processes.leads else None
        if reached is not None and reached < plan.stages[-1].schedule.epochs.stop:
            run.identity[STOPPED] = reached
        if folder is not None:
            folder.commit(run)
    return run


def _as_run(
    plan: Plan,
    engine: Engine,
    tables: dict[str, Tensor],
    log: list[dict[str, Any]],
    is_wanted: bool = True,
) -> Run:
    """The run that these tables make. Its tables are finished only if it `is_wanted`."""
    corpus, recipe = plan.corpus, engine.problem.recipe
    lengths = torch.from_numpy(corpus.lengths)
    documents = recipe.manifold(recipe.document) if recipe.document else None
    is_last = recipe is plan.stages[-1].recipe
    run = Run(
        geometry=plan.geometry
        if is_last
        else Geometry(recipe.manifold(recipe.candidates), documents, recipe.similarity),
        tokenizer=corpus.tokenizer,
        vocabulary=plan.vocabulary,
        tables=finished_tables(plan, engine.problem, tables) if is_last and is_wanted else tables,
        document_lengths=lengths if documents else torch.zeros_like(lengths),
        annotations=replace(corpus.annotations, openings=None),
        settings={**plan.settings, "engine": engine.name},
        identity=dict(plan.identity),
        log=log,
        objective=plan.own.objective,
    )
    return (
        as_densities(run, corpus.bags, plan.densities) if plan.densities.rank and is_wanted else run
    )


def _watch(
    watch: Watch,
    plan: Plan,
    engine: Engine,
    as_run: Callable[..., Run],
    folder: RunFolder | None,
    log: list[dict[str, Any]],
) -> bool:
    def copy_run() -> Run:
        flat = engine.snapshot()
        manifolds = {table.name: table.manifold for table in engine.problem.recipe.tables}
        tables = {name: m.unflatten(m.projx(flat[name]).clone()) for name, m in manifolds.items()}
        # Saved, an epoch's model must not pass for the finished run.
        return replace(as_run(tables, list(log)), identity={"epoch": log[-1]["epoch"]})

    return watch(plan, copy_run, log, folder.path if folder else None)
