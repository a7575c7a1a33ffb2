"""What a kernel is compiled for."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Specialization:
    """Everything that is fixed at compile time."""

    step: str
    similarity: str
    loss: str
    joint: bool
    optimizer: str
    dim: int  # the rows of a point that the similarity sees
    height: int  # the rows of a point
    r1: int
    r2: int  # 0 without documents
    negatives: int
    words_learn: bool
