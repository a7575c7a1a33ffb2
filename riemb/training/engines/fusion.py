"""Which runs the fused engines can train."""

from riemb.geometry import Geometry, Grassmann, LieGroup, LongMatrix, MatrixManifold, Rotation
from riemb.geometry.catalog import MANIFOLDS
from riemb.geometry.sphere import UnitNorm
from riemb.settings import Settings
from riemb.training.engines.triton_setup import missing_triton

_STEPS = {UnitNorm: "unit_norm", Grassmann: "orthonormal", Rotation: "ball", LieGroup: "flat"}
_STEP_METHODS = ("projx", "proju", "egrad2rgrad", "retr", "transp", "inner", "norm", "similarities")

# The kernels are unrolled over these, so compile time grows with them.
_NUMBA_RANK, _NUMBA_NEGATIVES = 16, 64
_TRITON_RANK = 8
# A Triton program holds whole points in registers.
_TRITON_FLOATS = 8192


def fused_step(manifold: MatrixManifold) -> str | None:
    """The name of the kernel plug-in that takes this manifold's step, if there is one.

    A user's own group has one as long as it leaves the step and the similarity as they are.
    """
    kind = type(manifold)
    if kind in MANIFOLDS.values():
        return next(step for base, step in _STEPS.items() if issubclass(kind, base))
    unchanged = all(getattr(kind, name) is getattr(LieGroup, name) for name in _STEP_METHODS)
    return "flat" if issubclass(kind, LieGroup) and unchanged else None


def numba_obstacle(settings: Settings, geometry: Geometry) -> str | None:
    """Why the numba engine cannot train this run, or None if it can."""
    if settings.device != "cpu":
        return "it runs on the CPU only"
    if obstacle := _geometry_obstacle(geometry):
        return obstacle
    if settings.train.negatives > _NUMBA_NEGATIVES:
        return f"it takes at most {_NUMBA_NEGATIVES} negatives"
    if _rank(geometry) > _NUMBA_RANK and not isinstance(geometry.words, LongMatrix):
        return f"it takes ranks up to {_NUMBA_RANK}"
    return None


def triton_obstacle(settings: Settings, geometry: Geometry) -> str | None:
    """The same for the triton engine, short of trying it."""
    if obstacle := _geometry_obstacle(geometry):
        return obstacle
    if _rank(geometry) > _TRITON_RANK or _rank(geometry) * geometry.words.dim > _TRITON_FLOATS:
        return f"it takes ranks up to {_TRITON_RANK}, and d · r up to {_TRITON_FLOATS}"
    return missing_triton()


def _geometry_obstacle(geometry: Geometry) -> str | None:
    if fused_step(geometry.words) is None:
        return "it has no kernel for this manifold"
    if type(geometry.similarity) not in geometry.words.similarities:
        return "it has no kernel for this similarity"
    return None


def _rank(geometry: Geometry) -> int:
    return max(geometry.words.rank, (geometry.documents or geometry.words).rank)
