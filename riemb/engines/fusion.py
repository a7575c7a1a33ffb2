"""Which recipes the fused engines can train, and the traced arithmetic that they emit for one."""

from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from riemb.engines.recipe import Recipe
from riemb.engines.tracing.graph import Program
from riemb.engines.tracing.programs import (
    TracedLoss,
    UntraceableError,
    trace_loss,
    trace_of_grams,
    trace_on_examples,
    trace_similarity,
)
from riemb.engines.triton_setup import missing_triton
from riemb.geometry import GramSimilarity, ManifoldEmbedding, Similarity

# The kernels are unrolled over these, so compile time grows with them.
_NUMBA_RANK, _NUMBA_NEGATIVES = 16, 64
_TRITON_RANK = 8
# A Triton program holds whole points in registers.
_TRITON_FLOATS = 8192
_EDGE_FLOATS, _EDGE_PLACES = 512, 128


class Polar(NamedTuple):
    """The sum of M's singular values, after the dot products of its first few columns.

    torch gets it from a decomposition that cannot be traced, so each engine has a polar iteration.
    """

    mean_columns: int


class Arithmetic(NamedTuple):
    similarities: tuple[Program | Polar, ...]  # one for each context
    loss: TracedLoss


@lru_cache(maxsize=4)  # the check, the probe and the engine all ask for the same recipe
def trace(recipe: Recipe, as_vectors: bool) -> Arithmetic:
    """With `as_vectors`, the similarity is traced at rank 1."""
    similarity = recipe.similarity
    shapes = [(1, 1) if as_vectors else shape for shape in recipe.gram_shapes]
    part = f"similarity {similarity.title}"
    try:
        programs = {shape: _program(similarity, shape) for shape in set(shapes)}
        part = f"objective {recipe.loss.name}"
        loss = trace_loss(recipe.loss, recipe.sampling.negatives)
    except UntraceableError as error:
        raise UntraceableError(f"in the {part}, it cannot trace {error}") from None
    return Arithmetic(tuple(map(programs.__getitem__, shapes)), loss)


@lru_cache(maxsize=4)
def trace_pair(recipe: Recipe) -> Program:
    """For edges: from the flat entries of two points to their similarity and its slopes."""
    manifold = recipe.manifold(recipe.window)
    points = ManifoldEmbedding.random(manifold, 2, torch.Generator().manual_seed(0)).weight.detach()
    # Starting points may lie too close together to test a distance.
    points = manifold.projx(
        points + torch.linspace(-0.3, 0.3, points.numel()).view(2, -1) / manifold.dim**0.5
    )

    def score(a: Tensor, b: Tensor) -> Tensor:
        return recipe.similarity(manifold.unflatten(a), manifold.unflatten(b))

    return trace_on_examples(score, [point.clone() for point in points])


def _program(similarity: Similarity, shape: tuple[int, int]) -> Program | Polar:
    if similarity.is_function_of_grams:
        return trace_of_grams(similarity, *shape)
    if similarity.sums_singular_values and min(shape) > 1 + similarity.mean_columns:
        closed = similarity.closed_form(shape)
        return trace_similarity(closed, *shape) if closed else Polar(similarity.mean_columns)
    return trace_similarity(similarity.of_gram, *shape)


def trains_as_vectors(recipe: Recipe) -> bool:
    """Whether each matrix can be contracted to a vector; see `numba_engine/long_matrices.py`."""
    on_spheres = all(table.manifold.fused_step == "unit_norm" for table in recipe.tables)
    return on_spheres and recipe.similarity.is_column_mean and not recipe.pooled


def gram_parts(recipe: Recipe) -> tuple[int, ...]:
    """The lengths of the parts whose AᵀB, AᵀA and BᵀB the similarity takes; none for AᵀB alone."""
    similarity = recipe.similarity
    return (similarity.parts or (similarity.dim,)) if isinstance(similarity, GramSimilarity) else ()


def has_fused_step(recipe: Recipe) -> bool:
    """Whether the kernels also move the rows. Otherwise the manifold's own code does."""
    roles = recipe.candidates, *recipe.contexts
    steps = {recipe.manifold(role).fused_step for role in roles}
    if recipe.optimizer.name == "rmsprop":
        return False
    # The kernels cannot carry a momentum through Poincaré's ball.
    return None not in steps and not ("poincare" in steps and recipe.optimizer.name == "adam")


def numba_obstacle(recipe: Recipe) -> str | None:
    """Why the numba engine cannot train this recipe, or None if it can."""
    if recipe.has_edges:
        return _obstacle_for_edges(recipe)
    if recipe.sampling.negatives > _NUMBA_NEGATIVES:
        return f"it takes at most {_NUMBA_NEGATIVES} negatives"
    as_vectors = trains_as_vectors(recipe)
    if not as_vectors and any(table.manifold.rank > _NUMBA_RANK for table in recipe.tables):
        return f"it takes ranks up to {_NUMBA_RANK}"
    return _shared_obstacle(recipe, as_vectors)


def triton_obstacle(recipe: Recipe) -> str | None:
    """The same for the triton engine, short of trying it."""
    if recipe.has_edges:
        return _obstacle_for_edges(recipe) or missing_triton()
    for table in recipe.tables:
        rank = table.manifold.rank
        if rank > _TRITON_RANK or rank * table.manifold.dim > _TRITON_FLOATS:
            return f"it takes ranks up to {_TRITON_RANK}, and d · r up to {_TRITON_FLOATS}"
    return _shared_obstacle(recipe, False) or missing_triton()


def _obstacle_for_edges(recipe: Recipe) -> str | None:
    manifold = recipe.manifold(recipe.window)
    if manifold.dim * manifold.rank > _EDGE_FLOATS or recipe.sampling.reach > _EDGE_PLACES:
        return (
            f"on edges, it takes {_EDGE_FLOATS} numbers a point and about {_EDGE_PLACES} negatives"
        )
    try:
        trace_pair(recipe)
    except UntraceableError as error:
        return f"in the similarity {recipe.similarity.title}, it cannot trace {error}"
    return None


def _shared_obstacle(recipe: Recipe, as_vectors: bool) -> str | None:
    roles, similarity = (recipe.candidates, *recipe.contexts), recipe.similarity
    for role, manifold in zip(roles, map(recipe.manifold, roles), strict=True):
        if role.onto and not has_fused_step(recipe):
            return "it takes no subwords with this manifold and optimizer"
        if role.onto and (recipe.optimizer.name != "sgd" or manifold.extra_rows):
            return "it takes subwords only with SGD, and for points without a bias or a variance"
    if not (similarity.is_function_of_gram or similarity.is_function_of_grams):
        return f"the similarity {similarity.title} is not given as a function of AᵀB, AᵀA and BᵀB"
    try:
        trace(recipe, as_vectors)
    except UntraceableError as error:
        return str(error)
    return None
