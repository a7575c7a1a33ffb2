"""The fused CUDA engine, which gives the torch engine's results.

A step is three kernels: one adds up the gradients, one lists the rows that got one, and one steps
those rows.
"""

from itertools import accumulate
from typing import Any

import numpy as np
import torch
import triton
from torch import Tensor

from riemb.engines.engine import BatchedEngine, Totals, decayed_lrs
from riemb.engines.fusion import Polar, trace
from riemb.engines.optimizer_state import first_state
from riemb.engines.problem import Problem
from riemb.engines.recipe import Recipe, Role
from riemb.engines.triton_engine.bures import after_mean, bures
from riemb.engines.triton_engine.emission import loss_functions, similarity_function
from riemb.engines.triton_engine.gradient_kernel import add_gradients
from riemb.engines.triton_engine.launches import BoundKernel
from riemb.engines.triton_engine.list_kernel import list_rows
from riemb.engines.triton_engine.manifolds import STEPS
from riemb.engines.triton_engine.optimizers import OPTIMIZERS
from riemb.engines.triton_engine.step_kernel import take_steps
from riemb.geometry import MatrixManifold
from riemb.runtime.devices import on_device
from riemb.sampling.batches import Batch

# A warp holds this many floats of a point; a larger point gets more warps, so as not to spill.
_WARP_FLOATS = 512
_MOST_WARPS = 16
_THREAD_REGISTERS, _PROGRAM_REGISTERS = 255, 1 << 16
# A thread gives this many registers to the sums of the negatives' gradients. That is enough for 5
# negatives at d = 100 and rank 4, or 20 vectors. Further ones are added to memory pair by pair.
# If the sums leave half of these registers free, the negatives' points stay there too.
_HELD_FLOATS, _MOST_HELD = 80, 20
_MARK_BLOCK = 2048
# Enough programs to fill any GPU; beyond this, each takes more rows.
_MOST_STEP_PROGRAMS = 1 << 13


