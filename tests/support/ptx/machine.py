"""Builds the C half of the executor, and declares the structures of `machine.h`."""

import ctypes
import hashlib
import subprocess
import tempfile
from ctypes import c_int32, c_uint64, c_void_p
from enum import IntEnum
from functools import cache
from pathlib import Path

from triton.runtime.cache import get_cache_manager

LANES = 32
MOST_OPERANDS = 8
SPECIAL_REGISTERS = ("%tid.x", "%laneid", "%ctaid.x", "%nctaid.x")
FAULTS = (
    None,
    "an access outside the kernel's tensors",
    "an access outside shared memory",
    "a misaligned access",
    "threads that wait at different barriers or shuffles",
    "a deadlock",
)

Kind = IntEnum("Kind", "ARITHMETIC MEMORY COLLECTIVE BARRIER BRANCH RETURN", start=0)

# Integers wrap around as a GPU's do, and the compiler may not fuse a product into a sum.
_FLAGS = ("-O2", "-ftree-vectorize", "-fwrapv", "-ffp-contract=off", "-shared", "-fPIC")


def _fields(c_type, names):
    return [(name, c_type) for name in names.split()]


class Instruction(ctypes.Structure):
    _fields_ = (
        ("operation", c_void_p),
        *_fields(c_int32, "kind guard guard_is_negated target"),
        *_fields(c_int32, "is_shared address offset values bytes"),
        ("operands", c_int32 * MOST_OPERANDS),
    )


class Launch(ctypes.Structure):
    _fields_ = (
        *_fields(c_void_p, "code constants tensors reached ran sectors"),
        ("random", c_uint64),
        *_fields(c_int32, "constant_count tensor_count registers shared_bytes warps blocks"),
        *_fields(c_int32, "splits_warps fault faulty_instruction"),
    )


@cache
def library():
    """It is kept in Triton's cache, so that only the first process compiles it."""
    files = sorted(Path(__file__).parent.glob("*.[ch]"))
    digest = hashlib.sha256(b"".join(map(Path.read_bytes, files)) + repr(_FLAGS).encode())
    kept = get_cache_manager(digest.hexdigest())
    if kept.get_file("executor.so") is None:
        with tempfile.TemporaryDirectory() as folder:
            built = Path(folder, "executor.so")
            sources = [file for file in files if file.suffix == ".c"]
            subprocess.run(["cc", *_FLAGS, "-o", built, *sources, "-lm"], check=True)
            kept.put(built.read_bytes(), "executor.so")
    return ctypes.CDLL(kept.get_file("executor.so"))


def find_operation(name):
    """The address of the C function of this name, or None."""
    function = getattr(library(), name, None)
    return function and ctypes.cast(function, c_void_p).value
