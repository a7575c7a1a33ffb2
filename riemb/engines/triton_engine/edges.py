"""The CUDA engine for edges. A program takes one child, and each thread one of its pairs."""

import triton
import triton.language as tl
from torch import Tensor

from riemb.engines.fusion import trace_pair
from riemb.engines.triton_engine import TritonEngine
from riemb.engines.triton_engine.emission import similarity_function
from riemb.engines.triton_engine.launches import BoundKernel
from riemb.sampling.batches import Batch


class TritonEdgeEngine(TritonEngine):
    def _bind_gradients(self, batch: Batch, totals: Tensor, stride: int) -> BoundKernel:
        recipe, count = self.problem.recipe, len(batch.tokens)
        program, parts = trace_pair(recipe), (batch.tokens, batch.window_rows, batch.pair_targets)
        arguments = {
            "children": self._tables[recipe.candidates.table],
            "parents": self._tables[recipe.window.table],
            "lengths": self._lengths,
            "batch": tuple(part.contiguous() for part in parts if part is not None),
            "totals": totals,
            "count": count,
            "stride": stride,
            "scale": float(recipe.window.target),
            "width": program.inputs // 2,
            "places": recipe.sampling.reach,
            "padded": triton.next_power_of_2(recipe.sampling.reach),
            "similarity": similarity_function(program, program.inputs // 2),
        }
        return BoundKernel(add_gradients, triton.cdiv(count, stride), (0,), arguments, num_warps=1)


@triton.jit
def _softmax(scores: tl.tensor, kinds: tl.tensor, scale: float) -> tl.tuple:
    """The slopes of `losses.group_softmax`, and its loss, active terms and terms."""
    top = tl.max(tl.where(kinds < 0, scores, -1e30))
    shares = tl.where(kinds < 0, tl.exp(scale * (scores - top)), 0.0)
    summed = tl.sum(shares)
    counts = (kinds > 0) & (summed != 0)
    gaps = scale * (top - scores) + tl.log(summed)
    small = tl.exp(-tl.abs(gaps))
    pulls = tl.where(counts, scale * kinds * tl.where(gaps > 0, 1.0, small) / (1 + small), 0.0)
    slopes = tl.where(kinds < 0, shares * (tl.sum(pulls) / summed), -pulls)
    loss = tl.sum(tl.where(counts, kinds * (tl.maximum(gaps, 0.0) + tl.log(1 + small)), 0.0))
    active = tl.sum((counts & (top > scores)).to(tl.float32))
    return slopes, (loss, active, tl.sum(counts.to(tl.float32)))


@triton.jit(do_not_specialize=["first", "count", "stride"])
def add_gradients(
    first: int,  # the children are those at first, first + stride, ... of the batch
    children: tl.tuple,  # a table, as in `rows.py`
    parents: tl.tuple,
    lengths: tl.tensor,
    batch: tl.tuple,
    totals: tl.tensor,
    count: int,
    stride: int,
    scale: float,
    width: tl.constexpr,
    places: tl.constexpr,
    padded: tl.constexpr,
    similarity: tl.constexpr,
) -> None:
    if tl.program_id(0) == 0:
        tl.store(lengths + tl.arange(0, 4), 0)
    at = first + tl.program_id(0).to(tl.int64) * stride
    if at >= count:
        return
    slots = tl.arange(0, padded)
    child = tl.load(batch[0] + at)
    rows = tl.load(batch[1] + at * places + slots, slots < places, other=0)
    kinds = tl.load(batch[2] + at * places + slots, slots < places, other=0.0)
    own: tl.tuple = ()
    others: tl.tuple = ()
    for i in tl.static_range(width):
        own = own + (tl.load(children[0] + child * width + i),)
        others = others + (tl.load(parents[0] + rows * width + i),)
    scores, gradients = similarity((own, others))
    slopes, found = _softmax(scores, kinds, scale)
    moves = slopes != 0
    for i in tl.static_range(width):
        total = tl.sum(tl.where(moves, slopes * gradients[0][i], 0.0))
        tl.atomic_add(children[1] + child * width + i, total, sem="relaxed")
        tl.atomic_add(parents[1] + rows * width + i, slopes * gradients[1][i], moves, sem="relaxed")
    tl.store(children[2] + child, 1)
    tl.store(parents[2] + rows, 1, moves)
    for number in tl.static_range(3):
        tl.store(totals + (3 * at + number), found[number])