class TritonEngine(BatchedEngine):
    name = "triton"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        recipe = problem.recipe
        self._functions = _functions(recipe)
        self._warps = max(_warps(table.manifold) for table in recipe.tables)
        counts = [triton.cdiv(len(problem.tables[name]), _MARK_BLOCK) for name in recipe.learning]
        starts = [_MARK_BLOCK * blocks for blocks in accumulate(counts, initial=0)]
        self._marks, self._listed, self._lengths = (
            torch.zeros(size, dtype=kind, device=problem.device)
            for size, kind in (
                (starts[-1], torch.int8),
                (starts[-1], torch.int32),
                (4, torch.int32),
            )
        )
        self._starts = dict(zip(recipe.learning, starts, strict=False))
        self._tables, self._moments = {}, {}
        for name, table in problem.tables.items():
            points = table.weight.detach()
            # Buffers that are never used keep one row, because Triton needs an address.
            learning = points if name in recipe.learning else points[:1]
            pieces = self._lengths if problem.piece_table is None else problem.piece_table
            marks = self._marks[self._starts.get(name, 0) :]
            self._tables[name] = points, torch.zeros_like(learning), marks, pieces
            self._moments[name] = first_state(recipe.optimizer.name, learning)
        with on_device(problem.device):
            self._list_rows = self._bind_list(counts)
            self._take_steps = [self._bind_steps(name) for name in recipe.learning]

    def train(self, batch: Batch, first_lr: float, last_lr: float) -> Totals:
        totals = torch.empty(len(batch.tokens), 3, device=self.problem.device)
        self.launch(batch, totals, first_lr, last_lr)
        loss, active, terms = totals.sum(0, dtype=torch.float64).tolist()
        return Totals(loss, active, terms, len(totals))

    def launch(self, batch: Batch, totals: Tensor, first_lr: float, last_lr: float) -> None:
        """Queue all the batch's steps, without waiting for any."""
        steps = self.steps_for(len(totals))
        if steps == 0:
            return
        with on_device(self.problem.device):
            add = self._bind_gradients(batch, totals, steps)
            for first, lr in enumerate(decayed_lrs(steps, first_lr, last_lr)):
                add(first)
                self._list_rows()
                for step in self._take_steps:
                    step(lr)

    def state(self) -> dict[str, Tensor]:
        return {
            f"{name}.{key}": value
            for name in self.problem.recipe.learning
            for key, value in self._moments[name].items()
        }

    def _bind_gradients(self, batch: Batch, totals: Tensor, stride: int) -> BoundKernel:
        recipe, (count, negatives) = self.problem.recipe, batch.negatives.shape
        # Without documents, the kernel is given the window's table for them, and never uses it.
        window, document = recipe.window, recipe.contexts[-1]
        words = recipe.manifold(recipe.candidates)
        room = _HELD_FLOATS // (words.rank * triton.cdiv(_padded(words), 32 * self._warps))
        held = min(negatives, room, _MOST_HELD) * recipe.words_learn
        keeps_scores = recipe.joint or self._functions["whole"] is not None
        pair_targets = totals if batch.pair_targets is None else batch.pair_targets
        drawn = batch.negatives.T if negatives else batch.tokens
        arguments = self._functions | {
            "centres": self._tables[recipe.candidates.table],
            "contexts": self._tables[window.table],
            "documents": self._tables[document.table],
            "lengths": self._lengths,
            "batch": tuple(
                part.contiguous() for part in (*batch[:4], drawn, batch.window_rows, pair_targets)
            ),
            "totals": totals,
            "count": count,
            "stride": stride,
            "negative_count": negatives,
            "target": float(window.target),
            "document_target": float(document.target),
            "joint": recipe.joint,
            "pooled": recipe.pooled,
            "group": recipe.sampling.reach * recipe.has_counts,
            "window_places": triton.next_power_of_2(2 * recipe.sampling.reach),
            "held_count": held,
            "all_held": held == negatives,
            "holds_points": 2 * held <= room,
            "slots": triton.next_power_of_2(negatives + 1) if keeps_scores else 1,
            "shape": self._shape_in(recipe.candidates),
            "window_shape": self._shape_in(window),
            "document_shape": self._shape_in(document) if recipe.document else (0, 0, 0),
            "words_learn": recipe.words_learn,
        }
        programs = triton.cdiv(count, stride)
        options = {"num_warps": self._warps, "maxnreg": _registers(self._warps)}
        return BoundKernel(add_gradients, programs, (0,), arguments, **options)

    def _shape_in(self, role: Role) -> tuple[int, ...]:
        recipe, pieces = self.problem.recipe, self.problem.piece_table
        manifold = recipe.manifold(role)
        places = pieces.shape[1] if role.onto and pieces is not None else 0
        of_grams = recipe.similarity.is_function_of_grams * (1 + manifold.extra_rows)
        return _shape(manifold, self._warps, places, of_grams)

    def _bind_list(self, counts: list[int]) -> BoundKernel:
        """`counts` are the learning tables' numbers of blocks."""
        tables = np.repeat(list(enumerate(self._starts.values())), counts, axis=0)
        arguments = {
            "marks": self._marks,
            "listed": self._listed,
            "lengths": self._lengths,
            "blocks": torch.from_numpy(tables).to(self.problem.device),
            "block": _MARK_BLOCK,
        }
        return BoundKernel(list_rows, len(tables), (), arguments, num_warps=4)

    def _bind_steps(self, name: str) -> BoundKernel:
        table, recipe = self.problem.tables[name], self.problem.recipe
        warps = _warps(table.manifold)
        state = first_state("adam", table.weight.detach()[:1]) | self._moments[name]
        arguments = {
            "points": self._tables[name][0],
            "gradients": self._tables[name][1],
            "listed": self._listed[self._starts[name] :],
            "length": self._lengths[recipe.learning.index(name) :],
            "state": tuple(state.values()),
            "clip": float(recipe.optimizer.clip),
            "shape": _shape(table.manifold, warps),
            "optimizer": OPTIMIZERS[recipe.optimizer.name],
        }
        rows = min(len(table), self.batch_size * (1 + recipe.sampling.negatives))
        programs = min(_MOST_STEP_PROGRAMS, rows)
        return BoundKernel(take_steps, programs, (0.0,), arguments, num_warps=warps)


def _functions(recipe: Recipe) -> dict[str, Any]:
    """The recipe's similarity and loss, under the names that the gradient kernel gives them."""
    arithmetic = trace(recipe, False)
    similarities = [
        (after_mean if program.mean_columns else bures)
        if isinstance(program, Polar)
        else similarity_function(program, program.inputs // rows)
        for program, (rows, _) in zip(arithmetic.similarities, recipe.gram_shapes, strict=True)
    ]
    named = {"similarity": similarities[0], "document_similarity": similarities[-1]}
    return named | loss_functions(arithmetic.loss)


def _shape(
    manifold: MatrixManifold, warps: int, piece_places: int = 0, of_grams: int = 0
) -> tuple[int, ...]:
    """What the kernels know of a table's points; see `columns.py`."""
    step = STEPS.index(str(manifold.fused_step))
    return manifold.dim, manifold.rank, _padded(manifold), step, piece_places, of_grams, warps


def _padded(manifold: MatrixManifold) -> int:
    return triton.next_power_of_2(manifold.dim)


def _warps(manifold: MatrixManifold) -> int:
    floats = _padded(manifold) * manifold.rank
    return min(_MOST_WARPS, triton.next_power_of_2(triton.cdiv(floats, _WARP_FLOATS)))


def _registers(warps: int) -> int:
    """All there are, as a limit: left to itself, ptxas spills a few to fit in more programs."""
    return min(_THREAD_REGISTERS, _PROGRAM_REGISTERS // (32 * warps))
