"""The reference engine: autograd and geoopt, on any device. It defines the correct step."""

import torch
from torch import Tensor

from riemb.training.engines.engine import BatchedEngine, Totals, falling_rates
from riemb.training.optimizers import OPTIMIZERS
from riemb.training.problem import Problem
from riemb.training.sampler import Batch


class TorchEngine(BatchedEngine):
    name = "torch"

    def __init__(self, problem: Problem, centres: int) -> None:
        super().__init__(problem, centres)
        settings = problem.settings
        self._optimizer = OPTIMIZERS[settings.optimizer.name](
            [problem.tables[name].weight for name in problem.learning],
            settings.optimizer.lr,
            settings.optimizer.max_gradient_norm,
        )
        reach = torch.arange(1, settings.train.window + 1, device=problem.device)
        self._offsets = torch.cat([-reach, reach])

    def train(self, batch: Batch, first_rate: float, last_rate: float) -> Totals:
        count = len(batch.tokens)
        totals = torch.zeros(3, dtype=torch.float64, device=self.problem.device)
        steps = self.steps_for(count)
        for first, rate in enumerate(falling_rates(steps, first_rate, last_rate)):
            centres = torch.arange(first, count, steps, device=self.problem.device)
            totals += self.step(batch, centres, rate)
        loss, active, terms = totals.tolist()
        return Totals(loss, active, terms, count)

    @torch.enable_grad()
    def step(self, batch: Batch, centres: Tensor, rate: float) -> Tensor:
        """One step on the centre words at these places of the batch; returns the loss totals."""
        centre_table, window_table = self.problem.roles
        similarity = self.problem.similarity
        words, negatives = batch.tokens[centres, None], batch.negatives[centres]
        present = (self._offsets >= -batch.before[centres, None]) & (
            self._offsets <= batch.after[centres, None]
        )
        window = batch.tokens[centres[:, None] + self._offsets * present]

        candidates = self._look_up(centre_table, torch.cat([words, negatives], 1))
        window_scores = similarity.pairwise(candidates, self._look_up(window_table, window))
        document_scores = None
        if "documents" in self.problem.tables:
            documents = self._look_up("documents", batch.documents[centres, None])
            document_scores = similarity.pairwise(candidates, documents)
        totals = self.problem.objective(window_scores, document_scores, present, negatives != words)

        totals[0].backward()
        self._optimizer.param_groups[0]["lr"] = rate
        self._optimizer.step()
        self._optimizer.zero_grad()
        return totals.detach()

    def state(self) -> dict[str, Tensor]:
        return {
            f"{name}.{key}": value
            for name in self.problem.learning
            for key, value in self._optimizer.state[self.problem.tables[name].weight].items()
        }

    def _look_up(self, name: str, rows: Tensor) -> Tensor:
        table = self.problem.tables[name]
        weight = table.weight if name in self.problem.learning else table.weight.detach()
        flat = torch.nn.functional.embedding(rows, weight, sparse=True)
        return table.manifold.unflatten(flat)
