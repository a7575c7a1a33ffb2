"""Runs that cover every part of the Triton engine, and a program that compiles their kernels.

`python triton_cases.py LEAN 90` runs under the mock driver. It compiles that group for sm_90, with
the arguments that the engine really passes, and prints each kernel's registers and spilled bytes.
"""

import ctypes
import functools
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import mock_driver
import ptx
import torch
from own_functions import OWN_CASES
from problems import LATER_CASES, label, make_problem
from torch.utils._pytree import tree_leaves

from riemb.engines.probe import draw_batch
from riemb.sampling.batches import Batch

DOCUMENTS = {"with_documents": True}
# These hold every built-in part. With d = 100 and ranks up to 4, they must not spill.
LEAN = [
    {"model": "jose", "dim": 100},
    {"model": "grassmann", "dim": 100, "r1": 4, "r2": 4, "objective": "joint_hinge"}
    | {"optimizer": "adam"},
    {"model": "long_matrix", "dim": 100, "r1": 2, "r2": 4, "optimizer": "adam"},
    {"model": "spectahedron", "dim": 100, "r1": 4, "r2": 3, "objective": "joint_hinge"} | DOCUMENTS,
    {"model": "lie", "manifold": "rotation"} | DOCUMENTS,
    {"model": "lie", "manifold": "euclidean", "dim": 100, "optimizer": "adam"},
]
OTHERS = [
    {"model": "grassmann", "dim": 300, "r1": 2, "r2": 6, "max_gradient_norm": 0.5},
    {"model": "spectahedron", "dim": 50, "r1": 2, "r2": 3} | DOCUMENTS,
    {"model": "spectahedron", "dim": 50, "r1": 3, "r2": 1, "similarity": "frobenius"} | DOCUMENTS,
]
# With one number to a thread or fewer, and with four.
NARROW = [{"model": "jose", "dim": dim} for dim in (16, 32, 100)]
NARROW += [{"model": "grassmann", "dim": 16, "r1": 2, "subwords": True}]


def compile_kernels(case):
    """Each kernel that one step launches."""
    from triton.runtime import JITFunction

    from riemb.engines.triton_engine import TritonEngine

    kernels = {}

    def warmup(*arguments, real=JITFunction.warmup, **options):
        kernel = real(*arguments, **options)
        return kernels.setdefault(kernel.hash, kernel)

    with mock.patch.object(JITFunction, "warmup", warmup):
        problem = make_problem(case, "cpu")
        TritonEngine(problem).train(draw_batch(problem.recipe, None), 0.1, 0.1)
    return kernels.values()


def arguments_seen(driver):
    """What reaches the driver from a bound kernel, and from Triton's ordinary call."""
    from riemb.engines import triton_engine

    count = 37
    batch = Batch(*torch.zeros(4, count, dtype=torch.int64), torch.zeros(count, 2).long())
    launches = ctypes.c_long.in_dll(driver, "launches")
    seen, keep = (ctypes.c_uint32 * 64).in_dll(driver, "seen"), ctypes.c_int.in_dll(driver, "keep")
    pairs = []

    def bind(kernel, programs, examples, fixed, real=triton_engine.BoundKernel, **options):
        bound = real(kernel, programs, examples, fixed, **options)
        first = tuple(example + 2 for example in examples)
        values = [
            v for n, v in fixed.items() if not kernel.params[kernel.arg_names.index(n)].is_constexpr
        ]
        size, pair = len(first) + len(tree_leaves(values)), []
        for launch in bound, functools.partial(kernel[(programs,)], **fixed, **options):
            keep.value = size
            launch(*first)
            pair.append([ctypes.c_uint.in_dll(driver, "grid").value, *seen[:size]])
        pairs.append(pair)
        return bound

    with mock.patch.object(triton_engine, "BoundKernel", bind):
        engine = triton_engine.TritonEngine(make_problem({"batch_size": 10}, "cpu"))
        engine.train(batch, 0.1, 0.1)
    return {"pairs": pairs, "launches": launches.value - 2 * len(pairs)}


def measure(kernel):
    """The registers of a thread, and the bytes that it keeps outside them."""
    from triton import knobs

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "cubin").write_bytes(kernel.asm["cubin"])
        command = [knobs.nvidia.cuobjdump.path, "--dump-resource-usage", f"{folder}/cubin"]
        usage = dict(re.findall(r"(\w+):(\d+)", subprocess.check_output(command, text=True)))
    spilled = int(usage["STACK"]) + int(usage["LOCAL"])
    branches, parting = ptx.branches(kernel.asm["ptx"])
    return {
        "kernel": kernel.name,
        "registers": int(usage["REG"]),
        "spilled": spilled,
        "branches": branches,
        "parting": parting,
        "awaited_atomics": kernel.asm["ptx"].count("atom.global.gpu.relaxed.exch")
        + len(re.findall(r"atom\.global\S*add\.[us]32", kernel.asm["ptx"])),
    }


if __name__ == "__main__":
    group, capability = sys.argv[1:]
    driver = mock_driver.activate(divmod(int(capability), 10))
    if group == "ARGUMENTS":
        report = arguments_seen(driver)
    else:
        cases = {
            "LEAN": LEAN,
            "NARROW": NARROW,
            "OTHERS": OTHERS,
            "OWN_CASES": OWN_CASES,
            "LATER_CASES": LATER_CASES,
        }[group]
        report = {label(case): list(map(measure, compile_kernels(case))) for case in cases}
    json.dump(report, sys.stdout)
