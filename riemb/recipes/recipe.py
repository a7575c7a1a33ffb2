"""`Recipe`: all that an engine knows of a model."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal

from riemb.geometry import MatrixManifold, Similarity
from riemb.recipes.losses import Loss


@dataclass(frozen=True)
class Table:
    name: str
    rows: Literal["words", "documents", "pieces", "senses"]  # what a row stands for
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
class Cooccurrences:
    """Sampling: each word comes with a group of words that occur near it, and their counts."""

    window: int
    reach: ClassVar[int] = 8  # the size of a group
    negatives: ClassVar[int] = 0


@dataclass(frozen=True)
class Role:
    """Where the points of one side of a pair come from."""

    table: str
    margin: float = 0.0  # for a partner: what the loss is given for its pairs
    # If set, a word's point is the mean of its pieces' rows, projected onto this manifold.
    onto: MatrixManifold | None = None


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
    are added to those of each window word. In a `pooled` one there is a single partner: the mean of
    them all.
    """

    tables: tuple[Table, ...]
    sampling: Windows | Cooccurrences
    candidates: Role
    window: Role
    document: Role | None
    joint: bool
    similarity: Similarity
    loss: Loss
    step: Step
    pooled: bool = False
    senses: int = 0  # if not 0, a word has so many rows, and its context chooses one for each use

    @property
    def has_counts(self) -> bool:
        """Whether each pair brings the logarithm of its count, to stand as the loss's margin."""
        return isinstance(self.sampling, Cooccurrences)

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

    def table(self, name: str) -> Table:
        return next(table for table in self.tables if table.name == name)

    def manifold(self, role: Role) -> MatrixManifold:
        """That of the points which are scored."""
        return role.onto or self.table(role.table).manifold

    def with_frozen_words(self) -> "Recipe":
        tables = tuple(replace(table, learns=table.rows == "documents") for table in self.tables)
        return replace(self, tables=tables)
