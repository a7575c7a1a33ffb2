"""Nearest-neighbour search in blocks, so that memory does not grow with the table.

Of equal scores the earlier row comes first, so the best k are the start of any longer list.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from riemb.errors import InputError

# Entries of AᵀB, or of gathered points, held at once.
_BLOCK_ENTRIES = 1 << 22
_BLOCK_QUERIES = 512


def checked_k(k: int) -> int:
    if k < 1:
        raise InputError(f"k must be at least 1, got {k}")
    return k


@torch.no_grad()
def top_scores(
    score: Callable[[Tensor, Tensor], Tensor],
    queries: Tensor,
    table: Tensor,
    k: int,
    allowed: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Each query's k best scores and their rows, best first: two `(queries, k)` tensors.

    `score` maps `(n, d, r)` and `(m, d, r)` points to `(n, m)`. Only rows that the mask
    `allowed` marks are returned, and k is cut to their number.
    """
    k = min(k, len(table) if allowed is None else int(allowed.sum()))
    found = []
    for some in queries.split(_BLOCK_QUERIES):
        entries_per_row = max(len(some) * some.shape[-1], table.shape[1]) * table.shape[-1]
        size = max(1, _BLOCK_ENTRIES // entries_per_row)
        best = some.new_empty(len(some), 0)
        rows = torch.empty_like(best, dtype=torch.int64)
        for start in range(0, len(table), size):
            scores = score(some, table[start : start + size])
            if allowed is not None:
                scores = scores.masked_fill(~allowed[start : start + size], -torch.inf)
            scores, places = best_places(scores, k)
            best, rows = torch.cat([best, scores], 1), torch.cat([rows, places + start], 1)
            best, places = best_places(best, k)
            rows = rows.gather(1, places)
        found.append((best, rows))
    return torch.cat([best for best, _ in found]), torch.cat([rows for _, rows in found])


def best_places(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The k highest of each row of `(n, m)` scores, falling, and their places."""
    highest, places = scores.topk(min(k, scores.shape[1]))
    if highest.numel() == 0:
        return highest, places
    # topk chooses among equal scores as it likes. Where that decided anything, sort the whole row.
    tied = (scores >= highest[:, -1:]).sum(1) > k
    places[tied] = scores[tied].argsort(dim=1, descending=True, stable=True)[:, :k]
    places = places.sort(1).values
    highest, order = scores.gather(1, places).sort(dim=1, descending=True, stable=True)
    return highest, places.gather(1, order)
