"""The step kernel: project, clip and retract each listed row once, and clear its gradient.

A row belongs to one program, so no row is ever half written. The list's length stays on the GPU,
so the host launches a fixed number of programs, and they share out whatever rows there are.
"""

import triton
import triton.language as tl

from riemb.engines.triton_engine.columns import inner, load, scale, store
from riemb.engines.triton_engine.manifolds import project


@triton.jit(do_not_specialize_on_alignment=["length"])
def take_steps(
    lr: float,
    points: tl.tensor,
    gradients: tl.tensor,
    listed: tl.tensor,
    length: tl.tensor,
    state: tl.tuple,
    clip: float,
    side: tl.constexpr,
    shape: tl.constexpr,
    optimizer: tl.constexpr,
) -> None:
    count = tl.load(length)
    start = tl.program_id(0) * side
    while start < count:
        places = start + tl.arange(0, side)[:, None]
        real = places < count
        rows = tl.load(listed + places, real, other=0)
        gradient = load(gradients, rows, real, shape)
        x = load(points, rows, real, shape)
        wanted = real & (inner(gradient, gradient) != 0)
        # Every thread has read the gradient before one clears it.
        tl.debug_barrier()
        store(gradients, rows, real, shape, [tl.zeros_like(column) for column in gradient])

        gradient = project(x, gradient, shape)
        gradient = scale(gradient, clip / tl.maximum(tl.sqrt(inner(gradient, gradient)), clip))
        moved = optimizer(x, gradient, lr, state, rows, wanted, shape)
        store(points, rows, wanted, shape, moved)
        start += tl.num_programs(0) * side
