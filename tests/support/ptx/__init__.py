"""Runs the PTX that Triton compiles for an H100, on the CPU. It needs only a C compiler.

    with ptx.executing() as executor:
        TritonEngine(problem).train(batch, lr, lr)
    executor.counts["add_gradients"].atomics

It models warps, shuffles, barriers, shared memory and atomics. Four blocks are resident, and their
threads take turns at random at each memory access. It refuses an access out of bounds, a
misaligned one, a deadlock, threads that part around a shuffle or a barrier, and any instruction
that it does not know.

It does not model ptxas, weak memory ordering, the error of approximate instructions, or speed.
"""

from ptx.assembler import UnknownInstructionError
from ptx.executor import KernelFaultError, executing

__all__ = ["KernelFaultError", "UnknownInstructionError", "executing"]
