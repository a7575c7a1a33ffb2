"""The list kernel: lists each table's marked rows for the step kernel, and clears the marks.

All the tables' marks lie in one array, and each table's start at a whole block. A mark is one byte,
so reading them all costs little beside a step. A block reserves its places in the list with one
atomic addition.
"""

import triton
import triton.language as tl


@triton.jit
def list_rows(
    marks: tl.tensor,
    listed: tl.tensor,  # as long as the marks: a table's list starts where its marks do
    lengths: tl.tensor,  # of each table's list
    blocks: tl.tensor,  # (blocks, 2): each one's table, and where that table's marks start
    block: tl.constexpr,
) -> None:
    own = tl.program_id(0).to(tl.int64)
    places = own * block + tl.arange(0, block)
    marked = (tl.load(marks + places) != 0).to(tl.int32)
    count = tl.sum(marked)
    if count > 0:
        table, start = tl.load(blocks + 2 * own), tl.load(blocks + 2 * own + 1)
        first = tl.atomic_add(lengths + table, count, sem="relaxed")
        entries = listed + start + first + tl.cumsum(marked) - 1
        tl.store(entries, (places - start).to(tl.int32), marked != 0)
        tl.store(marks + places, 0)
