"""What the training loop needs from an engine."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

from torch import Tensor

from riemb.engines.problem import Problem
from riemb.geometry import MatrixManifold
from riemb.sampling.batches import Batch

# A GPU fits many new documents at once, and each of them needs many steps in an epoch.
_FITTING_STEPS = 64


class Totals(NamedTuple):
    """Sums over some centre words."""

    loss: float = 0
    active: float = 0  # negatives that score within the margin of their centre word
    terms: float = 0
    centres: int = 0


class Engine(ABC):
    """Takes optimizer steps on a problem's tables."""

    name: ClassVar[str]
    chunk_tokens: int  # how many corpus tokens to sample at a time
    merge_tokens: int  # how many a worker trains on between merges, in a long run
    compiled: ClassVar[bool] = False  # whether it runs on numba, as its sampler then does
    lock_free: ClassVar[bool] = False  # whether several threads may call `train` at once

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @abstractmethod
    def train(self, batch: Batch, first_lr: float, last_lr: float) -> Totals:
        """Train on every centre word of the batch while the learning rate falls linearly."""

    @abstractmethod
    def state(self) -> dict[str, Tensor]:
        """The live tensors that training changes, other than the problem's tables."""

    def live_tables(self) -> dict[str, tuple[Tensor, MatrixManifold]]:
        """The flat points that training moves, with the manifold of each table."""
        return {name: (t.weight.detach(), t.manifold) for name, t in self.problem.tables.items()}

    def live_tensors(self) -> dict[str, Tensor]:
        """The tables, flat and under their names, and the state."""
        tables = {name: table.weight.detach() for name, table in self.problem.tables.items()}
        return tables | self.state()

    def snapshot(self) -> dict[str, Tensor]:
        """All that a checkpoint holds."""
        return self.live_tensors()

    def restore(self, snapshot: dict[str, Tensor]) -> None:
        """Load any engine's snapshot. Optimizer state in another engine's form starts again."""
        for name, live in self.live_tensors().items():
            if name in snapshot:
                live.copy_(snapshot[name])

    def finish(self) -> None:  # noqa: B027
        """Bring the problem's tables up to date."""


class BatchedEngine(Engine):
    """An engine that steps once for many centre words."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.batch_size = problem.execution.batch_size
        self.chunk_tokens = problem.execution.chunk_tokens(
            problem.recipe.sampling.negatives, self.batch_size
        )
        self.merge_tokens = self.chunk_tokens * (4 if problem.execution.on_gpu else 2)

    def steps_for(self, count: int) -> int:
        """How many steps this many centre words get. Of n steps, step i takes words i, i + n, ...

        That spreads a document's words over many steps.
        """
        fitting = self.problem.execution.on_gpu and not self.problem.recipe.words_learn
        least = _FITTING_STEPS if fitting else 1
        return max(-(-count // self.batch_size), min(count, least))


def decayed_lrs(steps: int, first: float, last: float) -> list[float]:
    return [first + (last - first) * step / steps for step in range(steps)]
