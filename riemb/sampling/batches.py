"""What a sampler is asked for, and the batches that it gives."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

import torch
from torch import Tensor


@dataclass(frozen=True)
class Windows:
    """Each centre word comes with its window, its document and some negatives."""

    reach: int
    negatives: int
    subsample: float
    shuffle: bool


@dataclass(frozen=True)
class Cooccurrences:
    """Each word comes with a group of words that occur near it, and their counts."""

    window: int
    reach: ClassVar[int] = 8  # the size of a group
    negatives: ClassVar[int] = 0


@dataclass(frozen=True)
class Edges:
    """Each child comes with some of its parents, and other nodes fill the rest of its places."""

    least_negatives: int
    most_parents: ClassVar[int] = 12
    negatives: ClassVar[int] = 0  # they lie among the places

    @property
    def reach(self) -> int:
        """The number of places, which fills the kernel's groups of eight lanes."""
        return -(-(self.most_parents + self.least_negatives) // 8) * 8


class Batch(NamedTuple):
    """The n tokens of a chunk that survive subsampling, in text order. Rows are int64."""

    tokens: Tensor  # (n,) word rows
    documents: Tensor  # (n,) document rows
    before: Tensor  # (n,) the window of token i is tokens[i - before : i + after + 1], less i
    after: Tensor  # (n,)
    negatives: Tensor  # (n, negatives) word rows, shared by the whole window
    # (n,) the tokens' rows as words of a window, where those differ from their rows as centres.
    # Or, for co-occurrences, (n, reach): the first `after` of a row are its distinct context words.
    context_rows: Tensor | None = None
    # (n, reach) float32: the logarithms of their counts. For edges, the tokens are children, and
    # this holds a parent's weight, −1 for a negative, and 0 for an empty place.
    pair_targets: Tensor | None = None

    @property
    def window_rows(self) -> Tensor:
        return self.tokens if self.context_rows is None else self.context_rows

    def to(self, device: torch.device | str) -> "Batch":
        return Batch._make(None if part is None else part.to(device) for part in self)


@dataclass(frozen=True)
class Chunk:
    """Some segments of one epoch."""

    epoch: int
    segments: Tensor
    tokens: int
    gathered: Tensor | None = None  # its data, if that was read ahead on the host


class BatchSampler(Protocol):
    """What the training loop needs from a sampler."""

    tokens: int  # in an epoch

    def share(self, worker: int, workers: int, documents: Tensor | None) -> "BatchSampler":
        """One worker's part: these rising rows of documents or, without them, an even part."""

    def chunks(self, epoch: int, pieces: int, skip: int = 0) -> Iterator[Chunk]: ...

    def read_ahead(self, chunk: Chunk) -> Chunk:
        """Gather the chunk's data if it is not on the GPU, while the chunk before it trains."""

    def draw(self, chunk: Chunk) -> Batch: ...
