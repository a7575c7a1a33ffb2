"""The fused CUDA engine: a gradient kernel and a step kernel, with the torch engine's results."""

import numpy as np
import torch
import triton
from torch import Tensor

from riemb.devices import on_device
from riemb.geometry import MatrixManifold
from riemb.training.engines.engine import BatchedEngine, Totals, falling_rates
from riemb.training.engines.fusion import fused_step
from riemb.training.engines.triton_engine.gradient_kernel import add_gradients
from riemb.training.engines.triton_engine.launches import INTERPRETED, BoundKernel
from riemb.training.engines.triton_engine.losses import LOSSES
from riemb.training.engines.triton_engine.manifolds import MANIFOLDS
from riemb.training.engines.triton_engine.optimizers import OPTIMIZERS
from riemb.training.engines.triton_engine.similarities import SIMILARITIES
from riemb.training.engines.triton_engine.step_kernel import take_steps
from riemb.training.optimizers import adam_state
from riemb.training.problem import Problem
from riemb.training.sampler import Batch

# A warp holds this many floats of a point; a larger point gets more warps, so as not to spill.
_WARP_FLOATS = 512
_MOST_WARPS = 16
_THREAD_REGISTERS, _PROGRAM_REGISTERS = 255, 1 << 16
# Enough programs to fill any GPU; beyond this, each takes more rows.
_MOST_STEP_PROGRAMS = 1 << 13
# The interpreter's time goes by the number of programs, not by their size.
_INTERPRETED_SIDE = 64


class TritonEngine(BatchedEngine):
    name = "triton"

    def __init__(self, problem: Problem, centres: int, side: int | None = None) -> None:
        """`side` is the number of centre words, or of rows, that a program takes at once."""
        super().__init__(problem, centres)
        self._side = side or (_INTERPRETED_SIDE if INTERPRETED else 1)
        keeps_state = problem.settings.optimizer.name == "adam"
        self._tables, self._moments = {}, {}
        for name, table in problem.tables.items():
            points = table.weight.detach()
            # Buffers that are never used keep one row, because Triton needs an address.
            learning = points if name in problem.learning else points[:1]
            marks, listed, lengths = (
                points.new_zeros(size, dtype=torch.int32)
                for size in (len(learning), len(learning), 2)
            )
            self._tables[name] = points, torch.zeros_like(learning), marks, listed, lengths
            self._moments[name] = adam_state(learning if keeps_state else points[:1])
        self._turn = 0
        with on_device(problem.device):
            self._take_steps = [self._bind_steps(name) for name in problem.learning]

    def train(self, batch: Batch, first_rate: float, last_rate: float) -> Totals:
        totals = torch.empty(len(batch.tokens), 3, device=self.problem.device)
        self.launch(batch, totals, first_rate, last_rate)
        loss, active, terms = totals.sum(0, dtype=torch.float64).tolist()
        return Totals(loss, active, terms, len(totals))

    def launch(self, batch: Batch, totals: Tensor, first_rate: float, last_rate: float) -> None:
        """Queue all the batch's steps, without waiting for any."""
        steps = self.steps_for(len(totals))
        if steps == 0:
            return
        # The interpreter computes masked rows too, and NumPy would warn of their 0 / 0.
        with on_device(self.problem.device), np.errstate(all="ignore"):
            add = self._bind_gradients(batch, totals, steps)
            for first, rate in enumerate(falling_rates(steps, first_rate, last_rate)):
                add(self._turn, first)
                for step in self._take_steps:
                    step(self._turn, rate)
                self._turn = 1 - self._turn

    def state(self) -> dict[str, Tensor]:
        return {
            f"{name}.{key}": value
            for name in self.problem.learning
            for key, value in self._moments[name].items()
            if self.problem.settings.optimizer.name == "adam"
        }

    def _bind_gradients(self, batch: Batch, totals: Tensor, stride: int) -> BoundKernel:
        problem, objective = self.problem, self.problem.objective
        centres, contexts = (self._tables[name] for name in problem.roles)
        manifolds = [table.manifold for table in problem.tables.values()]
        count, negatives = batch.negatives.shape
        alone, against = LOSSES[objective.loss]
        warps = max(map(_warps, manifolds))
        arguments = {
            "centres": centres,
            "contexts": contexts,
            "documents": self._tables.get("documents", centres),
            "batch": tuple(part.contiguous() for part in (*batch[:4], batch.negatives.T)),
            "totals": totals,
            "count": count,
            "stride": stride,
            "negative_count": negatives,
            "margin": float(objective.margin),
            "document_margin": float(objective.document_margin),
            "side": self._side,
            "slots": triton.next_power_of_2(negatives + 1) if objective.joint else 0,
            "shape": _shape(manifolds[0]),
            "document_shape": _shape(manifolds[2]) if len(manifolds) > 2 else (0, 0, 0),
            "similarity": SIMILARITIES[problem.similarity.name],
            "alone": alone,
            "against": against,
            "words_learn": "words" in problem.learning,
        }
        programs = -(-count // (stride * self._side))
        options = {"num_warps": warps, "maxnreg": _registers(manifolds, warps)}
        return BoundKernel(add_gradients, programs, (0, 0), arguments, **options)

    def _bind_steps(self, name: str) -> BoundKernel:
        table, optimizer = self.problem.tables[name], self.problem.settings.optimizer
        project, retract = MANIFOLDS[str(fused_step(table.manifold))]
        arguments = {
            "table": self._tables[name],
            "state": tuple(self._moments[name].values()),
            "cap": float(optimizer.max_gradient_norm),
            "side": self._side,
            "shape": _shape(table.manifold),
            "project": project,
            "retract": retract,
            "optimizer": OPTIMIZERS[optimizer.name],
        }
        rows = min(len(table), self.batch_size * (1 + self.problem.settings.train.negatives))
        programs = min(_MOST_STEP_PROGRAMS, -(-rows // self._side))
        warps = _warps(table.manifold)
        return BoundKernel(take_steps, programs, (0, 0.0), arguments, num_warps=warps)


def _shape(manifold: MatrixManifold) -> tuple[int, int, int]:
    return manifold.dim, manifold.rank, triton.next_power_of_2(manifold.dim)


def _warps(manifold: MatrixManifold) -> int:
    _, rank, padded = _shape(manifold)
    return min(_MOST_WARPS, triton.next_power_of_2(triton.cdiv(padded * rank, _WARP_FLOATS)))


def _registers(manifolds: list[MatrixManifold], warps: int) -> int | None:
    """Matrices get all there are: left to itself, ptxas spills a few to fit in more programs."""
    if all(manifold.rank == 1 for manifold in manifolds):
        return None
    return min(_THREAD_REGISTERS, _PROGRAM_REGISTERS // (32 * warps))
