"""The step kernel: project, clip and retract each listed row once, and clear its gradient.

A row belongs to one program, so no row is ever half written. The list's length stays on the GPU,
so the host launches a fixed number of programs, and they share out whatever rows there are.
"""

import triton
import triton.language as tl

from riemb.engines.triton_engine.columns import inner, load, scale, store, zeros_like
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
    shape: tl.constexpr,
    optimizer: tl.constexpr,
) -> None:
    for place in range(tl.program_id(0), tl.load(length), tl.num_programs(0)):
        row = tl.load(listed + place)
        gradient, x = load(gradients, row, shape), load(points, row, shape)
        has_gradient = inner(gradient, gradient) != 0
        # Every thread has read the gradient before one clears it.
        tl.debug_barrier()
        store(gradients, row, True, shape, zeros_like(gradient))

        gradient = project(x, gradient, shape)
        gradient = scale(gradient, clip / tl.maximum(tl.sqrt(inner(gradient, gradient)), clip))
        moved = optimizer(x, gradient, lr, state, row, has_gradient, shape)
        store(points, row, has_gradient, shape, moved)
