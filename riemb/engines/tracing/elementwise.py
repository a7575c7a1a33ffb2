"""torch's elementwise operators, in terms of the graph's primitives.

Operators that are not here, such as `softplus` and `gelu`, come from torch's own decompositions.
"""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

from riemb.engines.tracing.graph import Node

# Abramowitz and Stegun's formula 7.1.26, which is right to 1.5e-7.
_ERF_SCALE = 0.3275911
_ERF_SERIES = (0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429)
_MOST_MULTIPLIED_POWER = 16


def _primitive(name: str) -> Callable[..., Node]:
    return lambda first, *others: first.graph.apply(name, first, *others)


sqrt, exp, log, sin, cos, floor, equal, where = map(
    _primitive, ("sqrt", "exp", "log", "sin", "cos", "floor", "eq", "where")
)


def logical_not(x: Node) -> Node:
    return where(x, 0, 1)


def maximum(a: Node, b: Any) -> Node:
    """NaN if either is, as in torch, so that divergence shows."""
    b = a.graph.node(b)
    larger = where(b > a, b, a)
    return larger if b.value is not None else where(equal(b, b), larger, b)


def minimum(a: Node, b: Any) -> Node:
    b = a.graph.node(b)
    smaller = where(b < a, b, a)
    return smaller if b.value is not None else where(equal(b, b), smaller, b)


def sign(x: Node) -> Node:
    return (x > 0) - (x < 0)


def truncate(x: Node) -> Node:
    return sign(x) * floor(abs(x))


def power(x: Node, exponent: Any) -> Node:
    exponent = x.graph.node(exponent)
    known = exponent.value
    if known is not None and 2 * known % 1 == 0 and abs(known) <= _MOST_MULTIPLIED_POWER:
        factors = [x] * int(abs(known)) + ([sqrt(x)] if known % 1 else [])
        product = math.prod(factors, start=x.graph.node(1))
        return product if known >= 0 else 1 / product
    size = where(equal(exponent, 0), 1, exp(exponent * log(abs(x))))
    odd = exponent - 2 * floor(exponent / 2)
    negative = where(equal(odd, 0), size, where(equal(odd, 1), -size, math.nan))
    return where(x < 0, negative, size)


def _polynomial(x: Node, coefficients: Any) -> Node:
    """Σ cᵢ xⁱ, by Horner's rule."""
    return reduce(lambda rest, c: rest * x + c, reversed(coefficients), x.graph.node(0))


def _log1p_of_fraction(x: Node) -> Node:
    """log(1 + x) = 2 artanh(x / (2 + x)), by a series that is exact in float32 for x in [-½, 1]."""
    z = x / (2 + x)
    return z * _polynomial(z * z, [2 / n for n in range(1, 13, 2)])


def _log1p(x: Node) -> Node:
    return where(abs(x) < 0.5, _log1p_of_fraction(x), log(1 + x))


def _expm1(x: Node) -> Node:
    series = x * _polynomial(x, [1 / math.factorial(n) for n in range(1, 8)])
    return where(abs(x) < 0.3, series, exp(x) - 1)


def _tanh(x: Node) -> Node:
    fall = _expm1(-2 * abs(x))
    return sign(x) * -fall / (2 + fall)


def _atan2(y: Node, x: Node) -> Node:
    small, large = minimum(abs(x), abs(y)), maximum(abs(x), abs(y))
    z = where(equal(large, 0), 0, small / large)
    # Halving the angle twice leaves a tangent below 0.2, for which a short series is exact.
    for _ in range(2):
        z = z / (1 + sqrt(1 + z * z))
    angle = 4 * z * _polynomial(-z * z, [1 / n for n in range(1, 11, 2)])
    angle = where(abs(y) > abs(x), math.pi / 2 - angle, angle)
    angle = where(x < 0, math.pi - angle, angle)
    return where(y < 0, -angle, angle)


def _erf(x: Node) -> Node:
    t = 1 / (1 + _ERF_SCALE * abs(x))
    return sign(x) * (1 - t * _polynomial(t, _ERF_SERIES) * exp(-x * x))


def _round(x: Node) -> Node:
    """A half goes to the even neighbour."""
    up = floor(x + 0.5)
    return up - equal(up - x, 0.5) * (up - 2 * floor(up / 2))


