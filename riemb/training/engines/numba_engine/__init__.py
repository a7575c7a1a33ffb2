"""The fused CPU engine: one SIMD kernel that steps after every centre word, without locks."""

import numpy as np
import torch
from torch import Tensor

from riemb.geometry import LongMatrix, MatrixManifold, Sphere
from riemb.training.engines.engine import Engine, Totals
from riemb.training.engines.fusion import fused_step
from riemb.training.engines.numba_engine import long_matrices
from riemb.training.engines.numba_engine.compilation import compiled_kernel
from riemb.training.engines.numba_engine.kernel import Constants, Scratch
from riemb.training.engines.numba_engine.optimizers import Table
from riemb.training.engines.numba_engine.specialization import Specialization
from riemb.training.optimizers import adam_state
from riemb.training.problem import Problem
from riemb.training.sampler import Batch


class NumbaEngine(Engine):
    name = "numba"
    lock_free = True
    # Small enough for the sampler's arrays to stay in the cache.
    chunk_tokens = 1 << 16

    def __init__(self, problem: Problem, centres: int) -> None:
        super().__init__(problem, centres)
        settings, objective = problem.settings, problem.objective
        manifold = problem.tables["words"].manifold
        documents = problem.tables.get("documents")
        r1, r2 = manifold.rank, 0 if documents is None else documents.manifold.rank

        self._contracted: dict[str, Tensor] = {}
        scales = 1.0, 1.0
        if isinstance(manifold, LongMatrix):
            self._contracted = {
                name: long_matrices.contract(table.points) for name, table in problem.tables.items()
            }
            scales = 1 / r1, problem.similarity.upper_bound(r1, max(r2, 1))
            r1, r2 = 1, min(r2, 1)
        memory = self._contracted or {
            name: table.weight.detach() for name, table in problem.tables.items()
        }
        keeps_state = settings.optimizer.name == "adam"
        self._moments = {
            name: adam_state(points if keeps_state and name in problem.learning else points[:0])
            for name, points in memory.items()
        }
        tables = {
            name: Table(points.numpy(), **{k: v.numpy() for k, v in self._moments[name].items()})
            for name, points in memory.items()
        }
        candidates, contexts = (tables[name] for name in problem.roles)
        # Without documents, the kernel never touches the third table.
        self._tables = candidates, contexts, tables.get("documents", candidates)
        self._constants = Constants(
            float(objective.margin),
            float(objective.document_margin),
            *scales,
            float(settings.optimizer.max_gradient_norm),
        )
        self._shape = Specialization(
            step=str(fused_step(manifold)),
            similarity=problem.similarity.name,
            loss=objective.loss,
            joint=objective.joint,
            optimizer=settings.optimizer.name,
            dim=manifold.dim,
            height=manifold.dim + bool(self._contracted),
            r1=r1,
            r2=r2,
            negatives=settings.train.negatives,
            words_learn=not problem.frozen_words,
        )
        self._kernel = compiled_kernel(self._shape)
        # Compile now, so that the time does not count as training.
        nothing = torch.zeros(0, dtype=torch.int64)
        self.train(Batch(nothing, nothing, nothing, nothing, nothing.view(0, 1)), 0.0, 0.0)

    def train(self, batch: Batch, first_rate: float, last_rate: float) -> Totals:
        count = len(batch.tokens)
        arrays = tuple(
            np.ascontiguousarray(part.numpy()) for part in (*batch[:4], batch.negatives.T)
        )
        rates = float(first_rate), (last_rate - first_rate) / max(count, 1)
        scratch = Scratch.allocate(self._shape, self.problem.settings.train.window)
        loss, active, terms = self._kernel(self._tables, arrays, rates, self._constants, scratch)
        return Totals(loss, active, terms, count)

    def state(self) -> dict[str, Tensor]:
        # A contracted table's moments have another shape, so they go by another name.
        infix = ".contracted" if self._contracted else ""
        state = {f"{name}.contracted": vectors for name, vectors in self._contracted.items()}
        for name, moments in self._moments.items():
            state |= {f"{name}{infix}.{key}": value for key, value in moments.items() if len(value)}
        return state

    def live_tables(self) -> list[tuple[Tensor, MatrixManifold]]:
        if not self._contracted:
            return super().live_tables()
        return [(vectors, Sphere(vectors.shape[1])) for vectors in self._contracted.values()]

    def snapshot(self) -> dict[str, Tensor]:
        return super().snapshot() | self._expanded()

    def restore(self, snapshot: dict[str, Tensor]) -> None:
        if not self._contracted:
            super().restore(snapshot)
            return
        # The tables stay as they started: they supply the residuals' directions, which never
        # change, and so the result does not depend on when checkpoints were taken.
        for name, vectors in self._contracted.items():
            manifold = self.problem.tables[name].manifold
            vectors.copy_(long_matrices.contract(manifold.unflatten(snapshot[name])))
        for name, live in self.state().items():
            if name in snapshot:
                live.copy_(snapshot[name])

    def finish(self) -> None:
        for name, flat in self._expanded().items():
            self.problem.tables[name].weight.detach().copy_(flat)

    def _expanded(self) -> dict[str, Tensor]:
        return {
            name: table.manifold.flatten(long_matrices.expand(self._contracted[name], table.points))
            for name, table in self.problem.tables.items()
            if self._contracted and name in self.problem.learning
        }
