"""`Recipe`: all that an engine knows of a model."""

from dataclasses import dataclass, replace

from riemb.engines.losses import Loss
from riemb.geometry import MatrixManifold, Similarity
from riemb.sampling.batches import Cooccurrences, Edges, Windows


@dataclass(frozen=True)
class TableSpec:
    name: str
    rows: str  # what a row stands for, such as "words" or "documents"
    manifold: MatrixManifold
    learns: bool = True


@dataclass(frozen=True)
class Role:
    """Where the points of one side of a pair come from."""

    table: str
    target: float = 0.0  # for a context: what the loss is given, unless each pair has its own
    # If set, a word's point is the mean of several rows, its pieces, projected onto this manifold.
    onto: MatrixManifold | None = None


@dataclass(frozen=True)
class Optimizer:
    name: str
    lr: float  # at the start; it falls linearly
    clip: float  # gradient clipping: the largest norm of a row's gradient


@dataclass(frozen=True, eq=False)
class Recipe:
    """The centre word and its negatives are the *candidates*. Each is scored against the centre
    word's *contexts*: the words of its window and, if the model has them, its document.

    Each context has a loss of its own. In a `joint` recipe the document has none, and its scores
    are added to those of each window word. In a `pooled` one there is a single context: the mean of
    them all.
    """

    tables: tuple[TableSpec, ...]
    sampling: Windows | Cooccurrences | Edges
    candidates: Role
    window: Role
    document: Role | None
    joint: bool
    similarity: Similarity
    loss: Loss
    optimizer: Optimizer
    pooled: bool = False

    @property
    def has_counts(self) -> bool:
        """Whether each pair brings the logarithm of its count, as the loss's target."""
        return isinstance(self.sampling, Cooccurrences)

    @property
    def has_edges(self) -> bool:
        """Then the one candidate is a child, and the window's target is the scale of its scores."""
        return isinstance(self.sampling, Edges)

    @property
    def contexts(self) -> tuple[Role, ...]:
        return (self.window,) if self.document is None else (self.window, self.document)

    @property
    def gram_shapes(self) -> list[tuple[int, int]]:
        """The shape of AᵀB for each context."""
        rows = self.manifold(self.candidates).rank
        return [(rows, self.manifold(context).rank) for context in self.contexts]

    @property
    def learning(self) -> list[str]:
        """The names of the tables that training changes."""
        return [table.name for table in self.tables if table.learns]

    @property
    def words_learn(self) -> bool:
        return self.candidates.table in self.learning

    def table(self, name: str) -> TableSpec:
        return next(table for table in self.tables if table.name == name)

    def manifold(self, role: Role) -> MatrixManifold:
        """That of the points which are scored."""
        return role.onto or self.table(role.table).manifold

    def with_frozen_words(self) -> "Recipe":
        tables = tuple(replace(table, learns=table.rows == "documents") for table in self.tables)
        return replace(self, tables=tables)
