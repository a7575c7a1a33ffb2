"""The engines, and the choice between them."""

import logging
import os

from riemb.geometry import Geometry
from riemb.settings import Settings
from riemb.training.engines.engine import Engine
from riemb.training.engines.fusion import numba_obstacle, triton_obstacle
from riemb.training.engines.probe import compare_with_torch
from riemb.training.engines.torch_engine import TorchEngine
from riemb.training.engines.triton_setup import missing_build_tools

logger = logging.getLogger(__name__)


def choose_engine(settings: Settings, geometry: Geometry) -> tuple[type[Engine], str]:
    """The engine that the resolved settings ask for, or the fastest that fits, and the reason."""
    wanted = settings.engine
    if wanted == "torch":
        return TorchEngine, "as asked"
    name = wanted if wanted != "auto" else "numba" if settings.device == "cpu" else "triton"
    found = _numba(settings, geometry) if name == "numba" else _triton(settings, geometry)
    if not isinstance(found, str):
        return found, "the fastest on this device" if wanted == "auto" else "as asked"
    if wanted != "auto":
        raise ValueError(f"engine={name} cannot train this run: {found}; use engine=torch")
    if name == "triton":
        logger.warning(
            "Using the slower torch engine, because triton cannot train this run: %s", found
        )
    return TorchEngine, f"{name} cannot train this run: {found}"


def _numba(settings: Settings, geometry: Geometry) -> type[Engine] | str:
    """The engine, or why not."""
    if obstacle := numba_obstacle(settings, geometry):
        return obstacle
    from riemb.training.engines.numba_engine import NumbaEngine

    return NumbaEngine


def _triton(settings: Settings, geometry: Geometry) -> type[Engine] | str:
    """The engine, once it has matched the torch engine on this device, or why not."""
    if settings.device == "cpu" and os.environ.get("TRITON_INTERPRET") != "1":
        return "it needs a CUDA device"
    if obstacle := triton_obstacle(settings, geometry):
        return obstacle
    try:
        from riemb.training.engines.triton_engine import TritonEngine

        return compare_with_torch(TritonEngine, settings, geometry) or TritonEngine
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
