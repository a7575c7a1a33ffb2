"""The training loop: it feeds chunks to an engine, on as many threads as the engine allows."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from riemb.text.corpus import Corpus
from riemb.training.engines.engine import Engine, Totals
from riemb.training.problem import Problem
from riemb.training.progress import Progress
from riemb.training.sampler import Chunk, Sampler

# As in word2vec, the rate falls to this share of its first value.
_LAST_RATE = 1e-4
_PROJECTED_ROWS = 1 << 14


@dataclass
class Checkpoint:
    """A run between two chunks."""

    tokens: int = 0  # corpus tokens trained so far, over all epochs
    log: list[dict[str, Any]] = field(default_factory=list)
    tensors: dict[str, Tensor] = field(default_factory=dict)


def fit(
    engine: Engine,
    corpus: Corpus,
    start: Checkpoint | None = None,
    save: Callable[[Checkpoint], None] | None = None,
    show_progress: bool = False,
) -> list[dict[str, Any]]:
    """Train the engine's tables to the end, and return the log."""
    problem, start = engine.problem, start or Checkpoint()
    settings = problem.settings
    epochs, threads = settings.train.epochs, settings.train.threads or 1
    assert epochs is not None, "the settings must be resolved"
    if start.tensors:
        engine.restore(start.tensors)
        start.tensors.clear()
    sampler = Sampler(corpus, settings.train, settings.seed, problem.device)
    epoch_tokens = len(corpus.tokens)

    def rate_after(tokens: int) -> float:
        return settings.optimizer.lr * (1 - (1 - _LAST_RATE) * tokens / (epochs * epoch_tokens))

    def train(chunk: Chunk, done: int) -> Totals:
        return engine.train(sampler.draw(chunk), rate_after(done), rate_after(done + chunk.tokens))

    def collect(leave: int) -> None:
        while len(running) > leave:
            tokens, future = running.popleft()
            totals = future.result()
            if not math.isfinite(totals.loss):
                raise _diverged("the loss", problem, progress.tokens // epoch_tokens)
            progress.add(tokens, totals, rate_after(progress.tokens + tokens))

    workers = threads if engine.lock_free else 1
    running: deque[tuple[int, Future[Totals]]] = deque()
    progress = Progress(epochs, epoch_tokens, start.tokens, start.log, show_progress)
    with closing(progress), _thread_pool(workers, threads // workers) as pool:
        done, saved_at = start.tokens, time.monotonic()
        for epoch in range(done // epoch_tokens, epochs):
            for chunk in sampler.chunks(epoch, engine.chunk_tokens, done % epoch_tokens):
                running.append((chunk.tokens, pool.submit(train, chunk, done)))
                done += chunk.tokens
                collect(leave=2 * workers)
                if save and time.monotonic() - saved_at >= settings.train.checkpoint_seconds:
                    collect(leave=0)
                    snapshot = engine.snapshot()
                    if not all(map(_is_finite, snapshot.values())):
                        raise _diverged("a table", problem, epoch)
                    save(Checkpoint(done, progress.log, snapshot))
                    saved_at = time.monotonic()
        collect(leave=0)

    engine.finish()
    for table in problem.tables.values():
        # Two threads that wrote a row at once may have left it slightly off its manifold.
        for rows in table.weight.detach().split(_PROJECTED_ROWS):
            rows.copy_(table.manifold.projx(rows))
        if not _is_finite(table.weight.detach()):
            raise _diverged("a table", problem, epochs - 1)
    return progress.log


@contextmanager
def _thread_pool(workers: int, threads_each: int) -> Iterator[ThreadPoolExecutor]:
    def prepare() -> None:
        torch.set_num_threads(threads_each)
        # Decaying momenta and residuals reach denormal values, which are slow on some CPUs.
        torch.set_flush_denormal(True)

    before = torch.get_num_threads()
    torch.set_num_threads(threads_each)
    pool = ThreadPoolExecutor(workers, "riemb", initializer=prepare)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(before)


def _is_finite(tensor: Tensor) -> bool:
    return all(bool(rows.isfinite().all()) for rows in tensor.split(_PROJECTED_ROWS))


def _diverged(what: str, problem: Problem, epoch: int) -> FloatingPointError:
    return FloatingPointError(
        f"training diverged: {what} is not finite in epoch {epoch + 1}, so no model was written. "
        f"Lower optimizer.lr (now {problem.settings.optimizer.lr:g}) or the margins"
    )
