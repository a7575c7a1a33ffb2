"""Takes the place of the GPU under Triton: kernels are compiled as usual, and launched here."""

import ctypes
import struct
from collections import Counter, defaultdict
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from unittest import mock

import numpy as np
import torch
import triton
from torch.utils._pytree import tree_leaves
from triton.backends.compiler import GPUTarget

from ptx.assembler import assemble
from ptx.machine import FAULTS, LANES, Launch, library

_assembled = cache(assemble)
_compile = triton.JITFunction.warmup


class KernelFaultError(Exception):
    pass


@dataclass
class Counts:
    """What all the launches of one kernel did."""

    by_opcode: Counter = field(default_factory=Counter)  # instructions, once for a whole warp
    transactions: int = 0  # the 32-byte sectors of global memory that each instruction touched
    atomics: int = 0  # the numbers that were added to memory atomically

    @property
    def instructions(self):
        """Without moves, most of which ptxas removes when it assigns registers."""
        return self.by_opcode.total() - self.by_opcode["mov"]

    def add(self, program, reached, ran, sectors):
        self.transactions += int(sectors.sum())
        for at in np.flatnonzero(reached).tolist():
            name = program.names[at]
            opcode = "mov" if name.startswith("ld.param") else name.partition(".")[0]
            self.by_opcode[opcode] += int(reached[at]) / LANES
            if opcode in ("red", "atom"):
                self.atomics += int(ran[at]) * program.code[at].values


class Executor:
    def __init__(self, seed, edit, splits_warps):
        self._random = np.random.default_rng(seed)
        self._edit, self._splits_warps = edit, splits_warps
        self.counts = defaultdict(Counts)  # by the kernel's name
        self.kernels = {}  # those that Triton compiled, by their hashes

    def bind(self, compiled, arguments):
        """Triton launches a compiled kernel as `compiled[grid](*arguments)`, and so does this."""
        self.kernels[compiled.hash] = compiled
        tensors = [leaf for leaf in tree_leaves(arguments) if isinstance(leaf, torch.Tensor)]
        bounds = [(tensor.data_ptr(), tensor.data_ptr() + tensor.nbytes) for tensor in tensors]
        program = _assembled(self._edit(compiled.asm["ptx"]))
        return _Launcher(partial(self._run, compiled, program, np.array(bounds, np.uint64)))

    def _run(self, compiled, program, bounds, blocks, *arguments):
        parameters = list(_parameters(tuple(compiled.src.signature.values()), arguments))
        # Triton appends two addresses of scratch memory, which these kernels do not use.
        parameters += [0, 0]
        assert len(parameters) == program.parameters
        constants = np.array(parameters + program.constants, np.uint64)
        reached, ran, sectors = np.zeros((3, len(program.code)), np.uint64)
        launch = Launch(
            code=ctypes.addressof(program.code),
            constants=constants.ctypes.data,
            tensors=bounds.ctypes.data,
            reached=reached.ctypes.data,
            ran=ran.ctypes.data,
            sectors=sectors.ctypes.data,
            random=int(self._random.integers(2**63)),
            constant_count=len(constants),
            tensor_count=len(bounds),
            registers=program.registers,
            shared_bytes=compiled.metadata.shared,
            warps=program.warps,
            blocks=blocks,
            splits_warps=self._splits_warps,
        )
        library().run_kernel(ctypes.byref(launch))
        if launch.fault:
            statement = program.statements[launch.faulty_instruction]
            raise KernelFaultError(f"{compiled.name} has {FAULTS[launch.fault]}, at: {statement}")
        self.counts[compiled.name].add(program, reached, ran, sectors)


class _Launcher:
    def __init__(self, run):
        self._run = run

    def __getitem__(self, grid):
        assert grid[1:] == (1, 1)
        return partial(self._run, grid[0])


def _parameters(types, arguments):
    """The bits of each argument that reaches the kernel, which a compile-time constant does not."""
    for argument_type, argument in zip(types, arguments, strict=True):
        if isinstance(argument_type, tuple):
            yield from _parameters(argument_type, argument)
        elif argument_type == "fp32":
            yield int.from_bytes(struct.pack("<f", argument), "little")
        elif argument_type != "constexpr":
            yield argument % 2**64


class _Driver:
    """All that Triton asks of a driver in order to compile."""

    def __init__(self, capability):
        self._capability = capability

    def get_current_target(self):
        return GPUTarget("cuda", self._capability, LANES)

    def get_current_device(self):
        """Triton keeps compiled kernels by device, so each capability is a device of its own."""
        return f"sm_{self._capability}"

    def get_current_stream(self, device):
        return 0


@contextmanager
def executing(seed=0, capability=90, edit=str, splits_warps=True):
    """Meanwhile, the kernels that riemb launches run on the CPU. Gives the `Executor`.

    `edit` changes each kernel's text, to plant a fault. Without `splits_warps`, a warp's threads
    stay together wherever they can, which a count of memory transactions needs.
    """
    executor = Executor(seed, edit, splits_warps)

    def warmup(kernel, *arguments, **options):
        return executor.bind(_compile(kernel, *arguments, **options), arguments)

    with (
        mock.patch.object(triton.runtime.driver, "_active", _Driver(capability)),
        mock.patch.object(triton.JITFunction, "warmup", warmup),
    ):
        yield executor
