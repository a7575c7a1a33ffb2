"""Runs that are made from plain word vectors, or cut from other runs."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import ArrayLike

from riemb.errors import InputError
from riemb.geometry import Geometry, MatrixManifold
from riemb.runs.run_files import Run
from riemb.text import Tokenizer, Vocabulary
from riemb.text.annotations import Annotations

# With fewer capitalised words than this share, the vectors were trained on lower-cased text.
_CASED_SHARE = 0.01
_TOLERANCE = 1e-4


def run_of_vectors(
    words: Iterable[str], vectors: ArrayLike, tokenizer: Tokenizer | None = None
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
    if tokenizer is None:
        capitalised = sum(word != word.lower() for word in words)
        tokenizer = Tokenizer("words", lowercase=capitalised < _CASED_SHARE * len(words))
    return Run(
        geometry=Geometry.named("euclidean", matrix.shape[1]),
        tokenizer=tokenizer,
        vocabulary=words,
        tables={"words": matrix[..., None]},
        document_lengths=torch.zeros(0, dtype=torch.int64),
        annotations=Annotations(),
        settings={},
        identity={"vectors": "given"},
    )


def run_of_points(words: Iterable[str], points: ArrayLike, kind: str | type[MatrixManifold]) -> Run:
    """`(words, d)` points are taken to have one column."""
    table = torch.as_tensor(points).detach().float().clone()
    table = table[..., None] if table.ndim == 2 else table
    if table.ndim != 3:
        raise InputError(f"expected (words, d, r) points, got shape {tuple(table.shape)}")
    run = run_of_vectors(words, table.flatten(1))
    geometry = Geometry.named(kind, table.shape[1], table.shape[2])
    flat = geometry.words.flatten(table)
    gaps = (geometry.words.projx(flat) - flat).abs().amax(1).nan_to_num(torch.inf)
    if (off := gaps > _TOLERANCE).any():
        row = int(off.nonzero()[0])
        raise InputError(
            f"{int(off.sum())} points are not on the {geometry.words.name} manifold: projecting "
            f"that of {run.vocabulary.words[row]!r} moves an entry by {float(gaps[row]):.2g}. "
            "Project them first, with the manifold's projx"
        )
    return replace(run, geometry=geometry, tables={"words": table})


def commonest_words(run: Run, limit: int | None) -> Run:
    """The run with only so many words, which keep their order."""
    if limit is None or limit >= len(run.vocabulary):
        return run
    if limit < 1:
        raise InputError(f"limit must be at least 1, got {limit}")
    rows, words = sorted(run.vocabulary.commonest_first()[:limit]), run.vocabulary.words
    return replace(
        run,
        vocabulary=Vocabulary([words[row] for row in rows], run.vocabulary.counts[rows]),
        tables={
            name: t[rows] if name in ("words", "contexts") else t for name, t in run.tables.items()
        },
        collection=run.collection and run.collection._replace(idf=run.collection.idf[rows]),
        # Saved, it must not pass for the run that it came from.
        identity={"limit": limit},
        metrics={},
    )
