"""What the training loop needs from an engine."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

from torch import Tensor

from riemb.training.problem import Problem
from riemb.training.sampler import Batch


class Totals(NamedTuple):
    """Sums over some centre words."""

    loss: float = 0
    active: float = 0  # loss terms that gave a gradient
    terms: float = 0
    centres: int = 0


class Engine(ABC):
    """Takes optimizer steps on a problem's tables."""

    name: ClassVar[str]
    chunk_tokens: int  # how many corpus tokens to sample at a time
    lock_free: ClassVar[bool] = False  # whether several threads may call `train` at once

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @abstractmethod
    def train(self, batch: Batch, first_rate: float, last_rate: float) -> Totals:
        """Train on every centre word of the batch while the rate falls linearly."""

    @abstractmethod
    def state(self) -> dict[str, Tensor]:
        """The live tensors that training changes, other than the problem's tables."""

    def snapshot(self) -> dict[str, Tensor]:
        """All that a checkpoint holds: the tables, flat and under their names, and the state."""
        tables = {name: table.weight.detach() for name, table in self.problem.tables.items()}
        return tables | self.state()

    def restore(self, snapshot: dict[str, Tensor]) -> None:
        """Load any engine's snapshot. Optimizer state in another engine's form starts afresh."""
        for name, live in Engine.snapshot(self).items():
            if name in snapshot:
                live.copy_(snapshot[name])

    def finish(self) -> None:  # noqa: B027
        """Bring the problem's tables up to date."""
