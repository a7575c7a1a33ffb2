"""The training loop: feeds chunks to an engine, merges the processes' tables, and checkpoints."""

import logging
import math
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from riemb.engines.engine import Engine, Totals
from riemb.engines.losses import OwnLoss
from riemb.engines.problem import Problem
from riemb.errors import DivergedError
from riemb.recipes.family import Family, Stage
from riemb.sampling.batches import BatchSampler, Chunk
from riemb.training.merging import Merger
from riemb.training.processes import Processes
from riemb.training.progress import Progress
from riemb.training.signals import HeldSignals
from riemb.training.workers import Workers

logger = logging.getLogger(__name__)

# As in word2vec, the learning rate falls to this share of its first value.
_LAST_LR_SHARE = 1e-4
_PROJECTED_ROWS = 1 << 14


@dataclass
class Checkpoint:
    """A run between two chunks."""

    tokens: int = 0  # corpus tokens trained so far, over all epochs
    log: list[dict[str, Any]] = field(default_factory=list)
    tensors: dict[str, Tensor] = field(default_factory=dict)


@dataclass
class Job:
    """What surrounds a run."""

    family: Family
    processes: Processes = field(default_factory=Processes)
    signals: HeldSignals = field(default_factory=HeldSignals)
    save: Callable[[Checkpoint], None] | None = None  # the leader's alone
    show_progress: bool = False
    # The leader calls it with the log after each epoch. True ends the run, and sets `ended`.
    after_epoch: Callable[[list[dict[str, Any]]], bool] | None = None
    ended: bool = False


def fit(
    engine: Engine, sampler: BatchSampler, stage: Stage, start: Checkpoint, job: Job
) -> list[dict[str, Any]]:
    """Train the engine's tables from the leader's `start` to the end, and return the log."""
    epochs, processes = stage.epochs, job.processes
    done = _restore(engine, start, processes)
    merger = Merger(engine.live_tables(), processes) if processes.size > 1 else None
    progress = Progress(
        epochs.stop, sampler.tokens, done, start.log, job.show_progress and processes.leads
    )

    def lr_after(tokens: int) -> float:
        span = stage.decay or epochs
        share = (tokens - span.start * sampler.tokens) / (len(span) * sampler.tokens)
        return decayed_lr(engine.problem.recipe.optimizer.lr, share)

    def train(chunk: Chunk | None, before: int, tokens: int) -> tuple[int, Totals]:
        if chunk is None:
            return tokens, Totals()
        batch = job.family.prepare(sampler.draw(chunk), engine.problem, engine.lock_free)
        return tokens, engine.train(batch, lr_after(before), lr_after(before + tokens))

    def count(result: tuple[int, Totals]) -> None:
        tokens, totals = result
        if not math.isfinite(totals.loss):
            raise _diverged("the loss", engine.problem)
        progress.add(tokens, totals, lr_after(progress.tokens + tokens))

    with closing(progress), Workers(engine, count) as workers:
        saved_at = time.monotonic()
        for turns in _rounds(engine, sampler, stage, done, job):
            for chunks in turns:
                tokens = sum(chunk.tokens for chunk in chunks)
                has_own = processes.index < len(chunks)
                own = sampler.read_ahead(chunks[processes.index]) if has_own else None
                workers.submit(train, own, done, tokens)
                done += tokens
            if merger is not None:
                workers.wait()
                merger.merge()
            if job.after_epoch is not None and done % sampler.tokens == 0:
                workers.wait()
                with progress.paused():
                    ends = processes.leads and job.after_epoch(progress.log)
                    job.ended = processes.gather(ends)[0]
                if job.ended:
                    break
            due = time.monotonic() - saved_at >= job.family.settings.train.checkpoint_seconds
            stop = _waiting_signals(job)
            if job.save is not None and (due or stop):
                workers.wait()
                job.save(Checkpoint(done, progress.log, _finite(engine.snapshot(), engine.problem)))
                saved_at = time.monotonic()
                if stop:
                    names = " and ".join(signal.Signals(number).name for number in sorted(stop))
                    logger.info("\n%s: checkpoint saved; the same command resumes from it", names)
            if stop:
                # Asking again keeps every process here until the leader has saved, and lets this
                # checkpoint serve the signals that came meanwhile.
                job.signals.deliver(_waiting_signals(job))
        workers.wait()
    finish(engine)
    return progress.log


def _waiting_signals(job: Job) -> set[int]:
    """Those that any process has received."""
    return set().union(*job.processes.gather(job.signals.pending))


def decayed_lr(first: float, share_done: float) -> float:
    return first * (1 - (1 - _LAST_LR_SHARE) * share_done)


def finish(engine: Engine) -> None:
    """Bring the trained tables up to date and onto their manifolds, or raise if they diverged."""
    engine.finish()
    tables = {name: engine.problem.tables[name] for name in engine.problem.recipe.learning}
    for table in tables.values():
        # Two threads that wrote a row at once may have left it slightly off its manifold.
        for rows in table.weight.detach().split(_PROJECTED_ROWS):
            rows.copy_(table.manifold.projx(rows))
    _finite({name: table.weight.detach() for name, table in tables.items()}, engine.problem)


def _restore(engine: Engine, start: Checkpoint, processes: Processes) -> int:
    """Give every process the leader's tables and state; return the tokens that they have seen."""
    if start.tensors:
        engine.restore(start.tensors)
        start.tensors.clear()
    for tensor in engine.live_tensors().values():
        processes.copy_from_leader(tensor)
    return processes.gather(start.tokens)[0]


def _rounds(
    engine: Engine, sampler: BatchSampler, stage: Stage, done: int, job: Job
) -> Iterator[list[list[Chunk]]]:
    """The work between merges, as turns in which each process takes one chunk.

    It depends on nothing that differs between processes, so all of them merge equally often.
    """
    processes, merge_tokens = job.processes.size, job.family.settings.train.merge_tokens
    interval = merge_tokens if processes > 1 else engine.chunk_tokens
    rounds = math.ceil(sampler.tokens / (processes * interval))
    turns = math.ceil(sampler.tokens / (rounds * processes * engine.chunk_tokens))
    first_epoch, skip = divmod(done, sampler.tokens)
    for epoch in range(first_epoch, stage.epochs.stop):
        chunks = list(sampler.chunks(epoch, rounds * turns * processes, skip))
        yield from _grouped(_grouped(chunks, processes), turns)
        skip = 0


def _grouped(items: list[Any], size: int) -> list[list[Any]]:
    return [items[at : at + size] for at in range(0, len(items), size)]


def _finite(tensors: dict[str, Tensor], problem: Problem) -> dict[str, Tensor]:
    for tensor in tensors.values():
        if not all(bool(rows.isfinite().all()) for rows in tensor.split(_PROJECTED_ROWS)):
            raise _diverged("a table", problem)
    return tensors


def _diverged(what: str, problem: Problem) -> DivergedError:
    recipe = problem.recipe
    own = [f"the similarity {recipe.similarity.title}"] * recipe.similarity.is_own
    own += [f"the objective {recipe.loss.name}"] * isinstance(recipe.loss, OwnLoss)
    advice = f"Lower optimizer.lr (now {recipe.optimizer.lr:g}) or the margins"
    if own:
        advice = f"Check {' and '.join(own)} for a value or a gradient that is NaN or infinite"
    return DivergedError(
        f"training diverged: {what} is not finite, so no model was written, and any earlier "
        f"checkpoint is kept. {advice}"
    )
