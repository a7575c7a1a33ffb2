"""The CPU engine for a manifold that has no fused step. It takes the torch engine's steps.

The threads share each batch. They add its gradients to one buffer without locks, and then each
moves some of the touched rows with the manifold's own code.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from riemb.engines.engine import BatchedEngine, Totals, decayed_lrs
from riemb.engines.numba_engine.calls import KernelCall, buffers_of, in_large_pages
from riemb.engines.numba_engine.traced_steps import TracedSteps
from riemb.engines.problem import Problem
from riemb.sampling.batches import Batch

# Fewer centre words than this are not worth another thread.
_LEAST_SHARE = 256
# A step takes runs of neighbouring words, whose windows share their rows.
_LONGEST_RUN, _LEAST_RUNS = 16, 256
# The steps that a new text takes in each epoch of its fitting.
_FITTING_STEPS = 8


class SummingEngine(BatchedEngine):
    name = "numba"
    compiled = True

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.batch_size = problem.execution.large_batch_size or self.batch_size
        self.chunk_tokens = problem.execution.chunk_tokens(
            problem.recipe.sampling.negatives, self.batch_size
        )
        for name in problem.recipe.learning:
            weight = problem.tables[name].weight
            weight.data = in_large_pages(weight.data)
        self._steps = TracedSteps(problem)
        tables = {}
        for name, table in problem.tables.items():
            sums = {}
            if name in problem.recipe.learning:
                sums = {"gradients": self._steps.gradients[name], "marks": self._steps.marks[name]}
            tables[name] = buffers_of(table.weight.detach(), sums, None)
        self._call = KernelCall(problem.recipe, tables, as_vectors=False, sums=True)

    def train(self, batch: Batch, first_lr: float, last_lr: float) -> Totals:
        arrays, steps = self._call.arrays(batch), self._centres_by_step(batch)
        threads, totals = torch.get_num_threads(), np.zeros(3)
        with ThreadPoolExecutor(threads, "riemb", _prepare_thread) as pool:
            for centres, lr in zip(steps, decayed_lrs(len(steps), first_lr, last_lr), strict=True):
                shares = max(1, min(threads, len(centres) // _LEAST_SHARE))
                totals += self._step(arrays, centres, lr, shares, pool.map if shares > 1 else map)
        torch.set_num_threads(threads)  # the pool's threads have changed the default
        loss, active, terms = totals.tolist()
        return Totals(loss, active, terms, len(batch.tokens))

    def state(self) -> dict[str, Tensor]:
        return self._steps.state()

    def _centres_by_step(self, batch: Batch) -> list[np.ndarray]:
        count = len(batch.tokens)
        if self.problem.recipe.words_learn:
            steps = self.steps_for(count)
            run = max(1, min(_LONGEST_RUN, self.batch_size // _LEAST_RUNS))
            firsts = (np.arange(step * run, count, steps * run) for step in range(steps))
            runs = ((own[:, None] + np.arange(run)).ravel() for own in firsts)
            return [own[own < count] for own in runs]
        # A word's place in its own text decides, so a text's steps do not depend on the others.
        documents, places = batch.documents.numpy(), np.arange(count)
        starts = np.maximum.accumulate(places * (np.diff(documents, prepend=-1) != 0))
        turns = (places - starts) % _FITTING_STEPS
        return [np.flatnonzero(turns == turn) for turn in range(_FITTING_STEPS)]

    def _step(
        self,
        arrays: Any,
        centres: np.ndarray,
        lr: float,
        shares: int,
        each: Callable[..., Iterable[Any]],
    ) -> np.ndarray:
        totals = list(each(partial(self._call, arrays), np.array_split(centres, shares)))
        self._steps.take(lr, each, shares)
        return np.sum(totals, 0)


def _prepare_thread() -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
