"""Loss plug-ins, for eight partners at once; the formulas are in `training/objectives.py`.

`scores[0]` is the centre word's similarity to each partner, and the other entries are the
negatives'. `repeats[k]` is how often negative k counts, and `present` how often each partner
does. A plug-in writes ∂loss/∂score to `slopes`, and returns the loss and the number of active
terms.
"""

import math

from riemb.training.engines.numba_engine.lanes import (
    Lanes,
    inlined,
    maximum,
    power_of_two,
    spread,
    truncate,
)
from riemb.training.engines.numba_engine.matrices import Matrix


@inlined
def hinge(
    slopes: Matrix, scores: Matrix, repeats: Matrix, present: Lanes, margin: float
) -> tuple[Lanes, Lanes]:
    loss, active = spread(0), spread(0)
    for k in range(1, scores.rows):
        violation = margin - scores[0] + scores[k]
        slopes[k] = (violation > 0) * present * repeats[k]
        loss += slopes[k] * violation
        active += slopes[k]
    slopes[0] = 0 - active
    return loss, active


@inlined
def _softplus(x: Lanes) -> tuple[Lanes, Lanes]:
    """log(1 + eˣ) and its derivative σ(x), to float32 rounding, by series that run in lanes."""
    # e^−|x| = 2ⁿ eᵗ with |t| ≤ ½ log 2. The floor keeps n in range, even for a NaN.
    low = maximum(spread(-60), 0 - maximum(x, 0 - x))
    n = truncate(low * (1 / math.log(2)) - 0.5)
    t = low - n * math.log(2)
    series = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120 + t * (1 / 720))))))
    small = power_of_two(n) * series
    # log(1 + y) = 2 artanh(z) with z = y / (2 + y) ≤ ⅓.
    z = small / (2 + small)
    w = z * z
    logarithm = z * (2 + w * (2 / 3 + w * (2 / 5 + w * (2 / 7 + w * (2 / 9 + w * (2 / 11))))))
    return maximum(x, 0) + logarithm, maximum(x > 0, small) / (1 + small)


@inlined
def logistic(
    slopes: Matrix, scores: Matrix, repeats: Matrix, present: Lanes, margin: float
) -> tuple[Lanes, Lanes]:
    loss, slope = _softplus(0 - scores[0])
    slopes[0] = 0 - slope * present
    active = spread(0)
    for k in range(1, scores.rows):
        term, slope = _softplus(scores[k])
        slopes[k] = slope * present * repeats[k]
        loss += term * repeats[k]
        active += (scores[k] > scores[0]) * repeats[k]
    return loss * present, active * present


LOSSES = {"hinge": hinge, "logistic": logistic}
