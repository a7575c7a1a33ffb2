"""Checks a fused engine against the torch engine, on one small batch on the run's device."""

import copy
import math
from dataclasses import replace

import torch

from riemb.engines.engine import Engine
from riemb.engines.problem import Execution, Problem
from riemb.engines.recipe import Recipe
from riemb.engines.torch_engine import TorchEngine
from riemb.geometry import LieGroup
from riemb.sampling.batches import Batch

_WORDS, _DOCUMENTS, _CENTRES = 12, 3, 24
_REACH = 3
_LR = 0.05
# The error allowed, as a share of the distance that a table moved.
_TOLERANCE = 1e-3


def compare_with_torch(
    engine: type[Engine],
    recipe: Recipe,
    device: torch.device,
    centres: int = _CENTRES,
    words: int = _WORDS,
) -> str | None:
    """How the engine's step differs from the torch engine's, or None if they agree.

    The batch has `centres` centre words, drawn from a vocabulary of `words`.
    """
    generator = torch.Generator().manual_seed(0)
    execution = Execution(device, threads=1, batch_size=centres)
    tried = small_problem(recipe, execution, words)
    condition(tried, generator)
    start = copy.deepcopy(tried.tables)
    # In float64, the reference does not depend on whether the user allows TF32.
    precise = {name: table.double() for name, table in copy.deepcopy(start).items()}
    batch = draw_batch(recipe, generator, centres, words).to(device)
    # Gradients add up, so a larger batch needs a smaller learning rate to move a row as far.
    lr = _LR * math.sqrt(_CENTRES / centres * words / _WORDS)

    loss = engine(tried).train(batch, lr, lr).loss
    expected = TorchEngine(replace(tried, tables=precise)).train(batch, lr, lr).loss
    if not (math.isfinite(loss) or math.isfinite(expected)):
        return None  # the recipe is at fault, and training will say so
    if not abs(loss - expected) <= _TOLERANCE * max(1, abs(expected)):
        return f"on a test batch its loss is {loss:.6g} and the torch engine's is {expected:.6g}"
    for name, table in precise.items():
        error = float((tried.tables[name].points - table.points).norm())
        moved = float((start[name].points - table.points).norm())
        if not error <= _TOLERANCE * moved + 1e-5:
            return f"on a test batch its step on {name} is off by {error:.2g} in {moved:.2g}"
    return None


def small_problem(recipe: Recipe, execution: Execution, words: int) -> Problem:
    """Where words are made of pieces, neighbours share some, and their numbers differ."""
    own = torch.arange(words)[:, None]
    pieces = torch.cat([own, words + (own + torch.arange(4)) % words], 1).int()
    pieces[:, -1] = pieces[::2, -2] = -1
    rows = {table.rows: words for table in recipe.tables}
    rows |= {"documents": _DOCUMENTS, "pieces": 2 * words}
    problem = Problem.start(recipe, execution, 0, **rows)
    return replace(problem, piece_table=pieces.to(execution.device))


def condition(problem: Problem, generator: torch.Generator | None = None) -> None:
    """Move the random starting points to where a step is well defined and tests the most."""
    for table in problem.tables.values():
        manifold, flat = table.manifold, table.weight.detach()
        if manifold.extra_rows:
            noise = torch.randn(flat.shape, generator=generator)
            flat.copy_(manifold.projx(noise * 0.6 / manifold.dim**0.5))
        elif isinstance(manifold, LieGroup):
            # Far from the identity, so that scores are large and rotations meet their bound.
            noise = torch.randn(flat.shape, generator=generator) * 5 / manifold.dim**0.5
            flat.copy_(manifold.projx(noise))
        elif problem.recipe.similarity.sums_singular_values:
            # Near one point, so that M is well conditioned and its polar factor is unique.
            axes = torch.eye(manifold.rank, manifold.dim).flatten()
            flat.copy_(manifold.projx(axes + flat.cpu() / 2))


def draw_batch(
    recipe: Recipe, generator: torch.Generator, centres: int = _CENTRES, words: int = _WORDS
) -> Batch:
    sampling, length = recipe.sampling, _CENTRES // _DOCUMENTS
    places = torch.arange(centres)
    drawn = torch.randint(words, (centres, 1 + sampling.negatives), generator=generator)
    if recipe.has_edges:
        # The child is the first of some distinct nodes. One to three parents follow it.
        order = torch.rand(centres, words, generator=generator).argsort(1)
        rows, kinds = (
            torch.zeros(centres, sampling.reach).long(),
            torch.zeros(centres, sampling.reach),
        )
        count = min(words - 1, sampling.reach - 1)
        rows[:, :count], kinds[:, :count] = order[:, 1 : count + 1], -1
        kinds = torch.where(torch.arange(sampling.reach) <= places[:, None] % 3, 0.5, kinds)
        return Batch(order[:, 0], 0 * places, 0 * places, 0 * places, drawn[:, 1:], rows, kinds)
    if recipe.has_counts:
        noise = torch.randn(centres, words, generator=generator)
        logs, near = noise.topk(sampling.reach)
        after = 1 + places % sampling.reach
        return Batch(drawn[:, 0], 0 * places, 0 * places, after, drawn[:, 1:], near, 2 * logs)
    reach = torch.randint(1, min(sampling.reach, _REACH) + 1, (centres,), generator=generator)
    before, after = (places % length).minimum(reach), ((-1 - places) % length).minimum(reach)
    return Batch(drawn[:, 0], places // length % _DOCUMENTS, before, after, drawn[:, 1:])
