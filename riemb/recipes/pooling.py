"""Pooling: how rows of a table become the point that is scored."""

from collections.abc import Callable

from torch import Tensor

# From `(...)` row numbers to their `(..., d, r)` points, differentiably.
LookUp = Callable[[Tensor], Tensor]
# From a table's look-up and the `(...)` numbers that the sampler drew to `(..., d, r)` points.
Pooling = Callable[[LookUp, Tensor], Tensor]


def one_row(look_up: LookUp, rows: Tensor) -> Tensor:
    """The point is the row itself. The fused engines are specialized for this case."""
    return look_up(rows)
