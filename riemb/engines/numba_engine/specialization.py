"""What a kernel is compiled for."""

from dataclasses import dataclass
from typing import NamedTuple

from riemb.engines.tracing.graph import Program
from riemb.engines.tracing.programs import TracedLoss


class Partner(NamedTuple):
    step: str  # the `fused_step` of its table's manifold
    rank: int
    similarity: Program | None  # None for the sum of singular values


@dataclass(frozen=True)
class Specialization:
    """Everything that is fixed at compile time. Its text is the kernel's key in the cache."""

    dim: int  # the rows of a point that the similarity sees
    height: int  # the rows of a point
    step: str  # of the candidates
    rank: int
    window: Partner
    document: Partner | None
    joint: bool
    loss: TracedLoss
    negatives: int
    optimizer: str
    words_learn: bool
