"""The training loop: runs a stage's rounds, logs them, and stops for checkpoints and signals."""

import logging
import math
import signal
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from riemb.engines.engine import Engine, Totals
from riemb.engines.losses import OwnLoss
from riemb.engines.problem import Problem
from riemb.errors import DivergedError
from riemb.geometry import GeooptManifold
from riemb.recipes.family import Family, Stage
from riemb.training.processes import Processes
from riemb.training.progress import Progress
from riemb.training.rounds import Schedule, lock_free_rounds, merged_rounds
from riemb.training.signals import HeldSignals
from riemb.training.threads import Threads
from riemb.training.workers import Team

logger = logging.getLogger(__name__)

# As in word2vec, the learning rate falls to this share of its first value.
_LAST_LR_SHARE = 1e-4
_PROJECTED_ROWS = 1 << 14


Log = list[dict[str, Any]]


@dataclass
class Job:
    """What surrounds a run. Every process calls `save` and `after_epoch`."""

    family: Family
    processes: Processes = field(default_factory=Processes)
    signals: HeldSignals = field(default_factory=HeldSignals)
    save: Callable[[Team, int, Log], None] | None = None  # with the tokens trained so far
    show_progress: bool = False
    # True from the leader ends the run, and sets `ended`.
    after_epoch: Callable[[Team, Log], bool] | None = None
    ended: bool = False


def fit(team: Team, stage: Stage, start: int, log: Log, job: Job) -> None:
    """Train from so many tokens, over all epochs, to the stage's end. It adds to the log."""
    epochs, processes, problem = stage.epochs, job.processes, team.engine.problem
    progress = Progress(epochs.stop, team.tokens, start, log, job.show_progress and processes.leads)

    def lr_after(tokens: float) -> float:
        span = stage.decay or epochs
        share = (tokens - span.start * team.tokens) / (len(span) * team.tokens)
        rise = min(1, share / stage.warm_up) if stage.warm_up else 1
        return rise * decayed_lr(problem.recipe.optimizer.lr, share)

    def count(result: tuple[int, Totals]) -> None:
        tokens, totals = result
        if not math.isfinite(totals.loss):
            raise _diverged("the loss", problem)
        progress.add(tokens, totals, lr_after(progress.tokens + tokens))

    rounds = lock_free_rounds if team.size is None else merged_rounds
    with closing(progress), Threads(team.engine, count, team.size is not None) as threads:
        saved_at = time.monotonic()
        for done in rounds(team, threads, Schedule(start, epochs.stop, lr_after)):
            if job.after_epoch is not None and done % team.tokens == 0:
                threads.wait()
                with progress.paused():
                    job.ended = processes.gather(job.after_epoch(team, log), patiently=True)[0]
                if job.ended:
                    break
            is_late = time.monotonic() - saved_at >= job.family.settings.train.checkpoint_seconds
            due, stop = _shared_state(job, is_late)
            if job.save is not None and (due or stop):
                threads.wait()
                job.save(team, done, log)
                saved_at = time.monotonic()
                if stop:
                    names = " and ".join(signal.Signals(number).name for number in sorted(stop))
                    logger.info("\n%s: checkpoint saved; the same command resumes from it", names)
            if stop:
                # Asking again lets this checkpoint serve the signals that came meanwhile.
                job.signals.deliver(_shared_state(job, False)[1])
        threads.wait()
    processes.together(lambda: list(map(finish, (w.engine for w in team.workers))))


def _shared_state(job: Job, is_late: bool) -> tuple[bool, set[int]]:
    """Whether any process wants a checkpoint, and the signals that any has received."""
    late, pending = zip(*job.processes.gather((is_late, job.signals.pending)), strict=True)
    return any(late), set().union(*pending)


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
    checked_finite({name: table.weight.detach() for name, table in tables.items()}, engine.problem)


def checked_finite(tensors: dict[str, Tensor], problem: Problem) -> dict[str, Tensor]:
    for tensor in tensors.values():
        if not all(bool(rows.isfinite().all()) for rows in tensor.split(_PROJECTED_ROWS)):
            raise _diverged("a table", problem)
    return tensors


def _diverged(what: str, problem: Problem) -> DivergedError:
    recipe = problem.recipe
    suspects = []
    if recipe.similarity.is_own:
        suspects.append(f"the similarity {recipe.similarity.title}")
    if isinstance(recipe.loss, OwnLoss):
        suspects.append(f"the objective {recipe.loss.name}")
    advice = f"Lower optimizer.lr (now {recipe.optimizer.lr:g}) or the margins"
    manifold = recipe.manifold(recipe.candidates)
    if isinstance(manifold, GeooptManifold):
        advice = f"Points of {manifold.name} may have gone where float32 cannot hold them. {advice}"
    if suspects:
        advice = f"Check {' and '.join(suspects)} for a value or a gradient that is NaN or infinite"
    return DivergedError(
        f"training diverged: {what} is not finite, so no model was written, and any earlier "
        f"checkpoint is kept. {advice}"
    )
