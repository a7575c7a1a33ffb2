"""A set of runs that covers every Triton plug-in, and a program that compiles their kernels.

`python triton_cases.py LEAN 90` needs no GPU. It compiles that group for sm_90, with the arguments
that the engine really passes, and prints each kernel's registers and spilled bytes as JSON.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import torch

from riemb.configuration import settings_from_keywords
from riemb.training.problem import Problem
from riemb.training.resolution import resolve
from riemb.training.sampler import Batch

DOCUMENTS = {"with_documents": True}
# These hold every plug-in. With d = 100 and ranks up to 4, they must not spill.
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


def label(case):
    return "-".join(map(str, case.values()))


def make_problem(case, device):
    base = {"window": 2, "negatives": 2, "relative_margin": 0.1, "device": device}
    settings, geometry = resolve(settings_from_keywords(base | case))
    return Problem.start(settings, geometry, words=9, documents=3)


def compile_kernels(case, capability):
    """Each kernel that one step launches, compiled in place of being run."""
    from triton.backends.compiler import GPUTarget
    from triton.runtime import JITFunction, driver

    from riemb.training.engines.triton_engine import TritonEngine

    class AbsentGPU:
        def get_current_target(self):
            return GPUTarget("cuda", capability, 32)

        def get_current_device(self):
            return capability  # Triton keeps its kernels by device

        def get_current_stream(self, device):
            return 0

    kernels, run = {}, JITFunction.run

    def compile_only(function, *arguments, warmup, **options):
        kernel = run(function, *arguments, warmup=True, **options)
        kernels[kernel.hash] = kernel

    driver.set_active(AbsentGPU())
    JITFunction.run = compile_only
    try:
        one = torch.zeros(1, dtype=torch.int64)
        batch = Batch(one, one, one, one, one.repeat(2)[None])
        TritonEngine(make_problem(case, "cpu"), 1, side=1).train(batch, 0.1, 0.1)
    finally:
        JITFunction.run = run
    return kernels.values()


def measure(kernel):
    """The registers of a thread, and the bytes that it keeps outside them."""
    from triton import knobs

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "cubin").write_bytes(kernel.asm["cubin"])
        command = [knobs.nvidia.cuobjdump.path, "--dump-resource-usage", f"{folder}/cubin"]
        usage = dict(re.findall(r"(\w+):(\d+)", subprocess.check_output(command, text=True)))
    spilled = int(usage["STACK"]) + int(usage["LOCAL"])
    return {"kernel": kernel.name, "registers": int(usage["REG"]), "spilled": spilled}


if __name__ == "__main__":
    group, capability = sys.argv[1:]
    report = {
        label(case): list(map(measure, compile_kernels(case, int(capability))))
        for case in {"LEAN": LEAN, "OTHERS": OTHERS}[group]
    }
    json.dump(report, sys.stdout)
