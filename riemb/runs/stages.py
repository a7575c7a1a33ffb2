"""Sets up one stage of a plan: its tables, its engine and its sampler."""

import logging

import torch
from torch import Tensor

from riemb.engines.choice import choose_engine
from riemb.engines.engine import Engine
from riemb.engines.problem import Execution, Problem
from riemb.recipes.recipe import Cooccurrences
from riemb.runs.plan import Plan, Stage
from riemb.sampling.pairs import PairSampler
from riemb.sampling.windows import Chunk, Draws, Sampler
from riemb.text.subwords import piece_table
from riemb.training.memory import Sizes, check_memory
from riemb.training.processes import Processes
from riemb.training.senses import SenseSampler, split
from riemb.training.signed_start import widen

logger = logging.getLogger(__name__)


def set_up(
    plan: Plan, stage: Stage, signed: dict[str, Tensor], processes: Processes
) -> tuple[Engine, Draws]:
    """`signed` holds the tables of the stage on the sphere, if one came before."""
    recipe, execution, corpus = stage.recipe, plan.execution, plan.corpus
    choice = choose_engine(plan.engine, recipe, execution.device)
    choice.warn()
    # The last stage is the largest, and a run that it would not fit should not begin.
    last, words = plan.stages[-1].recipe, len(corpus.vocabulary)
    rows = {"words": words, "documents": len(corpus.lengths)}
    rows |= {"pieces": words + plan.buckets, "senses": words * last.senses}
    sizes = Sizes(tokens=len(corpus.tokens), density_rank=plan.densities.rank, **rows)
    room = check_memory(last, execution, choice.engine.name, sizes, processes)
    if isinstance(recipe.sampling, Cooccurrences):
        pairs = PairSampler(corpus, recipe.sampling, plan.seed, execution.device, room)
        # A batch counts groups of pairs, whose number is known only now.
        given, epochs = plan.settings["train"]["batch_size"], len(stage.schedule.epochs)
        execution = execution.for_pairs(given, pairs.groups, epochs)

    engine = choice.engine(_problem(plan, stage, execution, rows, signed))
    threads = _counted(execution.threads, "thread")
    logger.info(
        "Training %s for %s on %s%s and the %s engine",
        plan.title if stage is plan.stages[-1] else f"a signed start for {plan.title}",
        _counted(len(stage.schedule.epochs), "epoch"),
        execution.device if execution.on_card else f"cpu with {threads}",
        *(f" in each of {processes.size} processes" if processes.size > 1 else "", engine.name),
    )
    if isinstance(recipe.sampling, Cooccurrences):
        return engine, pairs
    resident = corpus.tokens.nbytes <= room or not execution.on_card
    if not resident:
        logger.info("The corpus does not fit beside the tables, so it is read chunk by chunk")
    texts = corpus.bags, corpus.vocabulary.counts
    sampler = Sampler(
        *texts,
        recipe.sampling,
        plan.seed,
        execution.device,
        resident=resident,
        compiled=engine.lock_free,
    )
    if engine.lock_free:  # compile now, so that the time does not count as training
        sampler.draw(Chunk(0, torch.arange(0), 0))
    if not recipe.senses:
        return engine, sampler
    return engine, SenseSampler(sampler, engine.problem, engine.lock_free)


def _problem(
    plan: Plan, stage: Stage, execution: Execution, rows: dict[str, int], signed: dict[str, Tensor]
) -> Problem:
    vocabulary, signed = plan.corpus.vocabulary, dict(signed)
    pieces = torch.from_numpy(piece_table(vocabulary.words, plan.buckets)) if plan.buckets else None
    problem = Problem.start(stage.recipe, execution, plan.seed, pieces, **rows)
    for name, points in plan.first_rows.items():
        problem.tables[name].points[: len(points)] = points
    if stage.recipe.senses:
        least = plan.settings["model"]["split_count"]
        split(problem, vocabulary.counts, least, signed.pop("words", None))
    # The default's few last epochs would leave random columns as noise. Many epochs with the
    # thesis's recipe classify better from random ones.
    is_default = plan.settings["train"]["sphere_epochs"] is None
    for name, vectors in signed.items():
        widen(problem.tables[name], vectors, share_columns=is_default and name == "documents")
    return problem


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' if number != 1 else ''}"
