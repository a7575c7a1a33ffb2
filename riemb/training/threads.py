"""Runs an engine's work on as many threads as the engine allows."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Self

import torch

from riemb.engines.engine import Engine


class Threads:
    """Hands each result to `collect`, on the caller's thread and in the order of submission."""

    def __init__(
        self, engine: Engine, collect: Callable[[Any], None], workers: bool = False
    ) -> None:
        """Each of several `workers` computes on one thread, so that it is repeatable."""
        execution = engine.problem.execution
        self._count = (
            execution.threads if engine.lock_free or (workers and not execution.on_gpu) else 1
        )
        self._threads_each = execution.threads // self._count
        self._collect = collect
        self._gpu = engine.problem.device if engine.problem.execution.on_gpu else None
        self._running: deque[Future[Any]] = deque()

    def __enter__(self) -> Self:
        if self._gpu is not None:
            # The caller may have filled the tables on a stream that the workers do not follow.
            torch.cuda.synchronize(self._gpu)
        self._threads_before = torch.get_num_threads()
        torch.set_num_threads(self._threads_each)
        self._pool = ThreadPoolExecutor(self._count, "riemb", initializer=self._prepare)
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)
        torch.set_num_threads(self._threads_before)

    def submit(self, work: Callable[..., Any], *arguments: Any) -> None:
        self._running.append(self._pool.submit(work, *arguments))
        self.wait(leave=2 * self._count)

    def start(self, work: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Its result is not collected."""
        return self._pool.submit(work, *arguments)

    def each(self, work: Callable[..., Any], *columns: Iterable[Any]) -> list[Any]:
        return list(self._pool.map(work, *columns))

    def wait(self, leave: int = 0) -> None:
        while len(self._running) > leave:
            self._collect(self._running.popleft().result())

    def _prepare(self) -> None:
        if self._gpu is not None:
            torch.cuda.set_device(self._gpu)  # a new thread starts on GPU 0
        torch.set_num_threads(self._threads_each)
        # Decaying momenta and residuals reach denormal values, which are slow on some CPUs.
        torch.set_flush_denormal(True)
