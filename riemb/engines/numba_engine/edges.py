"""The CPU engine for edges. It steps after each child, without locks.

A child's parents and negatives lie in the lanes, eight to a group. Both the similarity and the
manifold's step are traced on the points' own entries, so the kernel knows no geometry.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from riemb.engines.engine import Engine, Totals
from riemb.engines.fusion import trace_pair
from riemb.engines.numba_engine.calls import buffers_of, in_large_pages
from riemb.engines.numba_engine.compilation import compiled_kernel
from riemb.engines.numba_engine.emission import emitted
from riemb.engines.numba_engine.optimizers import Buffers
from riemb.engines.numba_engine.simd.lanes import WIDTH, inlined, spread, total, weighted
from riemb.engines.numba_engine.simd.matrices import (
    Matrix,
    block,
    lane_of,
    lanes_at,
    local_floats,
    local_lanes,
    prefetch,
    row_of,
)
from riemb.engines.numba_engine.traced_steps import TracedStep, row_transfers, traced_step
from riemb.engines.optimizer_state import first_state
from riemb.engines.problem import Problem
from riemb.engines.tracing.graph import Program
from riemb.sampling.batches import Batch


class _Shape(NamedTuple):
    similarity: Program
    step: TracedStep
    places: int


class EdgeEngine(Engine):
    name = "numba"
    compiled = lock_free = True
    chunk_tokens = 1 << 12
    merge_tokens = 1 << 13

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        recipe, buffers = problem.recipe, {}
        self._moments = {}
        for name, table in problem.tables.items():
            points = table.weight.data = in_large_pages(table.weight.data)
            self._moments[name] = first_state(recipe.optimizer.name, points)
            buffers[name] = buffers_of(points, self._moments[name], None)
        self._tables = buffers[recipe.candidates.table], buffers[recipe.window.table]
        step = traced_step(recipe.manifold(recipe.window), recipe.optimizer.name)
        self._kernel = compiled_kernel(
            _build, _Shape(trace_pair(recipe), step, recipe.sampling.reach)
        )
        # Compile now, so that the time does not count as training.
        nothing = np.zeros((0, recipe.sampling.reach), np.int64)
        self._run(np.zeros(0, np.int64), nothing, nothing.astype(np.float32), np.zeros(0))

    def train(self, batch: Batch, first_lr: float, last_lr: float) -> Totals:
        assert batch.pair_targets is not None
        parts = batch.tokens, batch.window_rows, batch.pair_targets
        lrs = np.linspace(first_lr, last_lr, len(batch.tokens), endpoint=False)
        loss, active, terms = self._run(
            *(np.ascontiguousarray(part.numpy()) for part in parts), lrs
        )
        return Totals(loss, active, terms, len(lrs))

    def state(self) -> dict[str, Tensor]:
        return {f"{name}.{k}": v for name, own in self._moments.items() for k, v in own.items()}

    def _run(self, *arrays: np.ndarray) -> Any:
        recipe = self.problem.recipe
        numbers = float(recipe.window.target), float(recipe.optimizer.clip)
        return self._kernel(*self._tables, *arrays, *numbers)


@inlined
def _softmax(slopes: Matrix, scores: Matrix, kinds: Matrix, scale: float) -> tuple[float, int, int]:
    """Writes the slopes of `losses.group_softmax`, and gives its loss, active terms and terms."""
    top, summed = -np.float32(math.inf), np.float32(0)
    for at in range(scores.rows):
        top = max(top, scores[at]) if kinds[at] < 0 else top
    for at in range(scores.rows):
        slopes[at] = math.exp(np.float32(scale * (scores[at] - top))) if kinds[at] < 0 else 0
        summed += slopes[at]
    loss, pull, active, terms = 0.0, 0.0, 0, 0
    for at in range(scores.rows if summed != 0 else 0):
        if kinds[at] > 0:
            gap = np.float32(scale * (top - scores[at])) + math.log(summed)
            small = math.exp(-abs(gap))
            slopes[at] = -scale * kinds[at] * (1 if gap > 0 else small) / (1 + small)
            loss += kinds[at] * ((gap if gap > 0 else 0) + math.log1p(small))
            pull -= slopes[at]
            active, terms = active + (top > scores[at]), terms + 1
    for at in range(scores.rows):
        if kinds[at] < 0:
            slopes[at] *= pull / summed
    return loss, active, terms


def _build(shape: _Shape) -> Any:
    similarity, step = emitted(shape.similarity), emitted(shape.step.program)
    read, write = row_transfers(shape.step)
    width, places, groups = shape.step.width, shape.places, shape.places // WIDTH
    inputs, outputs = shape.step.program.inputs, len(shape.step.program.outputs)
    both, columns = 2 * width, groups + 1

    @inlined
    def kernel(
        of_children: Buffers,
        of_parents: Buffers,
        children: np.ndarray,
        rows: np.ndarray,
        kinds: np.ndarray,
        lrs: np.ndarray,
        scale: float,
        clip: float,
    ) -> tuple[float, float, float]:
        # A column of `given` is a step's input for one group. The last is the child's, in lane 0.
        given, found = local_lanes(inputs, columns), local_lanes(outputs, 1)
        pair, gradients = local_lanes(both, 1), local_lanes(both, groups)
        scores, slopes = local_floats(places, 1), local_floats(places, 1)
        own = block(given, 0, groups, inputs, 1)
        loss = active = terms = 0.0
        for at in range(len(children)):
            child, soon = children[at], min(at + 1, len(children) - 1)
            read(of_children, child, lane_of(own, 0))
            for i in range(width):
                pair[i], own[width + i] = lane_of(own, 0)[i], 0
            for group in range(groups):
                some = block(given, 0, group, inputs, 1)
                for lane in range(WIDTH):
                    place = group * WIDTH + lane
                    read(of_parents, rows[at, place], lane_of(some, lane))
                    prefetch(row_of(of_parents.points, rows[soon, place], width, 1, width))
                for i in range(width):
                    pair[width + i] = some[i]
                found[0] = similarity(block(gradients, 0, group, both, 1), pair, 0)
                for lane in range(WIDTH):
                    scores[group * WIDTH + lane] = lane_of(found, lane)[0]

            lost, live, count = _softmax(
                slopes, scores, row_of(kinds, at, places, 1, places), scale
            )
            loss, active, terms = loss + lost, active + live, terms + count
            for group in range(columns if count else 0):
                some = block(given, 0, group, inputs, 1)
                if group < groups:
                    slope = lanes_at(slopes, group * WIDTH)
                    for i in range(width):
                        own[width + i] += weighted(gradients[i, group], slope)
                        some[width + i] = weighted(gradients[width + i, group], slope)
                else:
                    for i in range(width):
                        own[width + i] = spread(total(own[width + i]))
                some[inputs - 2], some[inputs - 1] = lrs[at], clip
                step(found, some, 0)
                for lane in range(WIDTH if group < groups else 0):
                    if slopes[group * WIDTH + lane] != 0:
                        write(of_parents, rows[at, group * WIDTH + lane], lane_of(found, lane))
                if group == groups:
                    write(of_children, child, lane_of(found, 0))
        return loss, active, terms

    return kernel
