"""A stand-in for CUDA devices. Data stays on the CPU; each storage is marked with a device.

`with mock_cuda(gpus=2) as counts:` makes torch report two GPUs. Tensors claim `cuda:N`, and raise
as real ones do on mixed devices, on `.numpy()` and on a CPU generator. So does a batched
decomposition that CUDA would refuse or loop over. `counts` tallies kernels, their bytes, and the
points at which the host would wait. It shows placement only: not asynchrony, cuSOLVER or NCCL.
"""

import threading
import weakref
from collections import Counter
from contextlib import ExitStack, contextmanager
from importlib import import_module
from unittest import mock

import torch
from torch import Tensor
from torch._C import DisableTorchFunction
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

CPU = torch.device("cpu")
_marks = weakref.WeakKeyDictionary()  # storage -> device
counts = Counter()

_INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}  # take CPU indices
_WAITS = {
    "_local_scalar_dense",
    "nonzero",
    "equal",
    "_unique2",
    "unique_dim",
    "unique_consecutive",
    "masked_select",
    "bincount",
    "_linalg_eigh",
    "_linalg_svd",
    "_linalg_check_errors",
}
_FLOAT_ONLY = {"mm", "bmm", "addmm", "addmm_", "baddbmm", "mv", "addmv", "dot"}
_NO_KERNEL = {
    "empty",
    "empty_like",
    "new_empty",
    "empty_strided",
    "_unsafe_view",
    "set_",
    "_local_scalar_dense",
    "_sparse_coo_tensor_with_dims_and_tensors",
}


class _Thread(threading.local):
    current = 0  # as in CUDA, each thread starts on GPU 0
    making = None  # where the running torch function puts new tensors


_thread = _Thread()


def _storage(tensor):
    with DisableTorchFunction(), torch._C._DisableTorchDispatch():
        return (tensor._values() if tensor.is_sparse else tensor).untyped_storage()


def where(tensor):
    return _marks.get(_storage(tensor), CPU)


def _mark(tensor, device):
    if device != CPU:
        _marks[_storage(tensor)] = device
        if tensor.is_sparse:
            with torch._C._DisableTorchDispatch():
                _marks[_storage(tensor._indices())] = device
    return tensor


def _tensors(*trees):
    return [leaf for leaf in tree_leaves(trees) if isinstance(leaf, Tensor)]


def _full(device):
    device = torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
    if device.type == "cuda":
        return torch.device("cuda", _thread.current if device.index is None else device.index)
    return CPU if device.type == "cpu" else device


@contextmanager
def _making(device):
    before, _thread.making = _thread.making, device
    try:
        yield
    finally:
        _thread.making = before


def _move(tensor, device, dtype=None):
    source = where(tensor)
    if device == source:
        return tensor if dtype is None else tensor.to(dtype)
    counts["wait", "to host" if device == CPU else "to device"] += 1
    with _making(("copy", device)):
        return tensor.to(dtype or tensor.dtype, copy=True)


