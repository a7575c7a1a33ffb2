"""Checks a fused engine against the torch engine, on one small batch on the run's device."""

import copy

import torch

from riemb.geometry import Geometry, LieGroup
from riemb.settings import Settings
from riemb.training.engines.engine import Engine
from riemb.training.engines.torch_engine import TorchEngine
from riemb.training.problem import Problem
from riemb.training.sampler import Batch

_WORDS, _DOCUMENTS, _CENTRES = 12, 3, 24
_REACH = 3
_RATE = 0.05
# The error allowed, as a share of the distance that a table moved.
_TOLERANCE = 1e-3


def compare_with_torch(engine: type[Engine], settings: Settings, geometry: Geometry) -> str | None:
    """How the engine's step differs from the torch engine's, or None if they agree."""
    settings = copy.deepcopy(settings)
    settings.train.batch_size = _CENTRES
    settings.train.window = min(settings.train.window, _REACH)
    generator = torch.Generator().manual_seed(0)
    tried = Problem.start(settings, geometry, _WORDS, _DOCUMENTS)
    condition(tried, generator)
    start = copy.deepcopy(tried.tables)
    # In float64, the reference does not depend on whether the user allows TF32.
    reference = copy.deepcopy(tried)
    for table in reference.tables.values():
        table.double()
    batch = Batch(*(part.to(tried.device) for part in _draw_batch(settings, generator)))

    loss = engine(tried, _CENTRES).train(batch, _RATE, _RATE).loss
    expected = TorchEngine(reference, _CENTRES).train(batch, _RATE, _RATE).loss
    if not abs(loss - expected) <= _TOLERANCE * expected:
        return f"on a test batch its loss is {loss:.6g} and the torch engine's is {expected:.6g}"
    for name, table in reference.tables.items():
        error = float((tried.tables[name].points - table.points).norm())
        moved = float((start[name].points - table.points).norm())
        if not error <= _TOLERANCE * moved + 1e-5:
            return f"on a test batch its step on {name} is off by {error:.2g} in {moved:.2g}"
    return None


def condition(problem: Problem, generator: torch.Generator | None = None) -> None:
    """Move the random starting points to where a step is well defined and tests the most."""
    for table in problem.tables.values():
        manifold, flat = table.manifold, table.weight.detach()
        if isinstance(manifold, LieGroup):
            # Far from the identity, so that scores are large and rotations meet their bound.
            noise = torch.randn(flat.shape, generator=generator) * 5 / manifold.dim**0.5
            flat.copy_(manifold.projx(noise))
        elif problem.similarity.name == "bures":
            # Near one point, so that M is well conditioned and its polar factor is unique.
            flat.copy_(
                manifold.projx(torch.eye(manifold.rank, manifold.dim).flatten() + flat.cpu() / 2)
            )


def _draw_batch(settings: Settings, generator: torch.Generator) -> Batch:
    length = _CENTRES // _DOCUMENTS
    places = torch.arange(_CENTRES)
    words = torch.randint(_WORDS, (_CENTRES, 1 + settings.train.negatives), generator=generator)
    reach = torch.randint(1, settings.train.window + 1, (_CENTRES,), generator=generator)
    before, after = (places % length).minimum(reach), ((-1 - places) % length).minimum(reach)
    return Batch(words[:, 0], places // length, before, after, words[:, 1:])
