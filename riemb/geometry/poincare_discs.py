"""A product of Poincaré discs, with a bias below the coordinates."""

from torch import Tensor

from riemb.errors import InputError
from riemb.geometry import hyperbolic
from riemb.geometry.poincare import PoincareBall


class PoincareDiscs(PoincareBall):
    """A product of d / 2 Poincaré discs, with a bias below the coordinates."""

    name = "poincare_discs"
    similarities = (hyperbolic.DiscsSquaredDistance, hyperbolic.DiscsCoshSquared)
    rotation_invariant = False
    _fused_step = None  # type: ignore[assignment]

    def __init__(self, dim: int, rank: int = 1) -> None:
        if dim % 2 == 0:
            raise InputError("a disc has two coordinates, so the dimension must be even")
        super().__init__(dim, rank)

    def _cut(self, coordinates: Tensor) -> Tensor:
        return coordinates.unflatten(-1, (-1, 2))
