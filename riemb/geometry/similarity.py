"""The base of riemb's similarities: functions φ of the small matrix M = AᵀB."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import product
from typing import Any, ClassVar

import torch
from torch import Tensor

from riemb.errors import InputError

_MANY = 4096


class Similarity(ABC):
    """s(A, B) = φ(AᵀB), with the query similarity and the distance that go with it.

    Points are `(..., d, r)`; the two sides may differ in rank. The plain methods broadcast.
    The `pairwise_` methods take `(n, d, r)` and `(m, d, r)` and give `(n, m)`.

    A subclass gives `of_gram`, in PyTorch. The fused engines trace it and its gradient.
    """

    name: ClassVar[str]
    is_symmetric: ClassVar[bool] = True
    # With `sums_singular_values`: how many first columns are compared by their dot product instead.
    mean_columns: ClassVar[int] = 0

    def attach(self, manifold: Any) -> None:  # noqa: B027
        """Learn which manifold's points it compares."""

    @property
    def is_own(self) -> bool:
        """Whether its class is a user's, and not one of riemb's."""
        return not type(self).__module__.startswith("riemb.")

    @property
    def title(self) -> str:
        """The name of a built-in similarity, and the import path of a user's."""
        return f"{type(self).__module__}.{type(self).__qualname__}" if self.is_own else self.name

    @property
    def is_function_of_gram(self) -> bool:
        """Whether `of_gram` alone says what training scores, so that it can be traced."""
        return type(self).pairwise is Similarity.pairwise or self.is_column_mean

    @property
    def is_function_of_grams(self) -> bool:
        """The same for a `GramSimilarity` and its `of_grams`."""
        return False

    @property
    def is_column_mean(self) -> bool:
        """Whether it is the dot product of the two points' column means."""
        return False

    @property
    def sums_singular_values(self) -> bool:
        return False

    def closed_form(self, shape: tuple[int, int]) -> Callable[[Tensor], Tensor] | None:
        """With `sums_singular_values`: a form of φ that can be traced, for M of this shape."""
        return None

    @abstractmethod
    def of_gram(self, gram: Tensor) -> Tensor:
        """φ, from `(..., r_a, r_b)` to `(...)`."""

    def of_self(self, points: Tensor) -> Tensor:
        """s(a, a)."""
        return self(points, points)

    def _squared_distance(self, score: Tensor, a: "Side", b: "Side") -> Tensor:
        """The squared distance, given s(a, b)."""
        return a.own + b.own - 2 * score

    def upper_bound(self, rank_a: int, rank_b: int) -> float:
        """The largest similarity of two points of these ranks; margins are scaled by it."""
        return 1.0

    def _normalize(self, score: Tensor, a: "Side", b: "Side") -> Tensor:
        ratio = score / root(a.own * b.own).clamp_min(torch.finfo(score.dtype).tiny)
        # Rounding would lift a point's similarity to its twin above 1. A user's may truly be.
        return ratio if self.is_own else ratio.clamp(-1, 1)

    def __call__(self, a: Tensor, b: Tensor) -> Tensor:
        """The similarity that training uses."""
        check_points(a, b)
        return self.of_gram(a.mT @ b)

    def pairwise(self, a: Tensor, b: Tensor) -> Tensor:
        """s for all pairs, by one matrix product; leading axes are batch axes."""
        check_points(a, b)
        return self.of_gram(pairwise_grams(a, b))

    def query(self, a: Tensor, b: Tensor) -> Tensor:
        """The similarity that searches and benchmarks use: s(a,b) / √(s(a,a) s(b,b))."""
        return self._normalize(self(a, b), Side(self, a), Side(self, b))

    def pairwise_query(self, a: Tensor, b: Tensor) -> Tensor:
        return self._normalize(self.pairwise(a, b), Side(self, a[:, None]), Side(self, b))

    def distance(self, a: Tensor, b: Tensor) -> Tensor:
        """The distance that kNN uses."""
        return root(self._squared_distance(self(a, b), Side(self, a), Side(self, b)))

    def pairwise_distance(self, a: Tensor, b: Tensor) -> Tensor:
        score = self.pairwise(a, b)
        return root(self._squared_distance(score, Side(self, a[:, None]), Side(self, b)))


class Side:
    """One argument of a similarity: its rank and, on demand, its similarity to itself."""

    def __init__(self, similarity: Similarity, points: Tensor) -> None:
        self._similarity = similarity
        self._points = points
        self.rank = points.shape[-1]

    @property
    def own(self) -> Tensor:
        return self._similarity.of_self(self._points)


def pairwise_grams(a: Tensor, b: Tensor) -> Tensor:
    """The `(..., n, m, r_a, r_b)` matrices AᵀB of `(..., n, d, r_a)` and `(..., m, d, r_b)`."""
    # With the ranks outermost, sums over M's entries run along whole rows of memory.
    left, right = (points.movedim(-1, -3).flatten(-3, -2) for points in (a, b))
    gram = (left @ right.mT).unflatten(-1, (b.shape[-1], b.shape[-3]))
    return gram.unflatten(-3, (a.shape[-1], a.shape[-3])).movedim((-4, -2), (-2, -1))


def root(square: Tensor) -> Tensor:
    """√max(square, 0), with a gradient of 0 rather than infinity at 0."""
    if not square.requires_grad:
        return square.clamp_min(0).sqrt_()
    vanishes = square <= 0
    return square.masked_fill(vanishes, 1).sqrt().masked_fill(vanishes, 0)


def frobenius_norm(gram: Tensor) -> Tensor:
    rows, columns = gram.shape[-2:]
    is_many = gram.numel() > _MANY * rows * columns and gram.stride(-1) > 1
    if gram.requires_grad or not (is_many and gram.is_cpu):
        return root(gram.square().sum((-2, -1)))
    # On what `pairwise_grams` gives, this is ten times as fast as torch's own sum.
    total = gram.new_zeros(gram.shape[:-2])
    for row, column in product(range(rows), range(columns)):
        total.addcmul_(gram[..., row, column], gram[..., row, column])
    return root(total)


def check_points(a: Tensor, b: Tensor) -> None:
    if a.ndim < 2 or b.ndim < 2 or a.shape[-2] != b.shape[-2]:
        raise InputError(
            f"points must have shape (..., d, r) with the same d, got {tuple(a.shape)} and "
            f"{tuple(b.shape)}"
        )
