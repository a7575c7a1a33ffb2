"""The `torch` engine's step, with its gradients summed by the numba kernel instead of autograd.

It is for measuring quality at large batch sizes on a CPU, where autograd is too slow to train on
a real corpus. `batch_quality.py` checks it against the `torch` engine before each run.
"""

from dataclasses import replace
from unittest import mock

import numpy as np
import torch

from riemb.engines import numba_engine
from riemb.engines.numba_engine import NumbaEngine, optimizers
from riemb.engines.numba_engine.rows import skip
from riemb.engines.numba_engine.simd.lanes import inlined
from riemb.engines.numba_engine.simd.matrices import row_of
from riemb.engines.numba_engine.simd.products import blend
from riemb.engines.torch_engine import TorchEngine
from riemb.sampling.batches import Batch


@inlined
def _add_gradient(table, index, x, gradient, notes, lr, clip):
    """In place of a step, add the gradient to the row's momentum, and mark the row."""
    total = row_of(table.momentum, index, x.rows, x.columns, x.rows)
    blend(total, 1, total, 1, gradient)
    table.steps[index] = 1


optimizers.OPTIMIZERS["sum"] = lambda manifold: (_add_gradient, skip, skip)


class SummedGradients(TorchEngine):
    def __init__(self, problem):
        recipe, specialize = problem.recipe, numba_engine._specialization
        with_state = replace(recipe, optimizer=replace(recipe.optimizer, name="adam"))
        with mock.patch.multiple(
            numba_engine,
            trains_as_vectors=lambda recipe: False,
            _specialization=lambda *given: replace(specialize(*given), optimizer="sum"),
        ):
            self._kernel = NumbaEngine(replace(problem, recipe=with_state))
        super().__init__(problem)

    def step(self, batch, centres, lr):
        totals = self._kernel.train_at(self._taken(batch, centres), np.zeros(len(centres)))
        for name in self.problem.recipe.learning:
            weight, state = self.problem.tables[name].weight, self._kernel._moments[name]
            rows = state["steps"].nonzero().T
            sums = state["momentum"][rows[0]]
            weight.grad = torch.sparse_coo_tensor(rows, sums, weight.shape, check_invariants=False)
            state["momentum"][rows[0]] = state["steps"][rows[0]] = 0
        self._optimizer.param_groups[0]["lr"] = lr
        self._optimizer.step()
        return torch.tensor(totals[:3])

    def _taken(self, batch, centres):
        """The batch of these centre words alone."""
        if self.problem.recipe.has_counts:
            return Batch(*(part[centres] for part in batch))
        # The kernel finds a window by its distance from the centre word. So the windows are laid
        # end to end after the centre words, and each distance points there.
        window, present = self._window(batch, centres)
        sizes, tokens = present.sum(1), batch.tokens[centres]
        before = torch.arange(len(centres)) - (len(centres) + sizes.cumsum(0) - sizes)
        rows = torch.cat([tokens, tokens[:1], window[present]])
        parts = batch.documents[centres], before, sizes - before, batch.negatives[centres]
        return Batch(tokens, *parts, rows)
