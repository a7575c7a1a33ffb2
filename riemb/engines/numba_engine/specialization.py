"""What a kernel is compiled for."""

from dataclasses import dataclass
from typing import NamedTuple

from riemb.engines.fusion import Polar
from riemb.engines.tracing.graph import Program
from riemb.engines.tracing.programs import TracedLoss


class Context(NamedTuple):
    step: str  # the `fused_step` of its table's manifold
    rank: int
    similarity: Program | Polar
    from_pieces: bool


@dataclass(frozen=True)
class Specialization:
    """Everything that is fixed at compile time. Its text is the kernel's key in the cache."""

    dim: int  # the rows of a point that the similarity sees
    height: int  # the rows of a point
    step: str  # of the candidates
    rank: int
    from_pieces: bool
    parts: tuple[int, ...]  # of those rows, where the similarity needs AᵀA and BᵀB too; else ()
    window: Context
    document: Context | None
    joint: bool
    pooled: bool
    has_counts: bool
    loss: TracedLoss
    negatives: int
    optimizer: str  # or "sum", which only adds up the gradients
    words_learn: bool

    @property
    def of_grams(self) -> bool:
        return bool(self.parts)
