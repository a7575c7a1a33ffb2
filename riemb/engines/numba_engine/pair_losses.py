"""Applies a traced loss to eight contexts at once.

`pair_loss(slopes, scores, draws, present, target)` writes ∂loss/∂score to `slopes`, and returns the
loss and the number of active terms. `scores[0]` is the centre word's similarity to each context,
and the other entries are the negatives'. `present` is how often each context occurs.

A word that is drawn twice gets both its slopes at its first place. So `draws[k, 0]` is how many
draws place k stands for, and `draws[k, 1]` is the first place of its word: 0 for the centre word,
which does not count as a negative.
"""

from typing import Any

from riemb.engines.numba_engine.emission import emitted
from riemb.engines.numba_engine.simd.lanes import WIDTH, Lanes, inlined, spread, total, weighted
from riemb.engines.numba_engine.simd.matrices import Matrix, lane_of, local_lanes
from riemb.engines.numba_engine.specialization import Specialization
from riemb.engines.tracing.programs import TracedLoss


def pair_loss_kernel(shape: Specialization) -> Any:
    if not shape.loss.termwise:
        return _as_a_whole(shape.loss)
    if shape.pooled and shape.negatives <= WIDTH:
        return _of_one_context(shape.loss)
    return _by_terms(shape.loss)


def _by_terms(traced: TracedLoss) -> Any:
    alone, term = map(emitted, traced.programs)

    @inlined
    def pair_loss(
        slopes: Matrix, scores: Matrix, draws: Matrix, present: Lanes, target: Lanes
    ) -> tuple[Lanes, Lanes]:
        given, found = local_lanes(3, 1), local_lanes(2, 1)
        given[0], given[1] = target, scores[0]
        loss = weighted(alone(found, given, 0), present)
        pull, active = weighted(found[0], present), spread(0)
        for k in range(1, scores.rows):
            times = present * draws[k, 0]
            given[2] = scores[k]
            loss += weighted(term(found, given, 0), times)
            pull += weighted(found[0], times)
            slopes[k] = weighted(found[1], times)
            active += (target - scores[0] + scores[k] > 0) * times
        slopes[0] = pull
        return loss, active

    return pair_loss


def _of_one_context(traced: TracedLoss) -> Any:
    """`_by_terms` where only the first lane is present, so the negatives take the lanes."""
    alone, term = map(emitted, traced.programs)

    @inlined
    def pair_loss(
        slopes: Matrix, scores: Matrix, draws: Matrix, present: Lanes, target: Lanes
    ) -> tuple[Lanes, Lanes]:
        given, found, times = local_lanes(3, 1), local_lanes(2, 1), local_lanes(1, 1)
        given[0], given[1] = target, lane_of(scores, 0)[0]
        loss, pull = weighted(alone(found, given, 0), present), found[0]
        for k in range(1, scores.rows):
            lane_of(given, k - 1)[2] = lane_of(scores, 0)[k]
            lane_of(times, k - 1)[0] = draws[k, 0]
        loss += weighted(term(found, given, 0), times[0])
        slopes[0] = weighted(pull + total(weighted(found[0], times[0])), present)
        found[1] = weighted(found[1], times[0])
        for k in range(1, scores.rows):
            slopes[k] = weighted(spread(lane_of(found, k - 1)[1]), present)
        return loss, (target - given[1] + given[2] > 0) * times[0]

    return pair_loss


def _as_a_whole(traced: TracedLoss) -> Any:
    whole, count = emitted(*traced.programs), len(traced.programs)
    inputs = count + 1

    @inlined
    def pair_loss(
        slopes: Matrix, scores: Matrix, draws: Matrix, present: Lanes, target: Lanes
    ) -> tuple[Lanes, Lanes]:
        given, found = local_lanes(inputs, 1), local_lanes(count, 1)
        given[0], given[1] = target, scores[0]
        counted, active = 0, spread(0)
        for k in range(1, count):
            given[2 + counted] = scores[k]
            counted += draws[k, 1] > 0
            active += (target - scores[0] + scores[k] > 0) * draws[k, 0]
            slopes[k] = 0
        loss = whole(found, given, counted)
        slopes[0], place = weighted(found[0], present), 1
        for k in range(1, count):
            if draws[k, 1] > 0:
                slopes[int(draws[k, 1])] += weighted(found[place], present)
                place += 1
        return weighted(loss, present), active * present

    return pair_loss
