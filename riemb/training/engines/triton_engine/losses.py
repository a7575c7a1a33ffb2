"""Loss plug-ins; the formulas are in `training/objectives.py`.

A loss is a term in the centre word's score alone, plus a term for each negative:

    alone(positive)                      gives the term and ∂/∂positive
    against(positive, negative, margin)  gives the term, ∂/∂positive, ∂/∂negative, and whether
                                         it counts as active
"""

import triton
import triton.language as tl

from riemb.training.engines.triton_engine.columns import Tile


@triton.jit
def _hinge_alone(positive: Tile) -> tuple[Tile, Tile]:
    nothing = tl.full(positive.shape, 0, tl.float32)
    return nothing, nothing


@triton.jit
def _hinge_against(positive: Tile, negative: Tile, margin: float) -> tuple[Tile, Tile, Tile, Tile]:
    violation = margin - positive + negative
    active = (violation > 0).to(tl.float32)
    # A product, so that a NaN reaches the loss and divergence shows.
    return violation * active, -active, active, active


@triton.jit
def _softplus(x: Tile) -> tuple[Tile, Tile]:
    """log(1 + eˣ) and its derivative σ(x)."""
    small = tl.exp(-tl.abs(x))
    return tl.maximum(x, 0.0) + tl.log(1 + small), tl.where(x > 0, 1.0, small) / (1 + small)


@triton.jit
def _logistic_alone(positive: Tile) -> tuple[Tile, Tile]:
    term, slope = _softplus(-positive)
    return term, -slope


@triton.jit
def _logistic_against(
    positive: Tile, negative: Tile, margin: float
) -> tuple[Tile, Tile, Tile, Tile]:
    term, slope = _softplus(negative)
    return term, tl.full(slope.shape, 0, tl.float32), slope, (negative > positive).to(tl.float32)


LOSSES = {
    "hinge": (_hinge_alone, _hinge_against),
    "logistic": (_logistic_alone, _logistic_against),
}
