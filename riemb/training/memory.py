"""Estimates a run's memory, so that one that cannot fit is refused before it starts."""

from typing import NamedTuple

import torch

from riemb.devices import check_room, room
from riemb.geometry import Geometry
from riemb.settings import Settings
from riemb.training.engines.engine import batch_sizes
from riemb.training.ranks import Ranks

# Copies of the gathered points that autograd and the optimizer hold at once.
_AUTOGRAD_COPIES = 6
_MERGED_BYTES = 3 << 26


class Sizes(NamedTuple):
    words: int
    documents: int
    tokens: int
    centres: int  # the tokens of an epoch that survive subsampling


def estimate(settings: Settings, geometry: Geometry, sizes: Sizes, ranks: int) -> dict[str, int]:
    """The bytes on the device for each purpose, without the corpus. `settings.engine` is chosen."""
    shapes = geometry.tables(sizes.words, sizes.documents).values()
    row_bytes = [4 * manifold.dim * manifold.rank for manifold, _ in shapes]
    tables = sum(size * rows for size, (_, rows) in zip(row_bytes, shapes, strict=True))
    needs = {"tables": tables}
    if settings.optimizer.name == "adam":
        needs["Adam's state"] = tables + 12 * sum(rows for _, rows in shapes)
    if ranks > 1:
        needs["merging"] = tables + min(3 * tables, _MERGED_BYTES)
    if settings.engine != "numba":
        train = settings.train
        batch, chunk = batch_sizes(settings, sizes.centres)
        needs["sampling"] = min(chunk, sizes.tokens) * 8 * (12 + 5 * train.negatives)
        gathered = (1 + train.negatives + 2 * train.window) * row_bytes[0] + sum(row_bytes[2:])
        autograd = min(batch, sizes.centres) * gathered * _AUTOGRAD_COPIES
        needs["gradients"] = tables if settings.engine == "triton" else autograd
    return needs


def check_memory(
    settings: Settings, geometry: Geometry, sizes: Sizes, ranks: Ranks | None = None
) -> bool:
    """Raise a MemoryError if the run cannot fit; else say whether the corpus fits beside it."""
    ranks, device = ranks or Ranks(), torch.device(settings.device)
    needs = estimate(settings, geometry, sizes, ranks.size)
    # Each process has a card of its own, but those of one node share its main memory.
    total, free = (
        sum(needs.values()),
        room(device) / (ranks.local_size if device.type == "cpu" else 1),
    )
    if total > free:
        parts = ", ".join(f"{purpose} {size / 1e9:.1f}" for purpose, size in needs.items())
        raise MemoryError(
            f"this run needs about {total / 1e9:.1f} GB on {settings.device} ({parts}), and "
            f"{free / 1e9:.1f} GB can be used. Lower model.dim, the ranks or train.batch_size, or "
            "raise data.min_count"
        )
    if device.type == "cuda":
        check_room(needs["tables"], "saving the tables from the card, through main memory,")
    return total + 4 * sizes.tokens <= free
