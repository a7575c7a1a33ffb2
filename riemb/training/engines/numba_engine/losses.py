"""Loss plug-ins, for eight partners at once; the formulas are in `training/objectives.py`.

`scores[0]` is the centre word's similarity to each partner, and the other entries are the
negatives'. `repeats[k]` is how often negative k counts, and `present` how often each partner
does. A plug-in writes ∂loss/∂score to `slopes`, and returns the loss and the number of active
terms.
"""

from riemb.training.engines.numba_engine.lanes import Lanes, inlined, spread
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


LOSSES = {"hinge": hinge}
