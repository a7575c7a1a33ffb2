"""Sets up one stage of a plan, and turns its tables into a run."""

import logging
from dataclasses import replace
from typing import Any

import torch

from riemb.engines.choice import choose_engine
from riemb.engines.engine import Engine
from riemb.geometry import Geometry
from riemb.recipes.family import Stage, Tables
from riemb.sampling.batches import BatchSampler
from riemb.store.data_paths import stored_input
from riemb.store.run import Provenance, Run
from riemb.training.memory import check_memory, estimate
from riemb.training.plan import Plan
from riemb.training.processes import Processes

logger = logging.getLogger(__name__)


def set_up(
    plan: Plan, stage: Stage, last: Tables, processes: Processes
) -> tuple[Engine, BatchSampler]:
    """`last` holds the tables of the stage before, if there was one."""
    family, corpus, execution = plan.family, plan.corpus, plan.execution
    choice = choose_engine(plan.settings.engine, stage.recipe, execution.device)
    choice.warn()
    # The last stage is the largest, and a run that it would not fit should not begin.
    sizes = family.rows(corpus), len(corpus.tokens), processes.size
    needs = estimate(plan.stages[-1].recipe, execution, choice.engine.name, *sizes)
    memory = check_memory(needs | family.finishing_bytes(corpus), execution, processes)
    sampler, execution = family.sampler(stage, corpus, execution, memory, choice.engine.lock_free)
    problem = family.start(stage.recipe, execution, corpus, last)
    if plan.warm_start is not None:
        plan.warm_start.copy_into(problem)
    engine, title = choice.engine(problem), plan.settings.model.name
    logger.info(
        "Training %s for %s on %s%s and the %s engine",
        title if stage is plan.stages[-1] else f"the first stage of {title}",
        _counted(len(stage.epochs), "epoch"),
        execution.device
        if execution.on_gpu
        else f"cpu with {_counted(execution.threads, 'thread')}",
        f" in each of {processes.size} processes" if processes.size > 1 else "",
        engine.name,
    )
    return engine, sampler


def as_run(plan: Plan, engine: Engine, tables: Tables, log: list[dict[str, Any]]) -> Run:
    """The finished run that a stage's tables make."""
    corpus, recipe, geometry = plan.corpus, engine.problem.recipe, plan.geometry
    if recipe is plan.stages[-1].recipe:
        tables = plan.family.stored_tables(engine.problem, tables)
    else:
        documents = geometry.documents and recipe.table("documents").manifold
        geometry = Geometry(recipe.manifold(recipe.candidates), documents, recipe.similarity)
    inputs, warm = [stored_input(plan.settings.data, corpus.texts_hash)], plan.warm_start
    run = Run(
        geometry=geometry,
        tokenizer=corpus.tokenizer,
        vocabulary=warm.with_counts(corpus.vocabulary) if warm else corpus.vocabulary,
        tables=tables,
        document_lengths=torch.from_numpy(corpus.lengths) * (geometry.documents is not None),
        annotations=replace(corpus.annotations, openings=None),
        settings=replace(plan.settings, engine=engine.name),
        provenance=Provenance(dict(plan.identity), inputs=inputs, log=log),
        custom=plan.custom,
    )
    return plan.family.finish(run, corpus)


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' if number != 1 else ''}"
