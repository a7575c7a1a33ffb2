"""What a kernel is compiled for."""

from dataclasses import dataclass
from typing import NamedTuple

from riemb.engines.fusion import Polar
from riemb.engines.numba_engine.simd.matrices import padded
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
    span: int  # the most centre words whose contexts step together

    @property
    def of_grams(self) -> bool:
        return bool(self.parts)

    @property
    def sums(self) -> bool:
        return self.optimizer == "sum"

    @property
    def candidates(self) -> int:
        return self.negatives + 1

    @property
    def document_rank(self) -> int:
        return (self.document or self.window).rank

    @property
    def document_in_window(self) -> bool:
        """A document that is like a word is scored with the window, as its last context."""
        is_apart = self.joint or self.pooled or not self.words_learn
        return self.document == self.window and not is_apart

    @property
    def scores_document(self) -> bool:
        """Whether it is scored apart from the window."""
        return bool(self.document) and not (self.pooled or self.document_in_window)

    @property
    def stride(self) -> int:
        """Of the columns in working memory. `gram_contexts.py` keeps sums below a gradient."""
        return padded(self.height + len(self.parts) * self.rank)

    @property
    def overlap_shape(self) -> tuple[int, int]:
        """Of what the plug-ins note about the candidates alone."""
        if not self.of_grams:
            return 1, 1
        return len(self.parts) * self.rank + self.height - self.dim, self.candidates * self.rank
