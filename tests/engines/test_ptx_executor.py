"""The executor of compiled kernels must catch the faults that it is there for."""

import re

import pytest
import torch
from problems import make_problem, make_recipe

from riemb.engines.probe import compare_with_torch, draw_batch

triton = pytest.importorskip("triton")
import ptx
import triton.language as tl

from riemb.engines.triton_engine import TritonEngine
from riemb.engines.triton_engine.launches import BoundKernel

pytestmark = pytest.mark.ptx

ONE_WARP = {"model": "jose", "dim": 9, "optimizer": "adam"}
TWO_WARPS = {"model": "jose", "dim": 600}
BARRIER = r"bar\.(warp\.)?sync\s+\S+;"
ATOMIC = r"(@%p\d+) red\.global\S*add\.f32 (\[.*?\]), \{? ?(%r\d+) ?\}?;"


def difference(case, pattern=None, replacement=None, kernel="take_steps"):
    """How a step differs from the torch engine's, once the pattern is replaced in a kernel."""
    recipe = make_recipe({"window": 2, "negatives": 2} | case)
    replaced = []

    def edit(text):
        if f".entry {kernel}(" not in text:
            return text
        text, count = re.subn(pattern, replacement, text)
        replaced.append(count)
        return text

    with ptx.executing(edit=edit if pattern else str):
        found = compare_with_torch(TritonEngine, recipe, torch.device("cpu"), 192, 96)
    assert pattern is None or any(replaced)
    return found


def test_a_removed_barrier_changes_a_step():
    assert difference(TWO_WARPS) is None
    assert "on a test batch" in difference(TWO_WARPS, BARRIER, "")


@triton.jit
def rotate(numbers):
    """Each thread takes its neighbour's number."""
    first, lanes = numbers + 32 * tl.program_id(0), tl.arange(0, 32)
    neighbours = tl.load(first + (lanes + 1) % 32)
    tl.debug_barrier()
    tl.store(first + lanes, neighbours)


def rotated():
    numbers = torch.arange(32.0).repeat(200, 1)
    BoundKernel(rotate, len(numbers), (), {"numbers": numbers}, num_warps=1)()
    return numbers


def test_a_barrier_is_needed_within_one_warp_too():
    wanted = torch.arange(32.0).roll(-1).repeat(200, 1)
    assert torch.equal(rotated(), wanted)
    with ptx.executing(edit=lambda text: re.sub(BARRIER, "", text)):
        assert not torch.equal(rotated(), wanted)


def test_instructions_and_transactions_are_counted():
    with ptx.executing(splits_warps=False) as executor:
        rotated()
    counts = executor.counts["rotate"]
    assert [counts.by_opcode[name] for name in ("ld", "bar", "st")] == [200, 200, 200]
    assert (counts.transactions, counts.atomics) == (200 * 2 * 4, 0)  # 32 floats are 4 sectors


@pytest.mark.parametrize(
    "replacement",
    [
        r"\1 st.global.b32 \2, \3;",
        # This is right as long as no other program comes between the load and the store.
        r"\1 ld.global.b32 %sum0, \2; add.f32 %sum0, %sum0, \3; \1 st.global.b32 \2, %sum0;",
    ],
    ids=["a store", "a load and a store"],
)
def test_an_addition_that_is_not_atomic_loses_updates(replacement):
    assert "is off by" in difference(ONE_WARP, ATOMIC, replacement, "add_gradients")


def test_a_row_just_beyond_its_table_is_refused():
    problem = make_problem(ONE_WARP, words=12)
    batch = draw_batch(problem.recipe, None)
    batch.negatives[5, 0] = 12
    with pytest.raises(ptx.KernelFaultError, match=r"outside .* tensors, at: .*ld\.global"):
        TritonEngine(problem).train(batch, 0.1, 0.1)


@pytest.mark.parametrize(
    ("pattern", "replacement", "fault"),
    [
        (r"global_smem;", "4096;", "outside shared memory"),
        (r"(ld\.global\.v4.*\+) 0", r"\1 4", "misaligned"),
        (r"shfl\.sync", r"setp.ne.u32 %odd0, %laneid, 7; @%odd0 shfl.sync", "different|deadlock"),
        (r"bar\.sync", r"setp.lt.u32 %odd0, %tid.x, 32; @%odd0 bar.sync", "different|deadlock"),
    ],
    ids=["shared bounds", "alignment", "a thread skips a shuffle", "a warp skips a barrier"],
)
def test_other_faults_are_named(pattern, replacement, fault):
    with pytest.raises(ptx.KernelFaultError, match=fault):
        difference(TWO_WARPS, pattern, replacement)


@pytest.mark.parametrize("unknown", ["tanh.approx.f32", "sqrt.rz.f32"])
def test_an_unknown_instruction_is_an_error(unknown):
    with pytest.raises(ptx.UnknownInstructionError, match=unknown):
        difference(ONE_WARP, r"sqrt\.approx\S*", unknown)
