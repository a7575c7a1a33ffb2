"""Which geometries the fused engines can train."""

from riemb.geometry import Grassmann, LieGroup, MatrixManifold, Rotation
from riemb.geometry.catalog import MANIFOLDS
from riemb.geometry.sphere import UnitNorm

_STEPS = {UnitNorm: "unit_norm", Grassmann: "orthonormal", Rotation: "ball", LieGroup: "flat"}
_STEP_METHODS = ("projx", "proju", "egrad2rgrad", "retr", "transp", "inner", "norm", "similarities")


def fused_step(manifold: MatrixManifold) -> str | None:
    """The name of the kernel plug-in that takes this manifold's step, if there is one.

    A user's own group has one as long as it leaves the step and the similarity as they are.
    """
    kind = type(manifold)
    if kind in MANIFOLDS.values():
        return next(step for base, step in _STEPS.items() if issubclass(kind, base))
    unchanged = all(getattr(kind, name) is getattr(LieGroup, name) for name in _STEP_METHODS)
    return "flat" if issubclass(kind, LieGroup) and unchanged else None
