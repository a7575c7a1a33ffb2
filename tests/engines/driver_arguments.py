"""Prints what reaches NVIDIA's driver when kernels are launched. It runs under the mock driver."""

import ctypes
import functools
import json
import sys
from unittest import mock

import mock_driver
import torch
from problems import make_problem
from torch.utils._pytree import tree_leaves

from riemb.sampling.batches import Batch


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

    with (
        mock.patch.object(triton_engine, "BoundKernel", bind),
        mock.patch.object(triton_engine.fused_steps, "BoundKernel", bind),
    ):
        engine = triton_engine.TritonEngine(make_problem({"batch_size": 10}, "cpu"))
        engine.train(batch, 0.1, 0.1)
    return {"pairs": pairs, "launches": launches.value - 2 * len(pairs)}


if __name__ == "__main__":
    json.dump(arguments_seen(mock_driver.activate()), sys.stdout)
