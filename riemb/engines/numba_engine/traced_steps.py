"""A manifold's own step, traced and compiled, so that it moves eight rows at once.

torch would make a few dozen passes over the rows, and its threads would wait for Python's lock.
"""

import logging
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import torch
from torch import Tensor

from riemb.engines.numba_engine.calls import buffers_of, in_large_pages
from riemb.engines.numba_engine.compilation import compiled_kernel
from riemb.engines.numba_engine.emission import emitted
from riemb.engines.numba_engine.optimizers import Buffers
from riemb.engines.numba_engine.simd.lanes import WIDTH, inlined
from riemb.engines.numba_engine.simd.matrices import (
    Matrix,
    lane_of,
    local_lanes,
    prefetch,
    row_of,
)
from riemb.engines.numba_engine.simd.products import clear, squared_norm
from riemb.engines.optimizer_state import first_state, moved
from riemb.engines.problem import Problem
from riemb.engines.summed_steps import SummedSteps
from riemb.engines.tracing.graph import Program
from riemb.engines.tracing.programs import UntraceableError, trace_values
from riemb.geometry import ManifoldEmbedding, MatrixManifold

logger = logging.getLogger(__name__)

# Threads take turns at so many rows, because the frequent words come first.
_BLOCK_ROWS = 256


class TracedStep(NamedTuple):
    """The program takes a point, its gradient, its state, the learning rate and the clipping norm.

    It gives an unused number, the new point and the new state.
    """

    program: Program
    width: int
    optimizer: str


class TracedSteps(SummedSteps):
    """A step that cannot be traced, or is too long to compile, is left to torch."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._clip, self._compiled = float(problem.recipe.optimizer.clip), []
        self.gradients = {name: in_large_pages(sums) for name, sums in self.gradients.items()}
        try:
            steps = [
                traced_step(table.manifold, problem.recipe.optimizer.name)
                for table in map(problem.tables.__getitem__, self.gradients)
            ]
        except UntraceableError as error:
            logger.info("torch moves the rows, because numba cannot trace %s in a step", error)
            return
        for name, step in zip(self.gradients, steps, strict=True):
            state = self._optimizer.state[self._tables[name]]
            sums = {"gradients": self.gradients[name], "marks": self.marks[name]}
            buffers = buffers_of(self._tables[name].detach(), state | sums, None)
            self._compiled.append((compiled_kernel(_build, step), buffers))
        self.take(0.0)  # compile now, so that the time does not count as training

    def take(self, lr: float, each: Callable[..., Iterable[Any]] = map, shares: int = 1) -> None:
        def take_share(share: int) -> None:
            for kernel, buffers in self._compiled:
                kernel(buffers, share, shares, lr, self._clip)

        if self._compiled:
            list(each(take_share, range(shares)))
        else:
            super().take(lr, each)


@lru_cache(maxsize=8)  # the words and the contexts share a manifold
def traced_step(manifold: MatrixManifold, optimizer: str) -> TracedStep:
    generator = torch.Generator().manual_seed(0)
    points = ManifoldEmbedding.random(manifold, 1, generator).weight.detach()
    names = list(first_state(optimizer, points))

    def step(points: Tensor, gradient: Tensor, *others: Tensor) -> list[Tensor]:
        *state, lr, clip = others
        given = dict(zip(names, state, strict=True))
        points, after = moved(optimizer, manifold, points, gradient.clone(), given, lr, clip)
        return [lr, points, *(after[name] for name in names)]

    def trial(size: float) -> list[Tensor]:
        gradient, momentum = size * torch.randn(2, *points.shape, generator=generator)
        state = {"momentum": manifold.proju(points, momentum / 10), "square": torch.ones(1)}
        state["steps"] = torch.full((1,), 30.0)
        return [points.clone(), gradient, *map(state.__getitem__, names), *torch.tensor([0.05, 2])]

    trials = [[part.clone() for part in trial(size)] for size in (0.1, 1.0)]
    return TracedStep(trace_values(step, trials), points.shape[1], optimizer)


def row_transfers(step: TracedStep) -> tuple[Any, Any]:
    """They copy a row and its state to one lane of the inputs, and back from the outputs."""
    width, has_momentum = step.width, step.optimizer == "adam"
    has_square, square = step.optimizer != "sgd", width * (1 + has_momentum)

    @inlined
    def read(table: Buffers, row: int, given: Matrix) -> None:
        point = row_of(table.points, row, width, 1, width)
        for at in range(width):
            given[at] = point[at]
        if has_square:
            given[width + square] = table.square[row]
        if has_momentum:
            momentum = row_of(table.momentum, row, width, 1, width)
            for at in range(width):
                given[2 * width + at] = momentum[at]
            given[width + square + 1] = table.steps[row]

    @inlined
    def write(table: Buffers, row: int, found: Matrix) -> None:
        point = row_of(table.points, row, width, 1, width)
        for at in range(width):
            point[at] = found[at]
        if has_square:
            table.square[row] = found[square]
        if has_momentum:
            momentum = row_of(table.momentum, row, width, 1, width)
            for at in range(width):
                momentum[at] = found[width + at]
            table.steps[row] += 1

    return read, write


def _build(step: TracedStep) -> Any:
    program, width, (read, write) = emitted(step.program), step.width, row_transfers(step)
    inputs, outputs = step.program.inputs, len(step.program.outputs)

    @inlined
    def read_with_gradient(table: Buffers, row: int, given: Matrix) -> None:
        gradient = row_of(table.gradients, row, width, 1, width)
        read(table, row, given)
        for at in range(width):
            given[width + at] = gradient[at]
        clear(gradient)

    @inlined
    def kernel(table: Buffers, share: int, shares: int, lr: float, clip: float) -> None:
        given, found = local_lanes(inputs, 1), local_lanes(outputs, 1)
        given[inputs - 2], given[inputs - 1] = lr, clip
        rows = len(table.marks)
        for first in range(share * _BLOCK_ROWS, rows, shares * _BLOCK_ROWS):
            row, last = first, min(first + _BLOCK_ROWS, rows)
            while row < last:
                start, count = row, 0
                while row < last and count < WIDTH:
                    if table.marks[row]:
                        if squared_norm(row_of(table.gradients, row, width, 1, width)) == 0:
                            table.marks[row] = 0
                        else:
                            read_with_gradient(table, row, lane_of(given, count))
                            count += 1
                    row += 1
                for soon in range(row, min(2 * row - start, last)):
                    if table.marks[soon]:
                        prefetch(row_of(table.points, soon, width, 1, width))
                        prefetch(row_of(table.gradients, soon, width, 1, width))
                if count:
                    program(found, given, 0)
                lane = 0
                for taken in range(start, row):
                    if table.marks[taken]:
                        write(table, taken, lane_of(found, lane))
                        table.marks[taken] = 0
                        lane += 1

    return kernel
