"""The fused CPU engine: one SIMD kernel that steps after every centre word, without locks."""

import numpy as np
import torch
from torch import Tensor

from riemb.engines.engine import Engine, Totals
from riemb.engines.fusion import trace, trains_as_vectors
from riemb.engines.numba_engine import long_matrices
from riemb.engines.numba_engine.compilation import compiled_kernel
from riemb.engines.numba_engine.kernel import Constants, Scratch
from riemb.engines.numba_engine.optimizers import Buffers
from riemb.engines.numba_engine.specialization import Context, Specialization
from riemb.engines.optimizer_state import first_state
from riemb.engines.problem import Problem
from riemb.engines.recipe import Recipe
from riemb.geometry import MatrixManifold, Sphere
from riemb.sampling.batches import Batch


class NumbaEngine(Engine):
    name = "numba"
    lock_free = True
    # Small enough for the sampler's arrays to stay in the cache.
    chunk_tokens = 1 << 16
    merge_tokens = 1 << 20

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        recipe, as_vectors = problem.recipe, trains_as_vectors(problem.recipe)
        if recipe.words_learn and not as_vectors:
            for name in recipe.learning:
                weight = problem.tables[name].weight
                weight.data = _in_large_pages(weight.data)
        self._contracted = {
            name: _in_large_pages(long_matrices.contract(table.points))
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
        pieces = torch.zeros(0, 0).int() if problem.piece_table is None else problem.piece_table
        tables = {}
        for name, points in memory.items():
            parts = (
                points,
                *(first_state("adam", points[:0]) | self._moments[name]).values(),
                pieces,
            )
            tables[name] = Buffers(*(part.numpy() for part in parts))
        # Without documents, the kernel is given the window's table for them, and never uses it.
        window, document = recipe.window, recipe.contexts[-1]
        self._tables = tuple(tables[role.table] for role in (recipe.candidates, window, document))
        scales = [(a * b) ** -0.5 if as_vectors else 1.0 for a, b in recipe.gram_shapes]
        numbers = window.target, document.target, scales[0], scales[-1], recipe.optimizer.clip
        self._constants = Constants(*map(float, numbers))
        self._shape = _specialization(recipe, as_vectors)
        self._kernel = compiled_kernel(self._shape)
        # Compile now, so that the time does not count as training.
        nothing = torch.zeros(0, dtype=torch.int64)
        self.train(Batch(nothing, nothing, nothing, nothing, nothing.view(0, 1)), 0.0, 0.0)

    def train(self, batch: Batch, first_lr: float, last_lr: float) -> Totals:
        lrs = np.linspace(first_lr, last_lr, len(batch.tokens), endpoint=False)
        return self.train_at(batch, lrs)

    def train_at(self, batch: Batch, lrs: np.ndarray) -> Totals:
        """With a learning rate for each centre word."""
        pair_targets = torch.zeros(0, 0) if batch.pair_targets is None else batch.pair_targets
        parts = *batch[:4], batch.negatives.T, batch.window_rows.flatten(), pair_targets.float()
        arrays = tuple(np.ascontiguousarray(part.numpy()) for part in parts)
        scratch = Scratch.allocate(self._shape, self.problem.recipe.sampling.reach)
        loss, active, terms = self._kernel(self._tables, arrays, lrs, self._constants, scratch)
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


def _in_large_pages(table: Tensor) -> Tensor:
    """A copy in NumPy's memory, which asks Linux for huge pages.

    In small pages, finding a random row's page takes a fifth of the kernel's time.
    """
    return torch.from_numpy(np.array(table.numpy()))


def _specialization(recipe: Recipe, as_vectors: bool) -> Specialization:
    arithmetic, manifold = trace(recipe, as_vectors), recipe.manifold(recipe.candidates)
    window, *document = (
        Context(str(own.fused_step), 1 if as_vectors else own.rank, similarity, bool(role.onto))
        for role, similarity in zip(recipe.contexts, arithmetic.similarities, strict=True)
        for own in [recipe.manifold(role)]
    )
    of_grams = recipe.similarity.is_function_of_grams
    return Specialization(
        dim=manifold.dim - manifold.extra_rows * of_grams,
        height=manifold.dim + as_vectors,
        step=str(manifold.fused_step),
        rank=1 if as_vectors else manifold.rank,
        from_pieces=bool(recipe.candidates.onto),
        of_grams=of_grams,
        window=window,
        document=document[0] if document else None,
        joint=recipe.joint,
        pooled=recipe.pooled,
        has_counts=recipe.has_counts,
        loss=arithmetic.loss,
        negatives=recipe.sampling.negatives,
        optimizer=recipe.optimizer.name,
        words_learn=recipe.words_learn,
    )