def _clamp(x: Node, low: Any = None, high: Any = None) -> Node:
    x = x if low is None else maximum(x, low)
    return x if high is None else minimum(x, high)


def _divide(a: Node, b: Node, rounding_mode: str | None = None) -> Node:
    return {None: lambda x: x, "floor": floor, "trunc": truncate}[rounding_mode](a / b)


def _log_sigmoid_slope(x: Node) -> Node:
    small = exp(-abs(x))
    return where(x < 0, 1, small) / (1 + small)


def _either(a: Node, b: Node) -> Node:
    return where(a, 1, where(b, 1, 0))


def _both(a: Node, b: Node) -> Node:
    return where(a, where(b, 1, 0), 0)


ELEMENTWISE: dict[str, Callable[..., Node]] = {
    "add": lambda a, b, alpha=1: a + b * alpha,
    "sub": lambda a, b, alpha=1: a - b * alpha,
    "rsub": lambda a, b, alpha=1: b - a * alpha,
    "mul": lambda a, b: a * b,
    "div": _divide,
    "neg": lambda x: -x,
    "reciprocal": lambda x: 1 / x,
    "pow": power,
    "sqrt": sqrt,
    "rsqrt": lambda x: 1 / sqrt(x),
    "exp": exp,
    "exp2": lambda x: exp(x * math.log(2)),
    "expm1": _expm1,
    "log": log,
    "log2": lambda x: log(x) / math.log(2),
    "log10": lambda x: log(x) / math.log(10),
    "log1p": _log1p,
    "logaddexp": lambda a, b: maximum(a, b) + _log1p_of_fraction(exp(-abs(a - b))),
    "hypot": lambda a, b: sqrt(a * a + b * b),
    "sin": sin,
    "cos": cos,
    "tan": lambda x: sin(x) / cos(x),
    "asin": lambda x: _atan2(x, sqrt((1 - x) * (1 + x))),
    "acos": lambda x: _atan2(sqrt((1 - x) * (1 + x)), x),
    "atan": lambda x: _atan2(x, x.graph.node(1)),
    "atan2": _atan2,
    "sinh": lambda x: (_expm1(x) - _expm1(-x)) / 2,
    "cosh": lambda x: (exp(x) + exp(-x)) / 2,
    "tanh": _tanh,
    "asinh": lambda x: sign(x) * _log1p(abs(x) + x * x / (1 + sqrt(1 + x * x))),
    "acosh": lambda x: _log1p((x - 1) + sqrt((x - 1) * (x + 1))),
    "atanh": lambda x: (_log1p(x) - _log1p(-x)) / 2,
    "erf": _erf,
    "erfc": lambda x: 1 - _erf(x),
    "sigmoid": lambda x: 1 / (1 + exp(-x)),
    "log_sigmoid_forward": lambda x: minimum(x, 0) - _log1p_of_fraction(exp(-abs(x))),
    "log_sigmoid_backward": lambda gradient, x: gradient * _log_sigmoid_slope(x),
    "relu": lambda x: where(x <= 0, 0, x),
    "threshold_backward": lambda gradient, x, low: where(x <= low, 0, gradient),
    "abs": abs,
    "sign": sign,
    "sgn": sign,
    "floor": floor,
    "ceil": lambda x: -floor(-x),
    "trunc": truncate,
    "round": _round,
    "remainder": lambda a, b: a - b * floor(a / b),
    "maximum": maximum,
    "minimum": minimum,
    "clamp": _clamp,
    "clamp_min": maximum,
    "clamp_max": minimum,
    "where": where,
    "masked_fill": lambda x, mask, value: where(mask, value, x),
    "fill": lambda _, value: value,
    "zero": lambda x: x.graph.node(0),
    "gt": lambda a, b: a > b,
    "ge": lambda a, b: a >= b,
    "lt": lambda a, b: a < b,
    "le": lambda a, b: a <= b,
    "eq": equal,
    "ne": lambda a, b: logical_not(equal(a, b)),
    "isnan": lambda x: logical_not(equal(x, x)),
    **dict.fromkeys(["logical_not", "bitwise_not"], logical_not),
    **dict.fromkeys(["logical_and", "bitwise_and"], _both),
    **dict.fromkeys(["logical_or", "bitwise_or"], _either),
}
