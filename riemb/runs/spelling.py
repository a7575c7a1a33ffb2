"""Points for words outside the vocabulary, from the buckets of their character n-grams."""

import torch
from torch import Tensor

from riemb.geometry import MatrixManifold
from riemb.text.subwords import buckets_of


def spelt_point(word: str, buckets: Tensor, manifold: MatrixManifold) -> Tensor | None:
    """The `(d, r)` point, or None if none of the word's n-grams was trained."""
    rows = buckets[buckets_of(word, len(buckets))]
    trained = rows[rows.flatten(1).any(1)]
    if len(trained) == 0:
        return None
    return manifold.unflatten(manifold.projx(manifold.flatten(trained.mean(0))))


def carried_over(tables: dict[str, Tensor], before: Tensor, after: Tensor) -> dict[str, Tensor]:
    """The buckets, if there are any, under the linear map that best takes words' vectors `before`
    to those `after`."""
    if "subwords" not in tables:
        return {}
    change = torch.linalg.lstsq(before.cpu().double(), after.cpu().double()).solution.to(after)
    return {"subwords": (tables["subwords"][:, : len(change)].mean(-1) @ change)[..., None]}
