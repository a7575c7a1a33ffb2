"""What an engine is asked to optimise, and with what."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from riemb.engines.recipe import Recipe
from riemb.geometry import ManifoldEmbedding
from riemb.sampling.batches import Cooccurrences
from riemb.sampling.keyed import keyed_table

_SMALLEST_BATCH_SIZE, _CPU_BATCH_SIZE, _GPU_BATCH_SIZE = 64, 2048, 65536
# A row's gradient is clipped once a step, so a small corpus needs small batches for enough steps.
_TOKENS_PER_BATCHED_WORD = 256
_SMALLEST_EDGE_BATCH, _STEPS_PER_EDGE_EPOCH = 32, 32
_BATCHES_PER_CHUNK = 64
_MOST_CHUNK_NEGATIVES = 1 << 25


@dataclass(frozen=True)
class Execution:
    """Where the work runs."""

    device: torch.device
    threads: int
    batch_size: int  # centre words to a step, for the engines that take batches
    documents: Tensor | None = None  # the rows that a worker holds, where it does not hold all
    # For the CPU's summed gradients, where a large batch shares out the cost of a row's step.
    large_batch_size: int | None = None

    @classmethod
    def sized(
        cls, device: torch.device, threads: int, batch_size: int | None, corpus_tokens: int
    ) -> "Execution":
        """Without a batch size, choose one by the corpus alone, and by nothing that is swept."""
        fitting = max(_SMALLEST_BATCH_SIZE, corpus_tokens // _TOKENS_PER_BATCHED_WORD)
        usual = batch_size or min(_usual_batch_size(device), fitting)
        large = batch_size or min(_GPU_BATCH_SIZE, fitting)
        return cls(device, threads, usual, large_batch_size=large)

    def for_pairs(self, batch_size: int | None) -> "Execution":
        """For co-occurrences, whose batches count groups of pairs."""
        most = _GPU_BATCH_SIZE // Cooccurrences.reach
        usual = batch_size or min(self.batch_size, most)
        large = batch_size or min(self.large_batch_size or usual, most)
        return replace(self, batch_size=usual, large_batch_size=large)

    def for_edges(self, batch_size: int | None, children: int) -> "Execution":
        """For edges, whose batches count children. A small graph needs small ones."""
        fitting = max(_SMALLEST_EDGE_BATCH, children // _STEPS_PER_EDGE_EPOCH)
        return replace(self, batch_size=batch_size or min(_usual_batch_size(self.device), fitting))

    @property
    def on_gpu(self) -> bool:
        return self.device.type == "cuda"

    def chunk_tokens(self, negatives: int, batch_size: int) -> int:
        """How many corpus tokens an engine that takes batches should sample at a time."""
        wanted = _BATCHES_PER_CHUNK * max(batch_size, _usual_batch_size(self.device))
        return max(batch_size, min(wanted, _MOST_CHUNK_NEGATIVES // max(1, negatives)))


def _usual_batch_size(device: torch.device) -> int:
    return _CPU_BATCH_SIZE if device.type == "cpu" else _GPU_BATCH_SIZE


@dataclass(frozen=True)
class Problem:
    """A recipe with its tables, by name, on the device."""

    recipe: Recipe
    tables: dict[str, ManifoldEmbedding]
    execution: Execution
    piece_table: Tensor | None = None  # for `Role.onto`: each word's rows, then at least one −1

    @classmethod
    def start(cls, recipe: Recipe, execution: Execution, seed: int, **rows: int) -> "Problem":
        """Random tables, for so many `words` and other rows. Any device gets the same ones."""
        generator, own, tables = torch.Generator().manual_seed(seed), execution.documents, {}
        for table in recipe.tables:
            if table.rows == "documents" and own is not None:
                # A worker with no documents keeps a spare row, because a kernel needs an address.
                drawn = keyed_table(
                    table.manifold, (own if len(own) else own.new_zeros(1)) + (seed << 32)
                )
            else:
                drawn = ManifoldEmbedding.random(table.manifold, rows[table.rows], generator)
            tables[table.name] = drawn.to(execution.device)
        return cls(recipe, tables, execution)

    @property
    def device(self) -> torch.device:
        return self.execution.device
