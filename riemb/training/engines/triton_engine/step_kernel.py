"""The step kernel: project, cap and retract each touched row once, and clear its gradient.

A row belongs to one program, so no row is ever half written.
"""

import triton
import triton.language as tl

from riemb.training.engines.triton_engine.columns import inner, load, scale, store


@triton.jit(do_not_specialize=["count", "span"])
def take_steps(
    table: tl.tuple,  # (points, gradients, touched)
    state: tl.tuple,
    count: int,  # the rows of the table
    span: int,  # the rows of a program, a multiple of `side`
    rate: float,
    cap: float,
    side: tl.constexpr,
    shape: tl.constexpr,
    project: tl.constexpr,
    retract: tl.constexpr,
    optimizer: tl.constexpr,
) -> None:
    start = tl.program_id(0).to(tl.int64) * span
    end = tl.minimum(start + span, count)
    while start < end:
        rows = start + tl.arange(0, side)[:, None]
        touched = tl.load(table[2] + rows, rows < end, other=0)
        if tl.max(touched) != 0:
            marked = touched != 0
            gradient = load(table[1], rows, marked, shape)
            x = load(table[0], rows, marked, shape)
            wanted = marked & (inner(gradient, gradient) != 0)
            # Every thread has read the mark before one clears it.
            tl.debug_barrier()
            tl.store(table[2] + rows, 0, marked)
            store(table[1], rows, marked, shape, [tl.zeros_like(column) for column in gradient])

            gradient = project(x, gradient)
            gradient = scale(gradient, cap / tl.maximum(tl.sqrt(inner(gradient, gradient)), cap))
            moved = optimizer(x, gradient, rate, state, rows, wanted, shape, project, retract)
            store(table[0], rows, wanted, shape, moved)
        start += side
