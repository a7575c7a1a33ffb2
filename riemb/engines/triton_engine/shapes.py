"""What the kernels know of a table's points, and how many warps hold one."""

from itertools import accumulate

import triton

from riemb.engines.triton_engine.manifolds import STEPS
from riemb.geometry import MatrixManifold

# A warp holds this many floats of a point; a larger point gets more warps, so as not to spill.
_WARP_FLOATS = 512
_MOST_WARPS = 16


def point_shape(
    manifold: MatrixManifold, warps: int, piece_places: int = 0, parts: tuple[int, ...] = ()
) -> tuple[int, ...]:
    """The `shape` of `columns.py`."""
    step, bounds = STEPS.index(manifold.fused_step or "flat"), accumulate(parts, initial=0)
    sizes = manifold.dim, manifold.rank, padded_rows(manifold)
    return *sizes, step, piece_places, len(parts), warps, *bounds


def padded_rows(manifold: MatrixManifold) -> int:
    return triton.next_power_of_2(manifold.dim)


def warps_for(manifold: MatrixManifold) -> int:
    floats = padded_rows(manifold) * manifold.rank
    return min(_MOST_WARPS, triton.next_power_of_2(triton.cdiv(floats, _WARP_FLOATS)))
