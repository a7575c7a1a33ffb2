"""Optimizer plug-ins: each gives the new point, from a point and its clipped tangent gradient.

`state` is the momentum, square and steps. The formulas are those of `engines/optimizer_state.py`.
"""

import math

import triton
import triton.language as tl

from riemb.engines.optimizer_state import ADAM_BETAS, ADAM_EPSILON
from riemb.engines.triton_engine.columns import (
    Columns,
    Scalar,
    add_scaled,
    inner,
    load,
    scale,
    store,
)
from riemb.engines.triton_engine.manifolds import project, retract

_FIRST, _SECOND = map(tl.constexpr, ADAM_BETAS)
_LOG_FIRST, _LOG_SECOND = (tl.constexpr(math.log(beta)) for beta in ADAM_BETAS)
_EPSILON = tl.constexpr(ADAM_EPSILON)


@triton.jit
def sgd(
    x: Columns,
    gradient: Columns,
    lr: float,
    state: tl.tuple,
    row: Scalar,
    wanted: Scalar,
    shape: tl.constexpr,
) -> Columns:
    return retract(x, -lr, gradient, shape)


@triton.jit
def _bias(steps: Scalar, log_beta: tl.constexpr) -> Scalar:
    """1 − βⁿ; by its series where the subtraction would lose the digits."""
    t = steps.to(tl.float32) * log_beta
    series = -t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120)))))
    return tl.where(t > -0.125, series, 1 - tl.exp(t))


@triton.jit
def adam(
    x: Columns,
    gradient: Columns,
    lr: float,
    state: tl.tuple,
    row: Scalar,
    wanted: Scalar,
    shape: tl.constexpr,
) -> Columns:
    momentum = add_scaled(scale(load(state[0], row, shape), _FIRST), 1 - _FIRST, gradient)
    square = _SECOND * tl.load(state[1] + row)
    square += (1 - _SECOND) * inner(gradient, gradient)
    steps = tl.load(state[2] + row) + 1
    # Every thread reads these two numbers, and one writes them.
    tl.debug_barrier()
    tl.store(state[1] + row, square, wanted)
    tl.store(state[2] + row, steps, wanted)

    spread = tl.sqrt(square / _bias(steps, _LOG_SECOND)) + _EPSILON
    moved = retract(x, -lr / (_bias(steps, _LOG_FIRST) * spread), momentum, shape)
    store(state[0], row, wanted, shape, project(moved, momentum, shape))
    return moved


@triton.jit
def adagrad(
    x: Columns,
    gradient: Columns,
    lr: float,
    state: tl.tuple,
    row: Scalar,
    wanted: Scalar,
    shape: tl.constexpr,
) -> Columns:
    square = tl.load(state[1] + row) + inner(gradient, gradient)
    tl.debug_barrier()
    tl.store(state[1] + row, square, wanted)
    return retract(x, -lr / tl.sqrt(1 + square), gradient, shape)


OPTIMIZERS = {"sgd": sgd, "adam": adam, "adagrad": adagrad}
