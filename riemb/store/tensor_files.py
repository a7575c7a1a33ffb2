"""safetensors files, a block of rows at a time.

A table keeps each column of a point contiguous, and the file keeps each row of it. The library's
own functions would hold a second whole table to turn one into the other.
"""

import json
import math
from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor

from riemb.errors import FileError
from riemb.store.mapped_tables import row_blocks, rows_at_once

_KINDS = {torch.int64: "I64", torch.int32: "I32", torch.float64: "F64", torch.float32: "F32"}


def write_tensors(
    tensors: dict[str, Tensor], path: Path, metadata: dict[str, str] | None = None
) -> None:
    """The format is the header's length in 8 bytes, a JSON header, and the tensors' bytes."""
    # The widest numbers go first, so that every tensor is aligned.
    names = sorted(tensors, key=lambda name: (-tensors[name].element_size(), name))
    header: dict[str, object] = {"__metadata__": metadata} if metadata else {}
    end = 0
    for name in names:
        tensor = tensors[name]
        span = [end, end := end + tensor.numel() * tensor.element_size()]
        header[name] = {"dtype": _KINDS[tensor.dtype], "shape": tensor.shape, "data_offsets": span}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    try:
        with path.open("wb") as file:
            file.write(len(text).to_bytes(8, "little") + text)
            for tensor in map(tensors.__getitem__, names):
                for block in row_blocks(tensor):
                    file.write(block.cpu().contiguous().numpy().tobytes())
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror}") from None


def read_tensors(path: Path) -> dict[str, Tensor]:
    """`(rows, d, r)` tensors come with their columns contiguous, as a table holds them."""
    with safe_open(path, "pt") as file:
        shapes = {name: file.get_slice(name).get_shape() for name in file.keys()}  # noqa: SIM118
        tensors = {name: file.get_tensor(name).clone() for name in shapes if len(shapes[name]) != 3}
    for name in sorted(shapes.keys() - tensors.keys()):
        rows, dim, rank = shapes[name]
        tensors[name], size = (
            torch.empty(rows, rank, dim, dtype=torch.float32, device="cpu").mT,
            rows_at_once(shapes[name]),
        )
        for start in range(0, rows, size):
            # The file is mapped into memory for as long as it is open.
            with safe_open(path, "pt") as file:
                tensors[name][start : start + size] = file.get_slice(name)[
                    start : min(start + size, rows)
                ]
    return tensors


def count_parameters(path: Path) -> int:
    """The numbers in the tables of points, from the file's header."""
    with safe_open(path, "np") as file:
        shapes = [file.get_slice(name).get_shape() for name in file.keys()]  # noqa: SIM118
    return sum(math.prod(shape) for shape in shapes if len(shape) == 3)
