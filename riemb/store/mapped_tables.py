"""Tables that lie in a temporary file, because they may not fit in memory."""

import mmap
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path

import torch
from torch import Tensor

_BLOCK_ENTRIES = 1 << 22
_MAPPINGS: weakref.WeakValueDictionary[int, mmap.mmap] = weakref.WeakValueDictionary()  # by address


def mapped_table(blocks: Iterable[Tensor], width: int, folder: Path) -> Tensor:
    """`(rows, width)` floats."""
    with tempfile.TemporaryFile(dir=folder) as file:
        for block in blocks:
            file.write(block.numpy().data)
        file.flush()
        mapping = mmap.mmap(file.fileno(), 0)
    table = torch.frombuffer(mapping, dtype=torch.float32).view(-1, width)
    _MAPPINGS[table.data_ptr()] = mapping
    return table


def row_blocks(tensor: Tensor) -> Iterator[Tensor]:
    """A few rows at a time. Those of a mapped table leave memory again as it goes."""
    mapping = _MAPPINGS.get(tensor.data_ptr())
    for block in torch.atleast_1d(tensor.detach()).split(rows_at_once(tensor.shape)):
        yield block
        if mapping is not None and hasattr(mapping, "madvise"):
            mapping.madvise(mmap.MADV_DONTNEED)


def rows_at_once(shape: list[int] | torch.Size) -> int:
    return max(1, _BLOCK_ENTRIES // max(1, torch.Size(shape[1:]).numel()))
