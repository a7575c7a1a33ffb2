"""The reference engine: autograd and geoopt, on any device. It defines the correct step."""

import torch
from torch import Tensor

from riemb.training.engines.engine import Engine, Totals
from riemb.training.optimizers import OPTIMIZERS
from riemb.training.problem import Problem
from riemb.training.sampler import Batch

_DEFAULT_BATCH_SIZE = {"cpu": 2048, "cuda": 65536}
# Rows are capped once a step, so a small corpus needs small batches to get enough steps.
_LEAST_STEPS_PER_EPOCH = 32


class TorchEngine(Engine):
    name = "torch"
    chunk_tokens = 1 << 21

    def __init__(self, problem: Problem, corpus_tokens: int) -> None:
        super().__init__(problem)
        settings = problem.settings
        self._batch_size = settings.train.batch_size or min(
            _DEFAULT_BATCH_SIZE.get(problem.device.type, 2048),
            max(64, corpus_tokens // _LEAST_STEPS_PER_EPOCH),
        )
        self._optimizer = OPTIMIZERS[settings.optimizer.name](
            [table.weight for table in problem.tables.values()],
            settings.optimizer.lr,
            settings.optimizer.max_gradient_norm,
        )
        reach = torch.arange(1, settings.train.window + 1, device=problem.device)
        self._offsets = torch.cat([-reach, reach])

    def train(self, batch: Batch, first_rate: float, last_rate: float) -> Totals:
        count = len(batch.tokens)
        steps = -(-count // self._batch_size)
        totals = torch.zeros(3, dtype=torch.float64, device=self.problem.device)
        for step in range(steps):
            # Striding spreads a document's words over many steps.
            centres = torch.arange(step, count, steps, device=self.problem.device)
            totals += self.step(
                batch, centres, first_rate + (last_rate - first_rate) * step / steps
            )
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
            for name, table in self.problem.tables.items()
            for key, value in self._optimizer.state[table.weight].items()
        }

    def _look_up(self, name: str, rows: Tensor) -> Tensor:
        table = self.problem.tables[name]
        flat = torch.nn.functional.embedding(rows, table.weight, sparse=True)
        return table.manifold.unflatten(flat)
