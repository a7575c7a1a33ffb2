"""Runs that are made from a user's own vectors or points."""

from collections.abc import Iterable

import numpy as np
import torch
from numpy.typing import ArrayLike

from riemb.errors import InputError
from riemb.geometry import Geometry, MatrixManifold
from riemb.geometry.catalog import ManifoldChoice
from riemb.store.contents import with_splitter
from riemb.store.run import Provenance, Run
from riemb.text import Tokenizer, Vocabulary
from riemb.text.tokenizer import Splitter

# With fewer capitalised words than this share, the vectors were trained on lower-cased text.
_CASED_SHARE = 0.01
_TOLERANCE = 1e-4


def run_of_vectors(
    words: Iterable[str], vectors: ArrayLike, tokenizer: Tokenizer | Splitter | None = None
) -> Run:
    """Counts are kept from a Vocabulary, and are otherwise 0 for unknown."""
    if not isinstance(words, Vocabulary):
        words = list(words)
        words = Vocabulary(words, np.zeros(len(words), np.int64))
    matrix = torch.as_tensor(vectors).detach().float()
    if matrix.ndim != 2 or len(matrix) != len(words) or matrix.numel() == 0:
        raise InputError(
            f"expected ({len(words)}, d) vectors for the words, got {tuple(matrix.shape)}"
        )
    if any(not word or "\n" in word or "\r" in word for word in words):
        raise InputError("a word cannot be empty or hold a line break")
    if not isinstance(tokenizer, Tokenizer):
        capitalised = sum(word != word.lower() for word in words)
        usual = Tokenizer("words", lowercase=capitalised < _CASED_SHARE * len(words))
        tokenizer = with_splitter(usual, tokenizer)
    geometry, origin = Geometry.named("euclidean", matrix.shape[1]), Provenance(None, "imported")
    return Run(geometry, tokenizer, words, {"words": matrix[..., None]}, provenance=origin)


def run_of_points(words: Iterable[str], points: ArrayLike, kind: ManifoldChoice) -> Run:
    """`(words, d)` points are taken to have one column."""
    table = torch.as_tensor(points).detach().float().clone()
    table = table[..., None] if table.ndim == 2 else table
    if table.ndim != 3:
        raise InputError(f"expected (words, d, r) points, got shape {tuple(table.shape)}")
    run = run_of_vectors(words, table.flatten(1))
    geometry = Geometry.named(kind, table.shape[1], table.shape[2])
    check_on_manifold(geometry.words, table, run.vocabulary.words)
    return run.replace(geometry=geometry, tables={"words": table})


def check_on_manifold(manifold: MatrixManifold, points: torch.Tensor, words: list[str]) -> None:
    flat = manifold.flatten(points)
    gaps = (manifold.projx(flat) - flat).abs().amax(1).nan_to_num(torch.inf)
    if (off := gaps > _TOLERANCE).any():
        row = int(off.nonzero()[0])
        raise InputError(
            f"{int(off.sum())} points are not on the {manifold.name} manifold: projecting "
            f"that of {words[row]!r} moves an entry by {float(gaps[row]):.2g}. "
            "Project them first, with the manifold's projx"
        )
