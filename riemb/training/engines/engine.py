"""What the training loop needs from an engine."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

from torch import Tensor

from riemb.geometry import MatrixManifold
from riemb.settings import Settings
from riemb.training.problem import Problem
from riemb.training.sampler import Batch

_CPU_BATCH_SIZE, _GPU_BATCH_SIZE = 2048, 65536
# Rows are capped once a step, so a small corpus needs small batches to get enough steps.
_LEAST_STEPS_PER_EPOCH = 32
_BATCHES_PER_CHUNK = 64
# A card fits many new documents at once, and each of them needs many steps in an epoch.
_FITTING_STEPS = 64
_MOST_CHUNK_NEGATIVES = 1 << 25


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

    def __init__(self, problem: Problem, centres: int) -> None:
        """`centres` is about the number of centre words in an epoch."""
        self.problem = problem

    @abstractmethod
    def train(self, batch: Batch, first_rate: float, last_rate: float) -> Totals:
        """Train on every centre word of the batch while the rate falls linearly."""

    @abstractmethod
    def state(self) -> dict[str, Tensor]:
        """The live tensors that training changes, other than the problem's tables."""

    def live_tables(self) -> list[tuple[Tensor, MatrixManifold]]:
        """The flat points that training moves, with the manifold of each table."""
        return [(table.weight.detach(), table.manifold) for table in self.problem.tables.values()]

    def live_tensors(self) -> dict[str, Tensor]:
        """The tables, flat and under their names, and the state."""
        tables = {name: table.weight.detach() for name, table in self.problem.tables.items()}
        return tables | self.state()

    def snapshot(self) -> dict[str, Tensor]:
        """All that a checkpoint holds."""
        return self.live_tensors()

    def restore(self, snapshot: dict[str, Tensor]) -> None:
        """Load any engine's snapshot. Optimizer state in another engine's form starts afresh."""
        for name, live in self.live_tensors().items():
            if name in snapshot:
                live.copy_(snapshot[name])

    def finish(self) -> None:  # noqa: B027
        """Bring the problem's tables up to date."""


class BatchedEngine(Engine):
    """An engine that steps once for many centre words."""

    def __init__(self, problem: Problem, centres: int) -> None:
        super().__init__(problem, centres)
        self.batch_size, self.chunk_tokens = batch_sizes(problem.settings, centres)

    def steps_for(self, count: int) -> int:
        """How many steps this many centre words get. Step i takes every so-manyth, from word i on.

        That spreads a document's words over many steps.
        """
        least = _FITTING_STEPS if self.problem.frozen_words and self.problem.on_card else 1
        return max(-(-count // self.batch_size), min(count, least))


def falling_rates(steps: int, first: float, last: float) -> list[float]:
    return [first + (last - first) * step / steps for step in range(steps)]


def batch_sizes(settings: Settings, centres: int) -> tuple[int, int]:
    """The centre words to a step and the corpus tokens to a chunk, for a `BatchedEngine`."""
    usual = _CPU_BATCH_SIZE if settings.device == "cpu" else _GPU_BATCH_SIZE
    batch = settings.train.batch_size or min(usual, max(64, centres // _LEAST_STEPS_PER_EPOCH))
    chunk = min(
        _BATCHES_PER_CHUNK * max(batch, usual), _MOST_CHUNK_NEGATIVES // settings.train.negatives
    )
    return batch, max(batch, chunk)
