"""Chooses the engine for a recipe and a device."""

import logging
import os
from typing import NamedTuple

import torch

from riemb.engines.engine import Engine
from riemb.engines.fusion import has_fused_step, numba_obstacle, triton_obstacle
from riemb.engines.probe import compare_with_torch
from riemb.engines.recipe import Recipe
from riemb.engines.torch_engine import TorchEngine
from riemb.engines.tracing.programs import UntraceableError
from riemb.engines.triton_setup import missing_build_tools
from riemb.errors import InputError

logger = logging.getLogger(__name__)


class Choice(NamedTuple):
    engine: type[Engine]
    obstacle: str | None = None  # why `auto` could not take the device's fused engine

    def warn(self) -> None:
        if self.obstacle is not None:
            logger.warning("Using the slower torch engine, because %s", self.obstacle)


def choose_engine(wanted: str, recipe: Recipe, device: torch.device) -> Choice:
    """The engine of this name or, for `auto`, the fastest that can train the recipe."""
    if wanted == "torch":
        return Choice(TorchEngine)
    name = wanted if wanted != "auto" else "numba" if device.type == "cpu" else "triton"
    found = _numba(recipe, device) if name == "numba" else _triton(recipe, device)
    if not isinstance(found, str):
        return Choice(found)
    if wanted != "auto":
        raise InputError(f"engine={name} cannot train this run: {found}; use engine=torch")
    return Choice(TorchEngine, f"{name} cannot train this run: {found}")


def _numba(recipe: Recipe, device: torch.device) -> type[Engine] | str:
    """The engine, or why not."""
    if device.type != "cpu":
        return "it runs on the CPU only"
    if obstacle := numba_obstacle(recipe):
        return obstacle
    if recipe.has_edges:
        return _numba_for_edges(recipe)
    from riemb.engines.numba_engine import NumbaEngine
    from riemb.engines.numba_engine.summing import SummingEngine

    return NumbaEngine if has_fused_step(recipe) else SummingEngine


def _numba_for_edges(recipe: Recipe) -> type[Engine] | str:
    from riemb.engines.numba_engine.edges import EdgeEngine
    from riemb.engines.numba_engine.traced_steps import traced_step

    try:
        traced_step(recipe.manifold(recipe.window), recipe.optimizer.name)
    except UntraceableError as error:
        return f"in the manifold's step, it cannot trace {error}"
    return EdgeEngine


def _triton(recipe: Recipe, device: torch.device) -> type[Engine] | str:
    """The engine, once it has matched the torch engine on this device, or why not."""
    if device.type == "cpu" and os.environ.get("TRITON_INTERPRET") != "1":
        return "it needs a CUDA device"
    if obstacle := triton_obstacle(recipe):
        return obstacle
    try:
        from riemb.engines.triton_engine import TritonEngine
        from riemb.engines.triton_engine.edges import TritonEdgeEngine

        engine = TritonEdgeEngine if recipe.has_edges else TritonEngine
        return compare_with_torch(engine, recipe, device) or engine
    # The compiler, ptxas, the C compiler and the driver each have their own kinds of error.
    except Exception as error:
        logger.debug("Triton failed", exc_info=True)
        if tools := missing_build_tools():
            return tools
        cause: BaseException = error
        while cause.__cause__ is not None:
            cause = cause.__cause__
        reason = (str(cause).strip().splitlines() or [""])[-1][:300]
        return f"its kernels did not compile or run ({type(cause).__name__}: {reason})"
