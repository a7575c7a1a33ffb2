"""The fused CUDA engine: a gradient kernel and a step kernel, with the torch engine's results."""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch
import triton
from torch import Tensor

from riemb.geometry import MatrixManifold
from riemb.training.engines.engine import BatchedEngine, Totals
from riemb.training.engines.fusion import fused_step
from riemb.training.engines.triton_engine.gradient_kernel import add_gradients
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
_MOST_STEP_PROGRAMS = 1 << 16
# The interpreter's time goes by the number of programs, not by their size.
_INTERPRETED_SIDE = 64


class TritonEngine(BatchedEngine):
    name = "triton"

    def __init__(self, problem: Problem, centres: int, side: int | None = None) -> None:
        """`side` is the number of centre words, or of rows, that a program takes at once."""
        super().__init__(problem, centres)
        self._side = side or (1 if problem.device.type == "cuda" else _INTERPRETED_SIDE)
        keeps_state = problem.settings.optimizer.name == "adam"
        self._tables, self._moments = {}, {}
        for name, table in problem.tables.items():
            points = table.weight.detach()
            # Buffers that are never used keep one row, because Triton needs an address.
            learning = points if name in problem.learning else points[:1]
            touched = learning.new_zeros(len(learning), dtype=torch.int8)
            self._tables[name] = points, torch.zeros_like(learning), touched
            self._moments[name] = adam_state(learning if keeps_state else points[:1])

    def train(self, batch: Batch, first_rate: float, last_rate: float) -> Totals:
        count = len(batch.tokens)
        arrays = tuple(part.contiguous() for part in (*batch[:4], batch.negatives.T))
        totals = torch.empty(count, 3, device=self.problem.device)
        with self._on_device():
            for first, stride, rate in self.schedule(count, first_rate, last_rate):
                self._add_gradients(arrays, totals, first, stride)
                for name in self.problem.learning:
                    self._take_steps(name, rate)
        loss, active, terms = totals.sum(0, dtype=torch.float64).tolist()
        return Totals(loss, active, terms, count)

    def state(self) -> dict[str, Tensor]:
        return {
            f"{name}.{key}": value
            for name in self.problem.learning
            for key, value in self._moments[name].items()
            if self.problem.settings.optimizer.name == "adam"
        }

    def _add_gradients(self, batch: Any, totals: Tensor, first: int, stride: int) -> None:
        problem, objective = self.problem, self.problem.objective
        centres, contexts = (self._tables[name] for name in problem.roles)
        manifolds = [table.manifold for table in problem.tables.values()]
        negatives, count = batch[-1].shape
        alone, against = LOSSES[objective.loss]
        warps = max(map(_warps, manifolds))
        add_gradients[(triton.cdiv(len(range(first, count, stride)), self._side),)](
            *(centres, contexts, self._tables.get("documents", centres), batch, totals),
            *(count, first, stride, negatives),
            *(float(objective.margin), float(objective.document_margin)),
            side=self._side,
            slots=triton.next_power_of_2(negatives + 1) if objective.joint else 0,
            shape=_shape(manifolds[0]),
            document_shape=_shape(manifolds[2]) if len(manifolds) > 2 else (0, 0, 0),
            similarity=SIMILARITIES[problem.similarity.name],
            alone=alone,
            against=against,
            words_learn="words" in problem.learning,
            num_warps=warps,
            maxnreg=_registers(manifolds, warps),
            enable_fp_fusion=True,
        )

    def _take_steps(self, name: str, rate: float) -> None:
        table, optimizer = self.problem.tables[name], self.problem.settings.optimizer
        span = self._side * triton.cdiv(len(table), self._side * _MOST_STEP_PROGRAMS)
        project, retract = MANIFOLDS[str(fused_step(table.manifold))]
        take_steps[(triton.cdiv(len(table), span),)](
            *(self._tables[name], tuple(self._moments[name].values()), len(table), span),
            *(float(rate), float(optimizer.max_gradient_norm)),
            side=self._side,
            shape=_shape(table.manifold),
            project=project,
            retract=retract,
            optimizer=OPTIMIZERS[optimizer.name],
            num_warps=_warps(table.manifold),
            enable_fp_fusion=True,
        )

    def _on_device(self) -> AbstractContextManager[Any]:
        """Triton launches on the thread's current device, wherever the tensors are."""
        if self.problem.device.type == "cuda":
            return torch.cuda.device(self.problem.device)
        # The interpreter computes masked rows too, and NumPy would warn of their 0 / 0.
        return np.errstate(all="ignore")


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
