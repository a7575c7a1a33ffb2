"""The fused CPU engine: one SIMD kernel that steps after every centre word, without locks."""

import numpy as np
from torch import Tensor

from riemb.engines.engine import Engine, Totals
from riemb.engines.fusion import trains_as_vectors
from riemb.engines.numba_engine import long_matrices
from riemb.engines.numba_engine.calls import KernelCall, buffers_of, in_large_pages
from riemb.engines.optimizer_state import first_state
from riemb.engines.problem import Problem
from riemb.geometry import MatrixManifold, Sphere
from riemb.sampling.batches import Batch


class NumbaEngine(Engine):
    name = "numba"
    compiled = lock_free = True
    # Small enough for the sampler's arrays to stay in the cache.
    chunk_tokens = 1 << 16
    merge_tokens = 1 << 20

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        recipe, as_vectors = problem.recipe, trains_as_vectors(problem.recipe)
        if recipe.words_learn and not as_vectors:
            for name in recipe.learning:
                weight = problem.tables[name].weight
                weight.data = in_large_pages(weight.data)
        self._contracted = {
            name: in_large_pages(long_matrices.contract(table.points))
            for name, table in problem.tables.items()
            if as_vectors
        }
        memory = self._contracted or {
            name: table.weight.detach() for name, table in problem.tables.items()
        }
        self._moments = {
            name: first_state(recipe.optimizer.name, points) if name in recipe.learning else {}
            for name, points in memory.items()
        }
        tables = {
            name: buffers_of(points, self._moments[name], problem.piece_table)
            for name, points in memory.items()
        }
        self._call = KernelCall(recipe, tables, as_vectors, sums=False)

    def train(self, batch: Batch, first_lr: float, last_lr: float) -> Totals:
        lrs = np.linspace(first_lr, last_lr, len(batch.tokens), endpoint=False)
        return self.train_at(batch, lrs)

    def train_at(self, batch: Batch, lrs: np.ndarray) -> Totals:
        """With a learning rate for each centre word."""
        loss, active, terms = self._call(self._call.arrays(batch), lrs)
        return Totals(loss, active, terms, len(lrs))

    def state(self) -> dict[str, Tensor]:
        # A contracted table's moments have another shape, so they go by another name.
        infix = ".contracted" if self._contracted else ""
        state = {f"{name}.contracted": vectors for name, vectors in self._contracted.items()}
        for name, moments in self._moments.items():
            state |= {f"{name}{infix}.{key}": value for key, value in moments.items()}
        return state

    def live_tables(self) -> dict[str, tuple[Tensor, MatrixManifold]]:
        if not self._contracted:
            return super().live_tables()
        return {name: (own, Sphere(own.shape[1])) for name, own in self._contracted.items()}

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
            if self._contracted and name in self.problem.recipe.learning
        }
