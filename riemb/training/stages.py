"""Sets up one stage of a plan, and turns its tables into a run."""

import logging
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import numpy as np
import torch

from riemb.engines.choice import choose_engine
from riemb.engines.engine import Engine
from riemb.geometry import Geometry
from riemb.recipes.family import Stage, Tables
from riemb.sampling.shares import deal
from riemb.store.data_paths import stored_input
from riemb.store.run import Provenance, Run
from riemb.training.memory import check_memory, estimate
from riemb.training.plan import Plan
from riemb.training.processes import Processes
from riemb.training.workers import Team, Worker, document_tables

logger = logging.getLogger(__name__)

_MOST_IMBALANCE = 1.25


def set_up(
    plan: Plan, stage: Stage, last: list[Tables], processes: Processes, size: int | None
) -> Team:
    """This process's share of so many workers. `last` holds their tables of any stage before."""
    family, corpus, execution = plan.family, plan.corpus, plan.execution
    choice = choose_engine(plan.settings.engine, stage.recipe, execution.device)
    choice.warn()
    numbers = processes.share_of(size or 1)
    # The last stage is the largest, and a run that it would not fit should not begin.
    sizes = family.rows(corpus), len(corpus.tokens), len(numbers), size or 1
    needs = estimate(plan.stages[-1].recipe, execution, choice.engine.name, *sizes)
    needs |= family.finishing_bytes(corpus) if processes.size == 1 else {}
    memory = check_memory(needs, execution, processes)
    sampler, execution = family.sampler(stage, corpus, execution, memory, choice.engine.compiled)
    owners = _owners(corpus.lengths, size) if size and document_tables(stage.recipe) else None
    workers = []
    for number, earlier in zip_longest(numbers, last):
        rows = None if owners is None else torch.from_numpy(np.flatnonzero(owners == number))
        problem = family.start(
            stage.recipe, replace(execution, documents=rows), corpus, earlier or {}
        )
        if plan.warm_start is not None:
            plan.warm_start.copy_into(problem)
            family.place_new_rows(problem, corpus, len(plan.warm_start.run.vocabulary))
        share = sampler.share(number, size, rows) if size else sampler
        workers.append(Worker(number, choice.engine(problem), share, family))
    title = plan.settings.model.name
    logger.info(
        "Training %s for %s on %s%s and the %s engine%s",
        title if stage is plan.stages[-1] else f"the first stage of {title}",
        _counted(len(stage.epochs), "epoch"),
        execution.device
        if execution.on_gpu
        else f"cpu with {_counted(execution.threads, 'thread')}",
        f" in each of {processes.size} processes" if processes.size > 1 else "",
        choice.engine.name,
        f", as {_counted(size, 'worker')}" if size else "",
    )
    return Team(workers, size, sampler.tokens, processes)


def _owners(lengths: np.ndarray, workers: int) -> np.ndarray:
    owners = deal(lengths, workers)
    if (most := np.bincount(owners, lengths).max() / lengths.sum()) > _MOST_IMBALANCE / workers:
        logger.warning(
            "The documents are too few or too long to share evenly: one of the %d workers has "
            "%.0f%% of the tokens, and the others will wait for it",
            *(workers, 100 * most),
        )
    return owners


def as_run(plan: Plan, engine: Engine, tables: Tables, log: list[dict[str, Any]]) -> Run:
    """The finished run that a stage's flat tables make."""
    corpus, recipe, geometry = plan.corpus, engine.problem.recipe, plan.geometry
    tables = {table.name: table.manifold.unflatten(tables[table.name]) for table in recipe.tables}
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
