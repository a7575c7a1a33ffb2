"""Runs that are made from plain word vectors, or cut from other runs."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import ArrayLike

from riemb.errors import InputError
from riemb.geometry import Geometry
from riemb.runs.run_files import DOCUMENT_TABLES, Run
from riemb.text import Tokenizer, Vocabulary
from riemb.text.annotations import Annotations

# With fewer capitalised words than this share, the vectors were trained on lower-cased text.
_CASED_SHARE = 0.01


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


def first_words(run: Run, limit: int | None) -> Run:
    if limit is None or limit >= len(run.vocabulary):
        return run
    if limit < 1:
        raise InputError(f"limit must be at least 1, got {limit}")
    return replace(
        run,
        vocabulary=Vocabulary(run.vocabulary.words[:limit], run.vocabulary.counts[:limit]),
        tables={
            name: t if name in DOCUMENT_TABLES else t[:limit].clone()
            for name, t in run.tables.items()
        },
        collection=run.collection and run.collection._replace(idf=run.collection.idf[:limit]),
        # Saved, it must not pass for the run that it came from.
        identity={"limit": limit},
    )
