"""Binds a recipe and its tables to the kernel that was compiled for them."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from riemb.engines.fusion import gram_parts, trace
from riemb.engines.numba_engine.compilation import compiled_kernel
from riemb.engines.numba_engine.kernel import Constants, Scratch, build_kernel
from riemb.engines.numba_engine.optimizers import Buffers
from riemb.engines.numba_engine.specialization import Context, Specialization
from riemb.engines.optimizer_state import first_state
from riemb.engines.recipe import Recipe, Role
from riemb.sampling.batches import Batch


class KernelCall:
    """A kernel that `sums` adds up gradients. Any other steps after each centre word."""

    def __init__(
        self, recipe: Recipe, tables: dict[str, Buffers], as_vectors: bool, sums: bool
    ) -> None:
        # Without documents, the kernel is given the window's table for them, and never uses it.
        window, document = recipe.window, recipe.contexts[-1]
        self._tables = tuple(tables[role.table] for role in (recipe.candidates, window, document))
        scales = [(a * b) ** -0.5 if as_vectors else 1.0 for a, b in recipe.gram_shapes]
        numbers = window.target, document.target, scales[0], scales[-1], recipe.optimizer.clip
        self._constants = Constants(*map(float, numbers))
        self._shape, self._reach = _specialization(recipe, as_vectors, sums), recipe.sampling.reach
        self._kernel = compiled_kernel(build_kernel, self._shape)
        # Compile now, so that the time does not count as training.
        nothing = torch.zeros(0, dtype=torch.int64)
        empty = Batch(nothing, nothing, nothing, nothing, nothing.view(0, 1))
        self(self.arrays(empty), np.zeros(0, np.int64 if sums else np.float64))

    @staticmethod
    def arrays(batch: Batch) -> tuple[np.ndarray, ...]:
        pair_targets = torch.zeros(0, 0) if batch.pair_targets is None else batch.pair_targets
        parts = *batch[:4], batch.negatives.T, batch.window_rows.flatten(), pair_targets.float()
        return tuple(np.ascontiguousarray(part.numpy()) for part in parts)

    def __call__(self, arrays: tuple[np.ndarray, ...], turns: np.ndarray) -> Any:
        """The loss, the active terms and all terms. `kernel.py` says what the turns are."""
        scratch = Scratch.allocate(self._shape, self._reach)
        return self._kernel(self._tables, arrays, turns, self._constants, scratch)


def buffers_of(points: Tensor, state: dict[str, Tensor], pieces: Tensor | None) -> Buffers:
    unused = first_state("adam", points[:0])
    unused |= {"gradients": points[:0], "marks": torch.zeros(0, dtype=torch.int8)}
    tensors = {"points": points, "pieces": torch.zeros(0, 0).int() if pieces is None else pieces}
    return Buffers(**{name: part.numpy() for name, part in (tensors | unused | state).items()})


def in_large_pages(table: Tensor) -> Tensor:
    """A copy in NumPy's memory, which asks Linux for huge pages.

    In small pages, finding a random row's page takes a fifth of the kernel's time.
    """
    return torch.from_numpy(np.array(table.numpy()))


def _specialization(recipe: Recipe, as_vectors: bool, sums: bool) -> Specialization:
    arithmetic, manifold = trace(recipe, as_vectors), recipe.manifold(recipe.candidates)

    def step(role: Role) -> str:
        return "flat" if sums else str(recipe.manifold(role).fused_step)

    def rank(role: Role) -> int:
        return 1 if as_vectors else recipe.manifold(role).rank

    window, *document = (
        Context(step(role), rank(role), program, bool(role.onto))
        for role, program in zip(recipe.contexts, arithmetic.similarities, strict=True)
    )
    parts = gram_parts(recipe)
    return Specialization(
        dim=sum(parts) or manifold.dim,
        height=manifold.dim + as_vectors,
        step=step(recipe.candidates),
        rank=rank(recipe.candidates),
        from_pieces=bool(recipe.candidates.onto),
        parts=parts,
        window=window,
        document=document[0] if document else None,
        joint=recipe.joint,
        pooled=recipe.pooled,
        has_counts=recipe.has_counts,
        loss=arithmetic.loss,
        negatives=recipe.sampling.negatives,
        optimizer="sum" if sums else recipe.optimizer.name,
        words_learn=recipe.words_learn,
    )
