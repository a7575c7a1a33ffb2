"""torch's reductions, products and sorts, on NumPy arrays of graph nodes."""

import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from riemb.engines.tracing.elementwise import (
    equal,
    exp,
    log,
    logical_not,
    maximum,
    minimum,
    power,
    where,
)
from riemb.engines.tracing.graph import Node


def each(function: Callable[..., Any], *arrays: Any) -> np.ndarray:
    """The function of the broadcast arrays' entries."""
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), object)


def _reduction(function: Callable[[list[Node]], Any]) -> Callable[..., np.ndarray]:
    def rule(x: np.ndarray, dim: Any = None, keepdim: bool = False, **_: Any) -> np.ndarray:
        """The caller restores the axes that `keepdim` keeps."""
        axes = np.atleast_1d(dim).tolist() if x.ndim and dim not in (None, []) else range(x.ndim)
        x = np.moveaxis(x, axes, range(-len(axes), 0))
        result = np.empty(x.shape[: x.ndim - len(axes)], object)
        for at in np.ndindex(result.shape):
            result[at] = function(list(x[(*at, ...)].flat))
        return result

    return rule


def _mean(values: list[Node]) -> Any:
    return sum(values) / len(values) if values else math.nan


def _log_sum_exp(values: list[Any]) -> Any:
    if not values:
        return -math.inf
    top = reduce(maximum, values)
    return top + log(sum(exp(value - top) for value in values))


def _norm(x: np.ndarray, order: float = 2, *others: Any, **options: Any) -> np.ndarray:
    def norm(values: list[Node]) -> Any:
        if math.isinf(order):
            return reduce(maximum if order > 0 else minimum, map(abs, values))
        total: Any = sum(power(value if order == 2 else abs(value), order) for value in values)
        return power(total, 1 / order) if values else 0

    return _reduction(norm)(x, *others, **options)


def _variance(x: Any, dim: Any = None, *, correction: Any = None, root: bool, **_: Any) -> Any:
    def variance(values: list[Node]) -> Any:
        mean, freedom = _mean(values), len(values) - (1 if correction is None else correction)
        total: Any = sum((value - mean) * (value - mean) for value in values)
        return power(total / freedom, 0.5 if root else 1) if freedom > 0 else math.nan

    return _reduction(variance)(x, dim)


def _extreme(pick: Callable[[Node, Node], Node]) -> Callable[..., Any]:
    def place(values: list[Node]) -> Any:
        best, found = reduce(pick, values), 0
        for at, value in reversed(list(enumerate(values))):
            found = where(equal(value, best), at, found)  # type: ignore[assignment]
        return found

    def rule(x: np.ndarray, dim: Any = None, keepdim: bool = False) -> Any:
        return _reduction(partial(reduce, pick))(x, dim), _reduction(place)(x, dim)

    return rule


def _sort(x: np.ndarray, dim: int = -1, descending: bool = False, **_: Any) -> Any:
    """An entry's place is the number of entries that go before it."""
    x = np.moveaxis(x, dim, -1)
    values, origins = np.zeros_like(x), np.zeros_like(x)
    for row in np.ndindex(x.shape[:-1]):
        keys = -x[row] if descending else x[row]
        for i, key in enumerate(keys):
            before = (other <= key if j < i else other < key for j, other in enumerate(keys))
            place = key.graph.node(sum(flag for j, flag in enumerate(before) if j != i))
            for at in range(len(keys)):
                values[row][at] = where(equal(place, at), x[row][i], values[row][at])
                origins[row][at] = where(equal(place, at), i, origins[row][at])
    return np.moveaxis(values, -1, dim), np.moveaxis(origins, -1, dim)


def _top(x: np.ndarray, k: int, dim: int = -1, largest: bool = True, *_: Any) -> Any:
    return tuple(part.take(range(k), dim) for part in _sort(x, dim, largest))


def _choices(index: np.ndarray, dim: int, size: int) -> Any:
    """Each place of the index, each place that it may point to, and whether it does."""
    for at in np.ndindex(index.shape):
        for choice in range(size):
            target = list(at)
            target[dim] = choice
            yield at, tuple(target), equal(index[at], choice)


def _gather(x: np.ndarray, dim: int, index: np.ndarray, **_: Any) -> np.ndarray:
    result = np.zeros_like(index)
    for at, source, chosen in _choices(index, dim, x.shape[dim]):
        result[at] = where(chosen, x[source], result[at])
    return result


def _scatter(x: np.ndarray, dim: int, index: np.ndarray, values: Any, adds: bool) -> np.ndarray:
    result = x.copy()
    for at, target, chosen in _choices(index, dim, x.shape[dim]):
        value = values[at] if np.ndim(values) else values
        result[target] = where(chosen, result[target] + value if adds else value, result[target])
    return result


ARRAY_RULES: dict[str, Callable[..., Any]] = {
    "sum": _reduction(sum),
    "mean": _reduction(_mean),
    "prod": _reduction(math.prod),
    "amax": _reduction(partial(reduce, maximum)),
    "amin": _reduction(partial(reduce, minimum)),
    "max": _extreme(maximum),
    "min": _extreme(minimum),
    "argmax": lambda *given: _extreme(maximum)(*given)[1],
    "argmin": lambda *given: _extreme(minimum)(*given)[1],
    "any": _reduction(lambda values: sum(where(v, 1, 0) for v in values) > 0),
    "all": _reduction(lambda values: sum(map(logical_not, values)) <= 0),
    "logsumexp": _reduction(_log_sum_exp),
    "linalg_vector_norm": _norm,
    "var": partial(_variance, root=False),
    "std": partial(_variance, root=True),
    "cumprod": lambda x, dim, **_: np.multiply.accumulate(x, dim),
    **dict.fromkeys(["mm", "bmm", "mv", "dot"], operator.matmul),
    "sort": _sort,
    "topk": _top,
    "gather": _gather,
    "scatter": partial(_scatter, adds=False),
    "scatter_add": partial(_scatter, adds=True),
    "clone": lambda x, **_: x,
    "_to_copy": lambda x, **_: x,
    "copy": lambda target, x, *_: np.broadcast_to(x, target.shape),
}
# These only move, repeat or add up entries. What they do is learnt by trying them.
LINEAR = {
    *("cat", "stack", "repeat", "flip", "roll", "constant_pad_nd", "tril", "triu", "trace"),
    *("diag_embed", "diagonal_copy", "cumsum", "index", "index_select", "index_put", "index_add"),
    *("_index_put_impl", "select_backward", "slice_backward", "diagonal_backward"),
}
