"""Scores all the rows of a table, a block at a time."""

from collections.abc import Callable

import torch
from torch import Tensor

_BLOCK_ENTRIES = 1 << 19


def in_blocks(score: Callable[[Tensor], Tensor], points: Tensor, table: Tensor) -> Tensor:
    """The scores of all rows, from blocks whose products with these points stay in the cache."""
    entries = max(len(points) * points.shape[-1], table.shape[1]) * table.shape[-1]
    size = max(1, _BLOCK_ENTRIES * (64 if table.is_cuda else 1) // entries)
    return torch.cat([score(block) for block in table.split(size)], 1)
