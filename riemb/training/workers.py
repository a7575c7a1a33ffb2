"""A run's workers. Each has an engine of its own, with its documents and a copy of the words."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from riemb.engines.engine import Engine, Totals
from riemb.engines.recipe import Recipe
from riemb.recipes.family import Family
from riemb.sampling.batches import Batch, BatchSampler
from riemb.training.processes import Processes


class Worker(NamedTuple):
    number: int
    engine: Engine
    sampler: BatchSampler
    family: Family

    @property
    def documents(self) -> Tensor | None:
        """The rows that it holds, in rising order. None if it holds all, or there are none."""
        return self.engine.problem.execution.documents

    def prepared(self, batch: Batch) -> Batch:
        """A sampled batch, with the rows of this worker's own tables."""
        problem = self.engine.problem
        batch, role = (
            self.family.prepare(batch, problem, self.engine.compiled),
            problem.recipe.document,
        )
        if (
            self.documents is None
            or role is None
            or role.table not in document_tables(problem.recipe)
        ):
            return batch
        rows, places = batch.documents.unique_consecutive(return_inverse=True)
        own = torch.searchsorted(self.documents, rows.cpu()).to(places.device)
        return batch._replace(documents=own.index_select(0, places))


@dataclass(frozen=True)
class Team:
    """The workers of this process.

    `size` counts those of all processes. It is None where threads share one engine without locks.
    """

    workers: list[Worker]
    size: int | None
    tokens: int  # in an epoch, of all the workers
    processes: Processes

    @property
    def engine(self) -> Engine:
        """Between merges, any worker's engine has the run's word tables."""
        return self.workers[0].engine


def document_tables(recipe: Recipe) -> list[str]:
    return [table.name for table in recipe.tables if table.rows == "documents"]


def summed(totals: list[Totals]) -> Totals:
    return Totals(*map(sum, zip(Totals(), *totals, strict=True)))
