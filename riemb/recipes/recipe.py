"""`Recipe`: all that an engine knows of a model."""

from dataclasses import dataclass, replace
from typing import Literal

from riemb.geometry import MatrixManifold, Similarity
from riemb.recipes.losses import Loss
from riemb.recipes.pooling import Pooling, one_row


@dataclass(frozen=True)
class Table:
    name: str
    rows: Literal["words", "documents"]  # what a row stands for
    manifold: MatrixManifold
    learns: bool = True


@dataclass(frozen=True)
class Windows:
    """Sampling: each centre word comes with its window, its document and some negatives."""

    reach: int
    negatives: int
    subsample: float
    shuffle: bool


@dataclass(frozen=True)
class Role:
    """Where the points of one side of a pair come from."""

    table: str
    pooling: Pooling = one_row
    margin: float = 0.0  # for a partner: what the loss is given for its pairs


@dataclass(frozen=True)
class Step:
    optimizer: str
    rate: float  # at the start; it falls linearly
    cap: float  # on the norm of each row's gradient


@dataclass(frozen=True, eq=False)
class Recipe:
    """The centre word and its negatives are the *candidates*. Each is scored against the centre
    word's *partners*: the words of its window and, if the model has them, its document.

    Each partner has a loss of its own. In a `joint` recipe the document has none, and its scores
    are added to those of each window word.
    """

    tables: tuple[Table, ...]
    sampling: Windows
    candidates: Role
    window: Role
    document: Role | None
    joint: bool
    similarity: Similarity
    loss: Loss
    step: Step

    @property
    def partners(self) -> tuple[Role, ...]:
        return (self.window,) if self.document is None else (self.window, self.document)

    @property
    def gram_shapes(self) -> list[tuple[int, int]]:
        """The shape of AᵀB for each partner."""
        rows = self.manifold(self.candidates).rank
        return [(rows, self.manifold(partner).rank) for partner in self.partners]

    @property
    def learning(self) -> list[str]:
        """The names of the tables that training changes."""
        return [table.name for table in self.tables if table.learns]

    @property
    def words_learn(self) -> bool:
        return self.candidates.table in self.learning

    def manifold(self, role: Role) -> MatrixManifold:
        return next(table.manifold for table in self.tables if table.name == role.table)

    def with_frozen_words(self) -> "Recipe":
        tables = tuple(replace(table, learns=table.rows == "documents") for table in self.tables)
        return replace(self, tables=tables)