class _Python(TorchFunctionMode):
    """Hides the device from torch, and shows it to the caller."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(function, "__name__", "")
        first = args[0] if args and isinstance(args[0], Tensor) else None
        home = CPU if first is None else where(first)
        if name == "__get__" and home != CPU:
            facts = {"device": home, "is_cuda": True, "is_cpu": False}
            if (fact := getattr(function.__self__, "__name__", "")) in facts:
                return facts[fact]
        if name in ("device", "_parse_to") or (first is not None and first.is_meta):
            return function(*args, **kwargs)
        if name in ("numpy", "__array__") and home != CPU and not kwargs.get("force"):
            raise TypeError(f"can't convert {home} device type tensor to numpy")
        if name == "tolist" and home != CPU:
            counts["wait", "tolist"] += 1
        if name == "__deepcopy__":
            with _making(home):
                return _mark(function(*args, **kwargs), home)
        if name == "pin_memory":
            return first
        if name == "cpu":
            return _move(first, CPU)
        if name == "cuda":
            return _move(first, _full(args[1] if args[1:] else "cuda"))
        if name == "to":
            if args[1:] and isinstance(args[1], Tensor):
                return _move(first, where(args[1]), args[1].dtype)
            device, dtype, *_ = torch._C._nn._parse_to(*args[1:], **kwargs)
            if device is not None and device.type != "meta":
                return _move(first, _full(device), dtype)
        if kwargs.get("device") is not None and (device := _full(kwargs["device"])).type != "meta":
            if name == "as_tensor" and first is not None:
                return _move(first, device, kwargs.get("dtype"))
            kwargs["device"] = CPU
            if name in ("tensor", "as_tensor"):
                return _move(function(*args, **kwargs), device)
            with _making(("copy", device)):
                return function(*args, **kwargs)
        homes = {where(tensor) for tensor in _tensors(args, kwargs)} - {CPU}
        with _making(next(iter(homes), None)):
            return function(*args, **kwargs)


def _check_batch(name, inputs):
    if name not in ("_linalg_eigh", "_linalg_svd", "linalg_qr"):
        return
    shape = inputs[0].shape
    batch = shape[:-2].numel()
    if name == "_linalg_eigh" and batch > 32_000:
        raise RuntimeError(f"cuSOLVER refuses eigh of {tuple(shape)}")
    if name == "_linalg_eigh" and torch.__version__ >= "2.12":
        return
    if batch > 1 and (name == "linalg_qr" or max(shape[-2:]) > 32):
        raise RuntimeError(f"CUDA loops over the batch in {name} of {tuple(shape)}")


class _Kernels(TorchDispatchMode):
    """Checks and counts each ATen operator, backward ones too, and marks its results."""

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, operator.overloadpacket.__name__
        inputs, making = _tensors(args, kwargs), _thread.making
        if isinstance(making, tuple):
            device = making[1]
        elif name == "copy_":
            device = where(args[0])
            if device != where(args[1]) and args[1].ndim:
                counts["wait", "to host" if device == CPU else "to device"] += 1
        elif inputs:
            device = self._agree(name, args, inputs)
        else:
            device = making or CPU
        with DisableTorchFunction():
            result = operator(*args, **kwargs)
        if device == CPU:
            return result
        generator = kwargs.get("generator")
        if generator is not None and generator.device.type == "cpu":
            raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
        if name in _FLOAT_ONLY and not inputs[0].is_floating_point():
            raise NotImplementedError(f'"{name}_cuda" not implemented for {inputs[0].dtype}')
        _check_batch(name, inputs)
        outputs = [_mark(tensor, device) for tensor in _tensors(result)]
        counts["seen", str(operator), str((inputs or outputs)[0].dtype)] += 1
        if name in _WAITS:
            counts["wait", name] += 1
        if not operator.is_view and name not in _NO_KERNEL:
            counts["kernel", name] += 1
            read = inputs[1:] + outputs if name in ("index", "index_select") else inputs
            moved = inputs[1:] if name == "index_add_" else [] if name.startswith("new_") else read
            moved = moved + ([] if name == "index_add_" else outputs)
            counts["bytes",] += sum(t.nbytes for t in moved if not t.is_sparse)
        return result

    def _agree(self, name, args, inputs):
        if name in _INDEXING:
            device = where(args[0])
            for index in _tensors(args[1]):
                if where(index) not in (CPU, device):
                    raise RuntimeError(f"indices should be either on cpu or on {device}")
                if device != CPU and (where(index) == CPU or index.dtype == torch.bool):
                    counts["wait", "mask" if index.dtype == torch.bool else "to device"] += 1
            inputs = [args[0], *_tensors(args[2:])]
        # A 0-d CPU tensor passes for a number, unless it is written to or joined.
        strict = name in ("cat", "stack")
        homes = {
            where(tensor)
            for at, tensor in enumerate(inputs)
            if tensor.ndim or where(tensor) != CPU or strict or (at == 0 and name.endswith("_"))
        }
        if len(homes) > 1:
            raise RuntimeError(f"Expected all tensors to be on the same device in {name}: {homes}")
        return next(iter(homes), CPU)


@contextmanager
def _on_gpu(device):
    before, _thread.current = _thread.current, _full(device).index
    try:
        yield
    finally:
        _thread.current = before


@contextmanager
def mock_cuda(gpus=2, free=80e9, capability=(9, 0)):
    run = threading.Thread.run

    def run_in_modes(thread):  # modes belong to a thread
        with _Python(), _Kernels():
            run(thread)

    def autocast(device_type, *arguments, real=torch.autocast, **options):
        return real("cpu", *arguments, **options)

    cuda = {
        "is_available": lambda: True,
        "device_count": lambda: gpus,
        "current_device": lambda: _thread.current,
        "set_device": lambda device: setattr(_thread, "current", _full(device).index),
        "device": _on_gpu,
        "mem_get_info": lambda device=None: (free, free),
        "memory_reserved": lambda device=None: 0,
        "memory_allocated": lambda device=None: 0,
        "is_current_stream_capturing": lambda: False,
        "synchronize": lambda device=None: counts.update([("wait", "synchronize")]),
        "reset_peak_memory_stats": lambda device=None: None,
        "max_memory_allocated": lambda device=None: 0,
        "empty_cache": lambda: None,
        "get_device_name": lambda device=None: "stand-in",
        "is_bf16_supported": lambda *_, **__: capability >= (8, 0),
        "get_device_capability": lambda device=None: capability,
    }
    import_module("torch._dynamo")  # optimizers import it on first use, and it asks the real GPUs

    with ExitStack() as stack:
        stack.enter_context(mock.patch.multiple(torch.cuda, **cuda))
        stack.enter_context(
            mock.patch.object(torch.cuda.random, "get_rng_state", torch.get_rng_state)
        )
        stack.enter_context(mock.patch.object(threading.Thread, "run", run_in_modes))
        stack.enter_context(mock.patch.object(torch, "autocast", autocast))
        stack.enter_context(_Python())
        stack.enter_context(_Kernels())
        stack.callback(setattr, _thread, "current", 0)
        counts.clear()
        yield counts
