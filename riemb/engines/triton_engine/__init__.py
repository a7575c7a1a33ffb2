"""The fused CUDA engine, which gives the torch engine's results.

A step is three kernels: one adds up the gradients, one lists the rows that got one, and one steps
those rows. On a manifold that has no fused step, its own code takes the place of the last two.
"""

from typing import Any

import torch
import triton
from torch import Tensor

from riemb.engines.engine import BatchedEngine, Totals, decayed_lrs
from riemb.engines.fusion import Polar, gram_parts, has_fused_step, trace
from riemb.engines.problem import Problem
from riemb.engines.recipe import Recipe, Role
from riemb.engines.summed_steps import SummedSteps
from riemb.engines.triton_engine.bures import after_mean, bures
from riemb.engines.triton_engine.emission import loss_functions, similarity_function
from riemb.engines.triton_engine.fused_steps import FusedSteps
from riemb.engines.triton_engine.gradient_kernel import add_gradients
from riemb.engines.triton_engine.launches import BoundKernel
from riemb.engines.triton_engine.shapes import padded_rows, point_shape, warps_for
from riemb.runtime.devices import on_device
from riemb.sampling.batches import Batch

_THREAD_REGISTERS, _PROGRAM_REGISTERS = 255, 1 << 16
# A thread gives this many registers to the sums of the negatives' gradients. That is enough for 5
# negatives at d = 100 and rank 4, or 20 vectors. Further ones are added to memory pair by pair.
# If the sums leave half of these registers free, the negatives' points stay there too.
_HELD_FLOATS, _MOST_HELD = 80, 20


class TritonEngine(BatchedEngine):
    name = "triton"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        recipe = problem.recipe
        self._warps = max(warps_for(table.manifold) for table in recipe.tables)
        self._lengths = torch.zeros(4, dtype=torch.int32, device=problem.device)
        self._steps: FusedSteps | SummedSteps
        with on_device(problem.device):
            fuses = has_fused_step(recipe)
            self._steps = FusedSteps(problem, self._lengths) if fuses else SummedSteps(problem)
        pieces = self._lengths if problem.piece_table is None else problem.piece_table
        self._tables = {}
        for name, table in problem.tables.items():
            # Triton needs an address even for the buffers of a table that does not learn.
            points = table.weight.detach()
            gradients = self._steps.gradients.get(name, points)
            marks = self._steps.marks.get(name, self._steps.marks[recipe.learning[0]])
            self._tables[name] = points, gradients, marks, pieces

    def train(self, batch: Batch, first_lr: float, last_lr: float) -> Totals:
        totals = torch.empty(len(batch.tokens), 3, device=self.problem.device)
        self.launch(batch, totals, first_lr, last_lr)
        loss, active, terms = totals.sum(0, dtype=torch.float64).tolist()
        return Totals(loss, active, terms, len(totals))

    def launch(self, batch: Batch, totals: Tensor, first_lr: float, last_lr: float) -> None:
        """Queue all the batch's steps, without waiting for any if they are fused."""
        steps = self.steps_for(len(totals))
        if steps == 0:
            return
        with on_device(self.problem.device):
            add = self._bind_gradients(batch, totals, steps)
            for first, lr in enumerate(decayed_lrs(steps, first_lr, last_lr)):
                add(first)
                self._steps.take(lr)

    def state(self) -> dict[str, Tensor]:
        return self._steps.state()

    def _bind_gradients(self, batch: Batch, totals: Tensor, stride: int) -> BoundKernel:
        recipe, (count, negatives) = self.problem.recipe, batch.negatives.shape
        # Without documents, the kernel is given the window's table for them, and never uses it.
        window, document = recipe.window, recipe.contexts[-1]
        words = recipe.manifold(recipe.candidates)
        room = _HELD_FLOATS // (words.rank * triton.cdiv(padded_rows(words), 32 * self._warps))
        held = min(negatives, room, _MOST_HELD) * recipe.words_learn
        functions = _functions(recipe)
        keeps_scores = recipe.joint or functions["whole"] is not None
        pair_targets = totals if batch.pair_targets is None else batch.pair_targets
        drawn = batch.negatives.T if negatives else batch.tokens
        arguments = functions | {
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
        return point_shape(manifold, self._warps, places, gram_parts(recipe))


def _functions(recipe: Recipe) -> dict[str, Any]:
    """The recipe's similarity and loss, under the names that the gradient kernel gives them."""
    arithmetic = trace(recipe, False)
    similarities = [
        (after_mean if program.mean_columns else bures)
        if isinstance(program, Polar)
        else similarity_function(program, program.inputs // (1 if gram_parts(recipe) else rows))
        for program, (rows, _) in zip(arithmetic.similarities, recipe.gram_shapes, strict=True)
    ]
    named = {"similarity": similarities[0], "document_similarity": similarities[-1]}
    return named | loss_functions(arithmetic.loss)


def _registers(warps: int) -> int:
    """All there are, as a limit: left to itself, ptxas spills a few to fit in more programs."""
    return min(_THREAD_REGISTERS, _PROGRAM_REGISTERS // (32 * warps))
